// Buffers and accesses.

#include "kernelc/Dialect/Simt/IR/Simt.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace kernelc::simt;

static LogicalResult verifyAlignment(Operation *op, uint32_t alignment) {
  if (!llvm::isPowerOf2_32(alignment))
    return op->emitOpError("expected a power-of-two alignment, but got ") << alignment;
  return success();
}

template <typename Op> static LogicalResult verifyBuffer(Op op, Memory expected) {
  if (op.getType().getMemory() != expected)
    return op.emitOpError("expected ") << stringifyMemory(expected) << " memory, but got "
                                       << stringifyMemory(op.getType().getMemory());
  return verifyAlignment(op, op.getAlignment());
}

template <typename Op> static LogicalResult verifyParamNumber(Op op) {
  auto kernel = op->template getParentOfType<KernelOp>();
  const size_t count = kernel ? kernel.getParamSizes().size() : 0;
  if (op.getParam() >= count)
    return op.emitOpError("expected one of the kernel's ")
           << count << " parameters, but got number " << op.getParam();
  return success();
}

LogicalResult SliceOp::verify() {
  if (!getType().isSlice())
    return emitOpError("expected a kind of slice, but got ")
           << stringifyMemory(getType().getMemory());
  return success(succeeded(verifyAlignment(*this, getAlignment())) &&
                 succeeded(verifyParamNumber(*this)));
}

LogicalResult ParamOp::verify() {
  return success(succeeded(verifyBuffer(*this, Memory::param)) &&
                 succeeded(verifyParamNumber(*this)));
}

LogicalResult TableOp::verify() {
  if (failed(verifyBuffer(*this, Memory::constant)))
    return failure();
  if (static_cast<int64_t>(getBytes().size()) != getType().getBytes())
    return emitOpError("expected ")
           << getType().getBytes() << " bytes, but got " << getBytes().size();
  return success();
}

LogicalResult SharedOp::verify() { return verifyBuffer(*this, Memory::shared); }

LogicalResult LocalOp::verify() { return verifyBuffer(*this, Memory::local); }

LogicalResult ExtentOp::verify() {
  const unsigned rank = getBuffer().getType().getRank();
  if (getAxis() >= rank)
    return emitOpError("expected an axis below ") << rank << ", but got " << getAxis();
  return success();
}

OpFoldResult ExtentOp::fold(FoldAdaptor) {
  const int64_t extent = getBuffer().getType().getExtents()[getAxis()];
  return ShapedType::isDynamic(extent) ? OpFoldResult() : IntegerAttr::get(getType(), extent);
}

LogicalResult kernelc::simt::verifyAccess(Operation *op) {
  auto access = cast<AccessOpInterface>(op);
  BufferType type = access.getBuffer().getType();
  if (!access.getBuffer().getDefiningOp<BufferOpInterface>())
    return op->emitOpError("expected a buffer straight from its definition");
  if (access.getIndices().size() != type.getRank())
    return op->emitOpError("expected ")
           << type.getRank() << " indices, but got " << access.getIndices().size();
  if (type.isReadOnly() && !isa<LoadOp>(op))
    return op->emitOpError("expected writable memory, but got ")
           << stringifyMemory(type.getMemory());
  return verifyAlignment(op, access.getAlignment());
}

OpFoldResult LoadOp::fold(FoldAdaptor adaptor) {
  auto table = getBuffer().getDefiningOp<TableOp>();
  auto offset = dyn_cast_or_null<IntegerAttr>(adaptor.getOffset());
  const int64_t size = getStoredBytes(getType());
  if (!table || !offset || !getType().isIntOrFloat() || offset.getInt() < 0 ||
      offset.getInt() > table.getType().getBytes() - size)
    return {};
  APInt bits(size * 8, 0);
  llvm::LoadIntFromMemory(
      bits, reinterpret_cast<const uint8_t *>(table.getBytes().data()) + offset.getInt(), size);
  bits = bits.trunc(getType().getIntOrFloatBitWidth());
  if (auto type = dyn_cast<FloatType>(getType()))
    return FloatAttr::get(type, APFloat(type.getFloatSemantics(), bits));
  return IntegerAttr::get(getType(), bits);
}
