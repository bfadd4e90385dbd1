// Proves that a kernel has no data race and no divergent collective, and finds the earliest time at
// which each of its checks can be made. docs/checker.md describes the method.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "llvm/ADT/MapVector.h"

namespace kernelc::prover {

/// From best to worst.
enum class Placement : uint8_t {
  Proved,
  Launch,
  /// It holds in every iteration of the loop around it if it does in the first and the last.
  LoopEnds,
  Kernel,
};

/// A launch must be refused unless this holds.
struct LaunchCondition {
  /// The check, or the operation that must not overflow.
  mlir::Operation *op;
  Term holds;
  SmallVector<Term, 2> report;
};

struct Proof {
  std::unique_ptr<Terms> terms = std::make_unique<Terms>();
  /// Each `simt.check` that can run, and each operation whose overflow the proof ruled out.
  llvm::MapVector<mlir::Operation *, Placement> placements;
  std::vector<LaunchCondition> launchConditions;
  /// The integers that were read as unsigned.
  llvm::DenseSet<mlir::Value> unsignedValues;
  /// The operations that stay in range with no check in the kernel.
  llvm::DenseSet<mlir::Operation *> inRange;
};

/// How the proof read an operand of an addition, subtraction, product, left shift or truncation.
/// The result's bits are the same either way, but not whether it counts as an overflow.
bool readsAsSigned(mlir::OpOperand &operand, const llvm::DenseSet<mlir::Value> &unsignedValues);

/// Emits an error for each bug that it finds, and for each property that it cannot prove.
mlir::FailureOr<Proof> prove(simt::KernelOp kernel);

} // namespace kernelc::prover
