// Kernels, ids and checks.

#include "kernelc/Dialect/Simt/IR/Simt.h"

#include "kc/abi.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace kernelc::simt;

int64_t KernelOp::getParamOffset(unsigned param) {
  uint64_t offset = 0;
  for (unsigned before = 0; before < param; ++before)
    offset = llvm::alignTo(offset, getParamAlignments()[before]) + getParamSizes()[before];
  return static_cast<int64_t>(llvm::alignTo(offset, getParamAlignments()[param]));
}

std::optional<int64_t> KernelOp::getBlockThreads() {
  std::optional<ArrayRef<int32_t>> block = getBlock();
  if (!block)
    return std::nullopt;
  return int64_t{(*block)[0]} * (*block)[1] * (*block)[2];
}

LogicalResult KernelOp::verify() {
  if (getParamSizes().size() != getParamAlignments().size())
    return emitOpError("expected ") << getParamSizes().size() << " parameter alignments, but got "
                                    << getParamAlignments().size();
  if (getDomain() < 1 || getDomain() > 3)
    return emitOpError("expected a domain of 1 to 3, but got ") << getDomain();
  for (const int32_t alignment : getParamAlignments())
    if (alignment < 1 || !llvm::isPowerOf2_32(alignment))
      return emitOpError("expected power-of-two parameter alignments, but got ") << alignment;
  if (getLaunchCheck() && getFormOf())
    return emitOpError("expected a launch check or a form, but got both");
  if (const auto extents = getCudaExtents(); extents && extents->size() != 6)
    return emitOpError("expected 6 CUDA extents, but got ") << extents->size();
  if (const auto extents = getCluster();
      extents && (extents->size() != 3 || *llvm::min_element(*extents) < 1))
    return emitOpError("expected 3 positive cluster extents, but got ") << getClusterAttr();
  std::optional<ArrayRef<int32_t>> block = getBlock();
  if (!block)
    return success();
  if (block->size() != 3)
    return emitOpError("expected 3 block extents, but got ") << block->size();
  const int64_t threads = getBlockThreads().value_or(0);
  if (llvm::any_of(*block, [](int32_t extent) { return extent < 1; }) ||
      threads > kc::abi::max_block_threads)
    return emitOpError("expected a block of 1 to ")
           << kc::abi::max_block_threads << " threads, but got " << threads;
  return success();
}

/// The block's extent along the axis of `op`, if the contract fixes it.
template <typename Op> static std::optional<int32_t> getFixedBlockExtent(Op op) {
  auto kernel = op->template getParentOfType<KernelOp>();
  const auto axis = static_cast<unsigned>(op.getAxis());
  if (!kernel)
    return std::nullopt;
  if (std::optional<ArrayRef<int32_t>> block = kernel.getBlock())
    return (*block)[axis];
  return axis < kernel.getDomain() ? std::nullopt : std::optional(1);
}

template <typename Op> static OpFoldResult foldOutsideDomain(Op op, int64_t value) {
  auto kernel = op->template getParentOfType<KernelOp>();
  if (kernel && static_cast<unsigned>(op.getAxis()) >= kernel.getDomain())
    return IntegerAttr::get(op.getType(), value);
  return {};
}

OpFoldResult ThreadIdOp::fold(FoldAdaptor) {
  return getFixedBlockExtent(*this) == 1 ? IntegerAttr::get(getType(), 0) : OpFoldResult();
}

OpFoldResult BlockDimOp::fold(FoldAdaptor) {
  std::optional<int32_t> extent = getFixedBlockExtent(*this);
  return extent ? IntegerAttr::get(getType(), *extent) : OpFoldResult();
}

OpFoldResult BlockIdOp::fold(FoldAdaptor) { return foldOutsideDomain(*this, 0); }

OpFoldResult WorkDimOp::fold(FoldAdaptor) { return foldOutsideDomain(*this, 1); }

OpFoldResult GridDimOp::fold(FoldAdaptor) { return foldOutsideDomain(*this, 1); }

bool PrecomputeOp::accepts(Operation *op) {
  using namespace arith;
  if (!llvm::all_of(op->getResultTypes(), [](Type type) {
        return type.isInteger() && type.getIntOrFloatBitWidth() <= 64;
      }))
    return false;
  if (auto extent = dyn_cast<ExtentOp>(op))
    return extent.getBuffer().getDefiningOp<SliceOp>();
  if (auto load = dyn_cast<LoadOp>(op))
    return load.getBuffer().getDefiningOp<ParamOp>() &&
           load.getOffset().getDefiningOp<ConstantOp>();
  return isa<ConstantOp, GridDimOp, WorkDimOp, ClusterSizeOp, ReciprocalOp, AddIOp, SubIOp, MulIOp,
             DivUIOp, DivSIOp, RemUIOp, RemSIOp, AndIOp, OrIOp, XOrIOp, ShLIOp, ShRUIOp, ShRSIOp,
             MinUIOp, MinSIOp, MaxUIOp, MaxSIOp, CmpIOp, SelectOp, ExtUIOp, ExtSIOp, TruncIOp,
             LLVM::FreezeOp>(op);
}

LogicalResult PrecomputeOp::verifyRegions() {
  auto end = dyn_cast<PrecomputedOp>(getBody()->getTerminator());
  if (!end || end.getOperandTypes() != getResultTypes())
    return emitOpError("expected a simt.precomputed of the results' types, but got none");
  if (!llvm::hasSingleElement((*this)->getBlock()->getOps<PrecomputeOp>()))
    return emitOpError("expected one in a kernel, but got several");
  for (Operation &op : *getBody()) {
    if (&op != end && !accepts(&op))
      return emitOpError("expected what the host can compute, but got ") << op.getName();
    for (Value operand : op.getOperands())
      if (operand.getParentBlock() != getBody() && !isa<BufferType>(operand.getType()))
        return emitOpError("expected only buffers from outside, but got ") << operand.getType();
  }
  return success();
}

LogicalResult CheckOp::verify() {
  const size_t expected = getFault() == Fault::index || getFault() == Fault::pointer ? 2 : 0;
  if (getReport().size() != expected)
    return emitOpError("expected ")
           << expected << " values to report, but got " << getReport().size();
  return success();
}

/// Drops a check that holds, or that an identical one before it has made.
static LogicalResult eraseSatisfiedCheck(CheckOp check, PatternRewriter &rewriter) {
  auto isEarlierCheck = [&](Operation *user) {
    Operation *own = isa<CheckOp>(user) ? user->getBlock()->findAncestorOpInBlock(*check) : nullptr;
    return own && user->isBeforeInBlock(own);
  };
  if (!matchPattern(check.getCondition(), m_One()) &&
      llvm::none_of(check.getCondition().getUsers(), isEarlierCheck))
    return failure();
  rewriter.eraseOp(check);
  return success();
}

void CheckOp::getCanonicalizationPatterns(RewritePatternSet &patterns, MLIRContext *) {
  patterns.add(eraseSatisfiedCheck);
}
