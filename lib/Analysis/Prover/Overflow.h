// Which integers of a kernel matter to the proof, how their bits are read, and which operations are
// taken not to overflow. Each of those becomes an obligation, so no choice made here is unsound.
// For a kernel from CUDA it is an assumption, which the report states.
#pragma once

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::prover {

/// The values that decide where a kernel accesses memory, and whether it does.
DependenceClosure findRelevantValues(simt::KernelOp kernel);

bool isSignedArithmetic(mlir::Operation *op);
/// The shift whose result `op` freezes, if any.
mlir::Operation *getFrozenShift(mlir::Operation *op);
bool isAtomicAddition(mlir::Operation *op);
/// A product with a large odd constant is there to wrap.
bool isHashing(mlir::Operation *op);
/// Makes `isHashing` accept an operation that has been seen to wrap in an ordinary launch.
void markAsHashing(mlir::Operation *op);

class OverflowPolicy {
public:
  /// Starts with the signed operations that compute positions. Hashes and arithmetic on data keep
  /// their exact, wrapping meaning, unless a proof turns out to need otherwise.
  explicit OverflowPolicy(simt::KernelOp kernel);

  bool isSigned(mlir::Value value) const { return !unsignedValues.contains(value); }
  const llvm::DenseSet<mlir::Value> &getUnsignedValues() const { return unsignedValues; }
  bool isRuledOut(mlir::Operation *site) const { return ruledOut.contains(site); }
  void ruleOut(mlir::Operation *site);

private:
  void findUnsignedValues(simt::KernelOp kernel);
  void findPositions(simt::KernelOp kernel);
  void assumePositions(simt::KernelOp kernel);

  llvm::DenseSet<mlir::Value> unsignedValues;
  llvm::DenseSet<mlir::Operation *> ruledOut;
};

} // namespace kernelc::prover
