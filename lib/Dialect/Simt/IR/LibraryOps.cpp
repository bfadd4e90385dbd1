// Inline PTX.

#include "kernelc/Dialect/Simt/IR/Simt.h"

using namespace mlir;
using namespace kernelc::simt;

LogicalResult PTXOp::verify() {
  const size_t count = getNumResults() + getNumOperands();
  for (StringRef rest = getText(); !(rest = rest.split('$').second).empty();) {
    if (rest.consume_front("$"))
      continue;
    rest.consume_front("{");
    if (size_t number = 0; !rest.consumeInteger(10, number) && number >= count)
      return emitOpError("expected the text to name one of ")
             << count << " results and operands, but got number " << number;
  }
  return success();
}
