// How blocks pass each other their results.

#include "Verifiers.h"

using namespace mlir;
using namespace kernelc::simt;

static LogicalResult verifySums(Operation *op, ValueRange sums) {
  return sums.empty() ? op->emitOpError("expected at least one sum") : success();
}

LogicalResult SendSumsOp::verify() { return verifySums(*this, getSums()); }

LogicalResult ReceiveSumsOp::verify() { return verifySums(*this, getSums()); }

LogicalResult RemoteLoadOp::verify() { return verifyShared(*this, getBuffer()); }
