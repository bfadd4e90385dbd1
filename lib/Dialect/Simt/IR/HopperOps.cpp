// Hopper's barriers, copies and products.

#include "kernelc/Dialect/Simt/IR/Hopper.h"

using namespace mlir;
using namespace kernelc::simt;

uint64_t MatrixLayout::getDescriptor() const {
  // 1 stands for a swizzle of 128 bytes, 2 for 64 and 3 for 32.
  const uint64_t swizzle = 8 - llvm::Log2_32(rowBytes);
  auto field = [](int32_t bytes) { return static_cast<uint64_t>(bytes / matrixAddressBytes); };
  return field(leadingBytes) << 16 | field(strideBytes) << 32 | swizzle << 62;
}

LogicalResult MBarrierArriveOp::verify() {
  if (getRank() && getBytes() != 0)
    return emitOpError("cannot expect bytes at another block's barrier");
  return success();
}

template <typename Op> static LogicalResult verifyTensorCopy(Op op) {
  auto slice = op.getSlice().template getDefiningOp<SliceOp>();
  if (!slice || !slice.getDense() || !slice.getAligned())
    return op.emitOpError("expected a dense and aligned slice");
  const ArrayRef<int32_t> box = op.getBox();
  if (box.size() != slice.getType().getRank() || op.getStart().size() != box.size())
    return op.emitOpError("expected a start and a box of rank ") << slice.getType().getRank();
  const int64_t rowBytes = box.back() * slice.getType().getElementBytes();
  if (!llvm::is_contained({16, 32, 64, 128}, rowBytes))
    return op.emitOpError("expected rows of 16, 32, 64 or 128 bytes, but got ") << rowBytes;
  if (llvm::any_of(box, [](int32_t extent) { return extent < 1 || extent > maxBoxExtent; }))
    return op.emitOpError("expected a box with extents from 1 to ") << maxBoxExtent;
  return success();
}

LogicalResult TensorLoadOp::verify() { return verifyTensorCopy(*this); }

LogicalResult TensorStoreOp::verify() { return verifyTensorCopy(*this); }

LogicalResult WarpgroupMmaOp::verify() {
  const size_t perStep = getALayout() ? 1 : 4;
  if (getB().empty() || getA().size() != perStep * getB().size())
    return emitOpError("expected ") << perStep << " of 'a' for each of at least one 'b'";
  if (getNumResults() == 0 || getNumResults() % 4 != 0 || getNumResults() > maxWarpgroupColumns / 2)
    return emitOpError("expected a multiple of 4 results, up to 128, but got ") << getNumResults();
  if (!getSum().empty() && getSum().getTypes() != getResults().getTypes())
    return emitOpError("expected no sum, or one like the results");
  for (const ArrayRef<int32_t> fields : {getALayout().value_or(getBLayout()), getBLayout()}) {
    if (fields.size() != 4 || !llvm::is_contained({32, 64, 128}, fields.front()))
      return emitOpError("expected a layout of four fields, with rows of 32, 64 or 128 bytes");
    if (MatrixLayout::decode(fields).transposed && !getAFormat().ends_with("f16"))
      return emitOpError("cannot transpose an operand of ") << getAFormat();
  }
  return success();
}
