// Guesses how a kernel's integers are meant: which are unsigned, and which operations compute
// positions and so are not meant to overflow.
#pragma once

#include "kernelc/Analysis/Prover/IntegerModel.h"
#include "kernelc/Analysis/Prover/Policy.h"

namespace kernelc::prover {

/// Hashes and arithmetic on data keep their exact, wrapping meaning, unless a proof turns out to
/// need otherwise.
IntegerModel proposeIntegerModel(simt::KernelOp kernel, const Policy &policy);
void ruleOut(IntegerModel &integers, llvm::ArrayRef<mlir::Operation *> sites);

/// A product with a large odd constant is there to wrap, and so is a shift that extends a sign.
bool isHashing(mlir::Operation *op);
/// Makes `isHashing` accept an operation that has been seen to wrap in an ordinary launch.
void markAsHashing(mlir::Operation *op);

} // namespace kernelc::prover
