// How a proof reads a kernel's integers. Any model is sound: the bits are the same under either
// sign, and each operation that is taken not to overflow becomes an obligation.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::prover {

struct IntegerModel {
  bool isSigned(mlir::Value value) const;
  /// How an operand of an addition, subtraction, product, left shift or truncation is read. The
  /// result's bits are the same either way, but not whether it counts as an overflow.
  bool readsAsSigned(mlir::OpOperand &operand) const;
  bool isRuledOut(mlir::Operation *site) const { return ruledOut.contains(site); }

  llvm::DenseSet<mlir::Value> unsignedValues;
  /// The operations that are taken not to overflow.
  llvm::DenseSet<mlir::Operation *> ruledOut;
};

bool isSignedArithmetic(mlir::Operation *op);
/// The shift whose result `op` freezes, if any.
mlir::Operation *getFrozenShift(mlir::Operation *op);
bool isAtomicAddition(mlir::Operation *op);

} // namespace kernelc::prover
