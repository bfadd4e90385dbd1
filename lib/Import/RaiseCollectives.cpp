// The markers of barriers, shuffles and votes.

#include "Raise.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using kernelc::simt::CollectiveScope;

namespace kernelc::import {

LogicalResult raiseCollective(RewriterBase &rewriter, LLVM::CallOp call, Marker marker) {
  const OperandRange arguments = call.getArgOperands();
  Value mask;
  if (llvm::is_contained({Marker::masked_barrier, Marker::masked_shuffle, Marker::masked_ballot},
                         marker) &&
      getConstantIntValue(arguments.back()) != -1)
    mask = arguments.back();
  switch (marker) {
  case Marker::warp_barrier:
  case Marker::masked_barrier:
    rewriter.replaceOpWithNewOp<simt::BarrierOp>(call, CollectiveScope::warp, mask);
    return success();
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
    rewriter.replaceOpWithNewOp<simt::BallotOp>(call, arguments[0], mask);
    return success();
  case Marker::shuffle:
  case Marker::masked_shuffle: {
    const std::optional<simt::ShuffleMode> mode =
        simt::symbolizeShuffleMode(getConstantIntValue(arguments[0]).value_or(-1));
    if (mode)
      rewriter.replaceOpWithNewOp<simt::ShuffleOp>(call, *mode, arguments[1], arguments[2], mask);
    return success(mode.has_value());
  }
  case Marker::active_lanes:
    rewriter.replaceOpWithNewOp<simt::ActiveLanesOp>(call);
    return success();
  case Marker::copy_progress:
    rewriter.replaceOpWithNewOp<simt::CopyProgressOp>(call, arguments[0], arguments[1]);
    return success();
  case Marker::any_value:
    rewriter.replaceOpWithNewOp<simt::AnyValueOp>(call);
    return success();
  default:
    return failure();
  }
}

} // namespace kernelc::import
