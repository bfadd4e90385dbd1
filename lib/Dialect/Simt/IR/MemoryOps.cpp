// Buffers and accesses.

#include "Verifiers.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallVectorExtras.h"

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
  if (getAliases().has_value() != (getType().getMemory() == Memory::aliased))
    return emitOpError("expected aliases for aliased memory and for no other, but got ")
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

LogicalResult SharedOp::verify() {
  if (getDistributed() && getType().getRank() < 2)
    return emitOpError("expected a distributed array to have rank 2 or more, but got ")
           << getType().getRank();
  return verifyBuffer(*this, Memory::shared);
}

Value kernelc::simt::createByteOffset(ImplicitLocOpBuilder &builder, Value shared,
                                      ValueRange indices, Value offset) {
  const auto type = cast<BufferType>(shared.getType());
  int64_t stride = type.getBytes();
  for (const auto [index, extent] : llvm::zip(indices, type.getExtents())) {
    const Value bytes = arith::ConstantIntOp::create(builder, stride /= extent, 64);
    offset = builder.createOrFold<arith::AddIOp>(builder.createOrFold<arith::MulIOp>(index, bytes),
                                                 offset);
  }
  return offset;
}

int64_t kernelc::simt::getBlockBytes(SharedOp shared) {
  return shared.getType().getBytes() /
         (shared.getDistributed() ? shared.getType().getExtents()[0] : 1);
}

bool kernelc::simt::mayAlias(Value buffer, Value other) {
  auto a = buffer.getDefiningOp<SliceOp>(), b = other.getDefiningOp<SliceOp>();
  auto names = [](SliceOp input, SliceOp output) {
    return llvm::is_contained(input.getAliases().value_or(ArrayRef<int32_t>()),
                              static_cast<int32_t>(output.getNumber()));
  };
  return buffer == other || (a && b && (names(a, b) || names(b, a)));
}

SmallVector<SliceOp, 1> kernelc::simt::getAliasedOutputs(SliceOp input) {
  if (!input.getAliases())
    return {};
  return llvm::filter_to_vector<1>(input->getBlock()->getOps<SliceOp>(), [&](SliceOp other) {
    return other != input && mayAlias(input, other);
  });
}

LogicalResult RingProgressOp::verify() {
  constexpr size_t counters = 7;
  if (getCounters().size() != counters)
    return emitOpError("expected ") << counters << " counters, but got " << getCounters().size();
  return success();
}

LogicalResult AtomicRunOp::verify() {
  const VectorType type = getValue().getType();
  if (!llvm::is_contained({4, 8, 16}, getStoredBytes(type)))
    return emitOpError("expected a vector of 4, 8 or 16 bytes, but got ") << type;
  const Type element = type.getElementType();
  if (getAdds() && !isa<Float16Type, BFloat16Type, Float32Type>(element))
    return emitOpError("expected to add f16, bf16 or f32, but got ") << element;
  return verifyIndices(*this, getBuffer().getType(), getIndices().size());
}

LogicalResult IsAlignedRunOp::verify() {
  return success(succeeded(verifyIndices(*this, getBuffer().getType(), getIndices().size())) &&
                 succeeded(verifyAlignment(*this, getAlignment())));
}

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

LogicalResult kernelc::simt::verifyIndices(Operation *op, BufferType type, size_t count) {
  if (count != type.getRank())
    return op->emitOpError("expected ") << type.getRank() << " indices, but got " << count;
  return success();
}

LogicalResult kernelc::simt::verifyShared(Operation *op, TypedValue<BufferType> buffer) {
  if (buffer.getType().getMemory() != Memory::shared)
    return op->emitOpError("expected shared memory, but got ")
           << stringifyMemory(buffer.getType().getMemory());
  return success();
}

