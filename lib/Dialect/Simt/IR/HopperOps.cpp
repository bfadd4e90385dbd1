// Hopper's barriers, copies and products.

#include "kernelc/Dialect/Simt/IR/Hopper.h"

#include "Verifiers.h"
#include "kc/abi.h"

using namespace mlir;
using namespace kernelc::simt;

using Completion = MemoryRange::Completion;

static MemoryRange getMBarrierRange(TypedValue<BufferType> buffer, Value offset, bool writes) {
  return {.buffer = buffer,
          .offset = offset,
          .bytes = sizeof(uint64_t),
          .reads = true,
          .writes = writes,
          .isAtomic = true};
}

LogicalResult MBarrierInitOp::verify() { return verifyShared(*this, getBuffer()); }

MemoryRanges MBarrierInitOp::getRanges() {
  return {
      {.buffer = getBuffer(), .offset = getOffset(), .bytes = sizeof(uint64_t), .writes = true}};
}

LogicalResult MBarrierArriveOp::verify() {
  if (getRank() && getBytes())
    return emitOpError("expected another block's barrier or bytes to wait for, but got both");
  return verifyShared(*this, getBuffer());
}

MemoryRanges MBarrierArriveOp::getRanges() {
  return {getMBarrierRange(getBuffer(), getOffset(), /*writes=*/true)};
}

LogicalResult MBarrierWaitOp::verify() { return verifyShared(*this, getBuffer()); }

MemoryRanges MBarrierWaitOp::getRanges() {
  return {getMBarrierRange(getBuffer(), getOffset(), /*writes=*/false)};
}

LogicalResult AsyncArriveOp::verify() { return verifyShared(*this, getBuffer()); }

MemoryRanges AsyncArriveOp::getRanges() {
  return {getMBarrierRange(getBuffer(), getOffset(), /*writes=*/true)};
}

LogicalResult SignalOp::verify() { return verifyShared(*this, getBuffer()); }

LogicalResult BulkCopyOp::verify() {
  if (getBytes() == 0 || getBytes() % kc::abi::vector_bytes != 0)
    return emitOpError("expected a multiple of 16 bytes, but got ") << getBytes();
  return success(succeeded(verifyIndices(*this, getSource().getType(), getIndices().size())) &&
                 succeeded(verifyShared(*this, getBuffer())) &&
                 succeeded(verifyShared(*this, getBarriers())));
}

MemoryRanges BulkCopyOp::getRanges() {
  MemoryRanges ranges{
      {.buffer = getSource(), .indices = getIndices(), .bytes = getBytes(), .reads = true},
      {.buffer = getBuffer(), .offset = getOffset(), .bytes = getBytes(), .writes = true},
      getMBarrierRange(getBarriers(), getBarrier(), /*writes=*/true)};
  for (MemoryRange &range : ranges)
    range.completion = Completion::MBarrier;
  return ranges;
}

template <typename Op> static LogicalResult verifyTensorCopy(Op op) {
  auto slice = op.getSlice().template getDefiningOp<SliceOp>();
  if (!slice || !slice.getDense() || !slice.getAligned())
    return op.emitOpError("expected a dense and aligned slice, but got one that is not both");
  const ArrayRef<int32_t> box = op.getBox();
  if (box.size() != slice.getType().getRank() || op.getStart().size() != box.size())
    return op.emitOpError("expected a start and a box of rank ")
           << slice.getType().getRank() << ", but got " << op.getStart().size() << " and "
           << box.size();
  const int64_t rowBytes = box.back() * slice.getType().getElementBytes();
  if (!llvm::is_contained({16, 32, 64, 128}, rowBytes))
    return op.emitOpError("expected rows of 16, 32, 64 or 128 bytes, but got ") << rowBytes;
  for (const int32_t extent : box)
    if (extent < 1 || extent > maxBoxExtent)
      return op.emitOpError("expected a box with extents from 1 to ")
             << maxBoxExtent << ", but got " << extent;
  return verifySharedBytes(op, op.getBuffer());
}

/// The box in the slice, and then its copy in shared memory.
template <typename Op> static MemoryRanges getCopiedRanges(Op op) {
  int64_t bytes = op.getSlice().getType().getElementBytes();
  for (const int32_t extent : op.getBox())
    bytes *= extent;
  return {{.buffer = op.getSlice(), .indices = op.getStart(), .bytes = bytes, .box = op.getBox()},
          {.buffer = op.getBuffer(), .offset = op.getOffset(), .bytes = bytes}};
}

