// The tensor cores' instructions.

#include "kernelc/Dialect/Simt/IR/Simt.h"

using namespace mlir;
using namespace kernelc::simt;

LogicalResult LoadMatrixOp::verify() {
  if (getBuffer().getType().getMemory() != Memory::shared)
    return emitOpError("expected shared memory, but got ")
           << stringifyMemory(getBuffer().getType().getMemory());
  if (!llvm::is_contained({1U, 2U, 4U}, getNumResults()))
    return emitOpError("expected 1, 2 or 4 matrices, but got ") << getNumResults();
  return success();
}

LogicalResult MmaOp::verify() {
  if (getA().size() != 4 || getB().size() != 2 || getSum().size() != 4 ||
      getSum().getTypes() != getResults().getTypes())
    return emitOpError("expected fragments of 4, 2 and 4 words, and results like the last");
  auto isByte = [](StringRef format) { return format == "s8" || format == "u8"; };
  const bool isValid = getSum()[0].getType().isInteger()
                           ? isByte(getAFormat()) && isByte(getBFormat())
                           : getAFormat() == getBFormat() &&
                                 llvm::is_contained({"f16", "bf16", "tf32"}, getAFormat());
  if (!isValid)
    return emitOpError("cannot add a product of ")
           << getAFormat() << " and " << getBFormat() << " to " << getSum()[0].getType();
  return success();
}
