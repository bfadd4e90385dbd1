// Asynchronous copies and the tensor cores' instructions.

#include "Verifiers.h"

#include "kc/abi.h"

using namespace mlir;
using namespace kernelc::simt;

LogicalResult AsyncCopyOp::verify() {
  if (!llvm::is_contained({4U, 8U, 16U}, getSize()))
    return emitOpError("expected a size of 4, 8 or 16 bytes, but got ") << getSize();
  const BufferType source = getSource().getType();
  if (!source.isSlice())
    return emitOpError("expected a slice to copy from, but got ")
           << stringifyMemory(source.getMemory());
  return success(succeeded(verifyIndices(*this, source, getIndices().size())) &&
                 succeeded(verifyShared(*this, getTarget())));
}

MemoryRanges AsyncCopyOp::getRanges() {
  constexpr auto completion = MemoryRange::Completion::CopyGroup;
  return {{.buffer = getSource(),
           .indices = getIndices(),
           .bytes = getSkip() + getSize(),
           .reads = true,
           .completion = completion},
          {.buffer = getTarget(),
           .offset = getOffset(),
           .bytes = getSize(),
           .writes = true,
           .completion = completion}};
}

LogicalResult kernelc::simt::verifyMatrixCount(Operation *op, size_t count) {
  if (count != 1 && count != 2 && count != 4)
    return op->emitOpError("expected 1, 2 or 4 matrices, but got ") << count;
  return success();
}

LogicalResult SpreadRowsOp::verify() { return verifyMatrixCount(*this, getNumResults()); }

LogicalResult LoadMatrixOp::verify() {
  return success(succeeded(verifyShared(*this, getBuffer())) &&
                 succeeded(verifyMatrixCount(*this, getNumResults())));
}

MemoryRanges LoadMatrixOp::getRanges() {
  return {{.buffer = getBuffer(), .offset = getOffset(), .bytes = matrixRowBytes, .reads = true}};
}

LogicalResult kernelc::simt::verifyFormats(Operation *op, MatrixFormat a, MatrixFormat b,
                                           TypeRange sums) {
  auto isInteger = [](MatrixFormat own) {
    return own == MatrixFormat::s8 || own == MatrixFormat::u8;
  };
  const bool areBytes = getElementBytes(a) == 1 && getElementBytes(b) == 1;
  if (a != b && (!areBytes || isInteger(a) != isInteger(b)))
    return op->emitOpError("expected formats that can be multiplied, but got ")
           << stringifyMatrixFormat(a) << " and " << stringifyMatrixFormat(b);
  for (const Type sum : sums)
    if (sum.isInteger() != isInteger(a))
      return op->emitOpError("expected a sum of ")
             << (isInteger(a) ? "i32" : "f32") << " for " << stringifyMatrixFormat(a)
             << ", but got " << sum;
  return success();
}

LogicalResult MmaOp::verify() {
  if (getA().size() != 4 || getB().size() != 2 || getSum().size() != 4 || getNumResults() != 4)
    return emitOpError("expected fragments of 4, 2, 4 and 4 words, but got ")
           << getA().size() << ", " << getB().size() << ", " << getSum().size() << " and "
           << getNumResults();
  if (getAFormat() == MatrixFormat::e4m3 || getAFormat() == MatrixFormat::e5m2)
    return emitOpError("expected f16, bf16, tf32, s8 or u8, but got ")
           << stringifyMatrixFormat(getAFormat());
  return success(succeeded(verifyFormats(*this, getAFormat(), getBFormat(), getSum().getTypes())) &&
                 succeeded(verifyFormats(*this, getAFormat(), getBFormat(), getResultTypes())));
}

LogicalResult DoubleMmaOp::verify() {
  if (getNumOperands() != 10 || getNumResults() != 4)
    return emitOpError("expected 10 operands and 4 results, but got ")
           << getNumOperands() << " and " << getNumResults();
  return success();
}
