// The markers that need no buffer: fences, approximations, printing, hints and inline PTX.

#include "Raise.h"

#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace kernelc::import {

/// All ones, which means nothing to any marker, unless the argument is a constant.
static uint32_t getNumber(LLVM::CallOp call, unsigned argument) {
  APInt constant;
  return matchPattern(call.getArgOperands()[argument], m_ConstantInt(&constant))
             ? constant.getZExtValue()
             : ~0U;
}

static LogicalResult raiseFence(RewriterBase &rewriter, LLVM::CallOp call) {
  using enum LLVM::AtomicOrdering;
  // In the order of kc::Order.
  constexpr LLVM::AtomicOrdering orderings[] = {monotonic, acquire, release, acq_rel, seq_cst};
  const uint32_t order = getNumber(call, 0);
  const std::optional<simt::Scope> scope = simt::symbolizeScope(getNumber(call, 1));
  if (order >= std::size(orderings) || !scope)
    return emitUserError(call.getLoc(), Tag::Unsupported)
           << "the order and scope of a fence must be constants";
  if (orderings[order] != monotonic)
    simt::FenceOp::create(rewriter, call.getLoc(), orderings[order], *scope);
  rewriter.eraseOp(call);
  return success();
}

/// Respells CUDA's `%0` and `%%` as LLVM's `$0` and `%`.
static FailureOr<std::string> translatePTX(LLVM::CallOp call, StringRef text, size_t operands) {
  std::string result;
  while (!text.empty()) {
    if (text.consume_front("%%")) {
      result += '%';
    } else if (text.size() > 1 && text[0] == '%' && llvm::isDigit(text[1])) {
      text = text.drop_front();
      size_t number = 0;
      if (text.consumeInteger(10, number) || number >= operands)
        return emitUserError(call.getLoc(), Tag::Unsupported)
               << "this PTX names operand %" << number << ", but has only " << operands;
      result += "${" + std::to_string(number) + "}";
    } else {
      result.append(text.front() == '$' ? 2 : 1, text.front());
      text = text.drop_front();
    }
  }
  return result;
}

/// For one of PTX's constraint letters.
static Type getRegisterType(Builder &builder, char letter) {
  if (letter == 'f' || letter == 'd')
    return letter == 'f' ? Type(builder.getF32Type()) : builder.getF64Type();
  if (letter == 'h' || letter == 'r')
    return builder.getIntegerType(letter == 'h' ? 16 : 32);
  return builder.getI64Type();
}

/// Values pass through the markers as 64-bit words.
static LogicalResult raisePTX(RewriterBase &rewriter, LLVM::CallOp call, const Importer &importer) {
  const Location loc = call.getLoc();
  auto [outputs, inputs] = importer.getText(getNumber(call, 1)).split('=');
  const OperandRange words = call.getArgOperands().drop_front(3);
  const FailureOr<std::string> text =
      translatePTX(call, importer.getText(getNumber(call, 0)), outputs.size() + words.size());
  if (failed(text))
    return failure();

  SmallVector<Value> arguments;
  for (auto [word, letter] : llvm::zip(words, inputs)) {
    Type type = getRegisterType(rewriter, letter);
    Value bits = word;
    if (const unsigned width = type.getIntOrFloatBitWidth(); width < 64)
      bits = arith::TruncIOp::create(rewriter, loc, rewriter.getIntegerType(width), bits);
    arguments.push_back(rewriter.createOrFold<arith::BitcastOp>(loc, type, bits));
  }
  const auto types =
      llvm::map_to_vector(outputs, [&](char letter) { return getRegisterType(rewriter, letter); });
  auto ptx = simt::PTXOp::create(rewriter, loc, types, *text, getNumber(call, 2), arguments);

  // `ptx_result` takes a number that says which of them it wants.
  SmallVector<Value> results;
  for (const Value result : ptx.getResults()) {
    const unsigned width = result.getType().getIntOrFloatBitWidth();
    Value bits =
        rewriter.createOrFold<arith::BitcastOp>(loc, rewriter.getIntegerType(width), result);
    if (width < 64)
      bits = arith::ExtUIOp::create(rewriter, loc, rewriter.getI64Type(), bits);
    results.push_back(bits);
  }
  for (Operation *user : call->getUsers()) {
    auto reader = dyn_cast<LLVM::CallOp>(user);
    if (reader && getMarker(reader.getCallee().value_or("")) == Marker::ptx_result &&
        getNumber(reader, 1) < results.size())
      rewriter.replaceAllUsesWith(reader.getResult(), results[getNumber(reader, 1)]);
  }
  rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(call, 0, 64);
  return success();
}

