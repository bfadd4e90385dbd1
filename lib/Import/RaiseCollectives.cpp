// The markers of barriers, shuffles and votes.

#include "Raise.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using kernelc::simt::CollectiveScope;

namespace kernelc::import {

static std::optional<simt::MatrixFormat> getFormat(Value number) {
  switch (static_cast<kc::abi::Scalar>(getConstantIntValue(number).value_or(0))) {
  case kc::abi::Scalar::f16:
    return simt::MatrixFormat::f16;
  case kc::abi::Scalar::bf16:
    return simt::MatrixFormat::bf16;
  case kc::abi::Scalar::f32:
    return simt::MatrixFormat::tf32;
  case kc::abi::Scalar::i8:
    return simt::MatrixFormat::s8;
  case kc::abi::Scalar::u8:
    return simt::MatrixFormat::u8;
  default:
    return std::nullopt;
  }
}

static LogicalResult raiseMma(RewriterBase &rewriter, LLVM::CallOp call) {
  const OperandRange arguments = call.getArgOperands();
  const std::optional<simt::MatrixFormat> left = getFormat(arguments[0]),
                                          right = getFormat(arguments[1]);
  if (!left || !right)
    return failure();
  SmallVector<Value> sum = splitWords(rewriter, arguments[4], 4);
  if (simt::getElementBytes(*left) > 1)
    for (Value &word : sum)
      word = arith::BitcastOp::create(rewriter, call.getLoc(), rewriter.getF32Type(), word);
  const SmallVector<Value> a = splitWords(rewriter, arguments[2], 4),
                           b = splitWords(rewriter, arguments[3], 2);
  auto mma = simt::MmaOp::create(rewriter, call.getLoc(), ValueRange(sum).getTypes(), *left, a,
                                 *right, b, sum);
  rewriter.replaceOp(call, joinWords(rewriter, mma.getResults()));
  return success();
}

LogicalResult raiseCollective(RewriterBase &rewriter, LLVM::CallOp call, Marker marker) {
  const OperandRange arguments = call.getArgOperands();
  Value mask;
  if (llvm::is_contained({Marker::masked_barrier, Marker::masked_shuffle, Marker::masked_ballot},
                         marker) &&
      getConstantIntValue(arguments.back()) != -1)
    mask = arguments.back();
  const bool hasLanes = llvm::is_contained(
      {Marker::warp_barrier, Marker::shuffle, Marker::shuffle64, Marker::ballot, Marker::match},
      marker);
  const int64_t lanes =
      hasLanes ? getConstantIntValue(arguments.back()).value_or(0) : kc::abi::warp_size;
  auto forLanes = [&](Operation *op) {
    if (lanes != kc::abi::warp_size)
      simt::setMark<simt::LanesMark>(op, rewriter.getI32IntegerAttr(static_cast<int32_t>(lanes)));
    return success();
  };
  const int64_t first = arguments.empty() ? -1 : getConstantIntValue(arguments[0]).value_or(-1);
  switch (marker) {
  case Marker::warp_barrier:
  case Marker::masked_barrier:
    return forLanes(
        rewriter.replaceOpWithNewOp<simt::BarrierOp>(call, CollectiveScope::warp, mask));
  case Marker::subblock_barrier: {
    const uint32_t threads = getConstantIntValue(arguments[0]).value_or(0);
    rewriter.replaceOpWithNewOp<simt::BarrierOp>(call, CollectiveScope::tile).setThreads(threads);
    return success();
  }
  case Marker::barrier:
    rewriter.replaceOpWithNewOp<simt::BarrierOp>(call, CollectiveScope::block);
    return success();
  case Marker::grid_barrier:
    rewriter.replaceOpWithNewOp<simt::BarrierOp>(call, CollectiveScope::grid);
    return success();
  case Marker::barrier_count:
    rewriter.replaceOpWithNewOp<simt::BarrierCountOp>(call, arguments[0]);
    return success();
  case Marker::ballot:
  case Marker::masked_ballot:
    return forLanes(rewriter.replaceOpWithNewOp<simt::BallotOp>(call, arguments[0], mask));
  case Marker::match:
    return forLanes(rewriter.replaceOpWithNewOp<simt::MatchOp>(
        call, arguments[0], getConstantIntValue(arguments[1]).value_or(0)));
  case Marker::reduce: {
    const std::optional<simt::Reduction> kind = simt::symbolizeReduction(first);
    if (kind)
      rewriter.replaceOpWithNewOp<simt::ReduceOp>(call, *kind, arguments[1]);
    return success(kind.has_value());
  }
  case Marker::prefix_sum32:
  case Marker::prefix_sum64: {
    const std::optional<simt::Prefix> prefix = simt::symbolizePrefix(first);
    if (prefix)
      rewriter.replaceOpWithNewOp<simt::PrefixSumOp>(call, *prefix, arguments[1],
                                                     getConstantIntValue(arguments[3]).value_or(-1),
                                                     arguments[2]);
    return success(prefix.has_value());
  }
  case Marker::mma:
    return raiseMma(rewriter, call);
  case Marker::cluster_barrier:
    rewriter.replaceOpWithNewOp<simt::BarrierOp>(call, CollectiveScope::cluster);
    return success();
  case Marker::shuffle:
  case Marker::shuffle64:
  case Marker::masked_shuffle: {
    const std::optional<simt::ShuffleMode> mode = simt::symbolizeShuffleMode(first);
    if (!mode)
      return failure();
    return forLanes(rewriter.replaceOpWithNewOp<simt::ShuffleOp>(call, *mode, arguments[1],
                                                                 arguments[2], mask));
  }
  case Marker::active_lanes:
    rewriter.replaceOpWithNewOp<simt::ActiveLanesOp>(call);
    return success();

  case Marker::any_value:
    rewriter.replaceOpWithNewOp<simt::AnyValueOp>(call);
    return success();
  default:
    return failure();
  }
}

} // namespace kernelc::import