LogicalResult kernelc::simt::verifySharedBytes(Operation *op, TypedValue<BufferType> buffer) {
  if (failed(verifyShared(op, buffer)))
    return failure();
  if (buffer.getType().getRank() != 1 || buffer.getType().getElementBytes() != 1)
    return op->emitOpError("expected an array of bytes, but got ") << buffer.getType();
  return success();
}

LogicalResult AddressOp::verify() {
  if (!isa<LLVM::LLVMPointerType>(getType()) && !getType().isInteger(64))
    return emitOpError("expected a pointer or an i64, but got ") << getType();
  return verifyIndices(*this, getBuffer().getType(), getIndices().size());
}

MemoryRange kernelc::simt::getElementRange(Operation *op) {
  auto access = cast<AccessOpInterface>(op);
  return {.buffer = access.getBuffer(),
          .indices = access.getIndices(),
          .offset = access.getOffset(),
          .bytes = getStoredBytes(access.getAccessedType()),
          .reads = !isa<StoreOp, AtomicStoreOp>(op),
          .writes = !isa<LoadOp, AtomicLoadOp>(op),
          .isAtomic = !isa<LoadOp, StoreOp>(op)};
}

LogicalResult kernelc::simt::verifyRanges(Operation *op) {
  for (const MemoryRange &range : cast<MemoryRangeOpInterface>(op).getRanges()) {
    if (!range.buffer.getDefiningOp<BufferOpInterface>())
      return op->emitOpError("expected a buffer straight from its definition");
    if ((range.buffer.getType().isReadOnly() ||
         range.buffer.getType().getMemory() == Memory::aliased) &&
        (range.writes || range.isAtomic))
      return op->emitOpError("expected writable memory, but got ")
             << stringifyMemory(range.buffer.getType().getMemory());
  }
  return success();
}

LogicalResult kernelc::simt::verifyAccess(Operation *op) {
  auto access = cast<AccessOpInterface>(op);
  return success(
      succeeded(verifyIndices(op, access.getBuffer().getType(), access.getIndices().size())) &&
      succeeded(verifyAlignment(op, access.getAlignment())));
}

template <typename Op>
static LogicalResult verifyOrdering(Op op, ArrayRef<LLVM::AtomicOrdering> allowed) {
  if (llvm::is_contained(allowed, op.getOrdering()))
    return success();
  InFlightDiagnostic error = op.emitOpError("expected one of the orderings ");
  for (const LLVM::AtomicOrdering ordering : allowed)
    error << LLVM::stringifyAtomicOrdering(ordering) << ", ";
  return error << "but got " << LLVM::stringifyAtomicOrdering(op.getOrdering());
}

LogicalResult AtomicLoadOp::verify() {
  using enum LLVM::AtomicOrdering;
  return verifyOrdering(*this, {unordered, monotonic, acquire, seq_cst});
}

LogicalResult AtomicStoreOp::verify() {
  using enum LLVM::AtomicOrdering;
  return verifyOrdering(*this, {unordered, monotonic, release, seq_cst});
}

LogicalResult AtomicUpdateOp::verify() {
  using enum LLVM::AtomicOrdering;
  using enum LLVM::AtomicBinOp;
  const bool wantsFloat =
      llvm::is_contained({fadd, fsub, fmax, fmin, fmaximum, fminimum}, getKind());
  if (getKind() != xchg && wantsFloat != isa<FloatType>(getElementTypeOrSelf(getType())))
    return emitOpError("expected ")
           << (wantsFloat ? "floats" : "integers") << " for "
           << LLVM::stringifyAtomicBinOp(getKind()) << ", but got " << getType();
  return verifyOrdering(*this, {monotonic, acquire, release, acq_rel, seq_cst});
}

LogicalResult AtomicCasOp::verify() {
  using enum LLVM::AtomicOrdering;
  return verifyOrdering(*this, {monotonic, acquire, release, acq_rel, seq_cst});
}

LogicalResult FenceOp::verify() {
  using enum LLVM::AtomicOrdering;
  return verifyOrdering(*this, {acquire, release, acq_rel, seq_cst});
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