/// At the kernel's start, since the shape holds for the launch wherever it is declared.
static void requireWholeClusters(simt::KernelOp kernel, Location loc, ArrayRef<int32_t> extents) {
  auto builder = ImplicitLocOpBuilder::atBlockBegin(loc, &kernel.getBody().front());
  for (auto [axis, extent] :
       llvm::zip(std::array{simt::Axis::x, simt::Axis::y, simt::Axis::z}, extents)) {
    if (extent == 1)
      continue;
    const Value rest = arith::RemSIOp::create(builder, simt::GridDimOp::create(builder, axis),
                                              arith::ConstantIntOp::create(builder, extent, 64));
    simt::RequireOp::create(
        builder,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, rest,
                              arith::ConstantIntOp::create(builder, 0, 64)),
        ("grid_dim()." + stringifyAxis(axis) + " % " + Twine(extent) + " == 0").str());
  }
}

static LogicalResult raiseCluster(RewriterBase &rewriter, LLVM::CallOp call) {
  SmallVector<int32_t> extents;
  for (const unsigned axis : llvm::seq(3U))
    extents.push_back(static_cast<int32_t>(getNumber(call, axis)));
  const DenseI32ArrayAttr shape = rewriter.getDenseI32ArrayAttr(extents);
  auto kernel = cast<simt::KernelOp>(call->getParentOp());
  if (const Attribute known = kernel.getClusterAttr(); known && known != shape)
    return emitUserError(call.getLoc(), Tag::Contract) << "a kernel has only one shape of cluster";
  if (!kernel.getCluster())
    requireWholeClusters(kernel, call.getLoc(), extents);
  kernel.setClusterAttr(shape);
  rewriter.eraseOp(call);
  return success();
}

std::optional<LogicalResult> raiseLibraryMarker(RewriterBase &rewriter, LLVM::CallOp call,
                                                Marker marker, const Importer &importer) {
  const OperandRange arguments = call.getArgOperands();
  switch (marker) {
  case Marker::fence:
    return raiseFence(rewriter, call);
  case Marker::ptx:
    return raisePTX(rewriter, call, importer);
  case Marker::cluster:
    return raiseCluster(rewriter, call);
  case Marker::ptx_result:
    if (!call->use_empty())
      return std::nullopt;
    rewriter.eraseOp(call);
    return success();
  case Marker::approximate:
    if (const auto function = simt::symbolizeApproximation(getNumber(call, 0))) {
      rewriter.replaceOpWithNewOp<simt::ApproximateOp>(call, *function, arguments[1]);
      return success();
    }
    return std::nullopt;
  case Marker::commit_copies:
    rewriter.replaceOpWithNewOp<simt::AsyncCommitOp>(call);
    return success();
  case Marker::wait_copies:
    rewriter.replaceOpWithNewOp<simt::AsyncWaitOp>(call, getNumber(call, 0));
    return success();
  case Marker::copy_progress:
    rewriter.replaceOpWithNewOp<simt::CopyProgressOp>(call, arguments[0], arguments[1]);
    return success();
  case Marker::ring_progress:
    rewriter.replaceOpWithNewOp<simt::RingProgressOp>(call, getNumber(call, 0), getNumber(call, 1),
                                                      arguments.drop_front(2));
    return success();
  case Marker::launch_shared:
    rewriter.replaceOpWithNewOp<simt::LaunchSharedOp>(call);
    return success();
  case Marker::print:
    rewriter.replaceOpWithNewOp<simt::PrintOp>(call, importer.getText(getNumber(call, 0)),
                                               arguments.drop_front());
    return success();
  case Marker::unroll:
    rewriter.replaceOpWithNewOp<simt::UnrollHintOp>(call, getNumber(call, 0));
    return success();
  default:
    return std::nullopt;
  }
}

} // namespace kernelc::import
