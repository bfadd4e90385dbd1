// From an op's location to the user's lines.
#pragma once

#include "kernelc/Support/Diagnostic.h"
#include "mlir/IR/Operation.h"

namespace kernelc::simt {

/// Empty if `loc` names no line.
CallChain getCallChain(mlir::Location loc);

/// The innermost place of `op` that is not in a library, or else its outermost.
Frame getUserFrame(mlir::Operation *op);

} // namespace kernelc::simt