LogicalResult TensorLoadOp::verify() {
  if (getCut() && getBox().size() < 2)
    return emitOpError("expected a box with rows to cut, but it has one axis");
  return success(succeeded(verifyTensorCopy(*this)) &&
                 succeeded(verifySharedBytes(*this, getBarriers())));
}

MemoryRanges TensorLoadOp::getRanges() {
  MemoryRanges ranges = getCopiedRanges(*this);
  ranges[0].reads = ranges[1].writes = true;
  ranges.push_back(getMBarrierRange(getBarriers(), getBarrier(), /*writes=*/true));
  for (MemoryRange &range : ranges)
    range.completion = Completion::MBarrier;
  return ranges;
}

LogicalResult TensorStoreOp::verify() { return verifyTensorCopy(*this); }

MemoryRanges TensorStoreOp::getRanges() {
  MemoryRanges ranges = getCopiedRanges(*this);
  ranges[0].writes = ranges[1].reads = true;
  ranges[0].isAtomic = ranges[0].reads = getAdds().has_value();
  // A `simt.tensor_wait` waits only until the source has been read.
  ranges[0].completion = Completion::Never;
  ranges[1].completion = Completion::StoreGroup;
  return ranges;
}

LogicalResult MatrixAddressOp::verify() { return verifySharedBytes(*this, getBuffer()); }

static LogicalResult verifyPassedOn(Operation *op, TypeRange sums) {
  if (sums != op->getResultTypes())
    return op->emitOpError("expected results like the sums (")
           << sums << "), but got (" << op->getResultTypes() << ")";
  return success();
}

LogicalResult WarpgroupMmaOp::verify() {
  const size_t perStep = getALayout() ? 1 : 4;
  if (getB().empty() || getA().size() != perStep * getB().size())
    return emitOpError("expected ") << perStep << " of 'a' for each of at least one 'b', but got "
                                    << getA().size() << " and " << getB().size();
  if (getNumResults() == 0 || getNumResults() % 4 != 0 || getNumResults() > maxWarpgroupColumns / 2)
    return emitOpError("expected a multiple of 4 results, up to 128, but got ") << getNumResults();
  if (!getSum().empty() && failed(verifyPassedOn(*this, getSum().getTypes())))
    return failure();
  for (const MatrixLayoutAttr layout : {getALayoutAttr(), getBLayout()})
    if (layout && layout.getTransposed() && getElementBytes(getAFormat()) != 2)
      return emitOpError("expected a transposed operand to be of f16 or bf16, but got ")
             << stringifyMatrixFormat(getAFormat());
  return verifyFormats(*this, getAFormat(), getBFormat(), getResultTypes());
}

LogicalResult WarpgroupWaitOp::verify() { return verifyPassedOn(*this, getSums().getTypes()); }

LogicalResult StoreMatrixOp::verify() {
  return success(succeeded(verifySharedBytes(*this, getBuffer())) &&
                 succeeded(verifyMatrixCount(*this, getWords().size())));
}

MemoryRanges StoreMatrixOp::getRanges() {
  return {{.buffer = getBuffer(), .offset = getOffset(), .bytes = matrixRowBytes, .writes = true}};
}

LogicalResult NamedBarrierOp::verify() {
  if (getThreads() == 0 || getThreads() % kc::abi::warp_size != 0 ||
      getThreads() > kc::abi::max_block_threads)
    return emitOpError("expected whole warps of one block, but got ") << getThreads() << " threads";
  return success();
}

LogicalResult SetRegistersOp::verify() {
  if (getCount() < 24 || getCount() > 256 || getCount() % 8 != 0)
    return emitOpError("expected a multiple of 8 from 24 to 256, but got ") << getCount();
  return success();
}

LogicalResult AwaitEarlierOp::verify() {
  if (getPoint() == 0)
    return emitOpError("expected a point from 1 on, but got 0");
  for (const Value input : getInputs())
    if (!input.getDefiningOp<SliceOp>())
      return emitOpError("expected slices, but got ") << input.getType();
  return success();
}
