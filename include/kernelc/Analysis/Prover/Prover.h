// Proves that a kernel has no data race and no divergent collective, and finds the earliest time at
// which each of its checks can be made. docs/checker.md describes the method.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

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

/// What the proof took the compiled code to do. Only rewriting the kernel makes it so.
struct Bindings {
  /// Loops whose exit was used, and which therefore may not be deleted.
  llvm::SetVector<mlir::Operation *> keptLoops;
  /// Float sums that all threads must round alike.
  llvm::SetVector<mlir::Operation *> unfused;
  /// Float steps of a butterfly, which must give the same bits for both orders of their operands.
  llvm::SetVector<mlir::Operation *> symmetric;
};

struct Proof {
  std::unique_ptr<Terms> terms;
  /// The kernel's requirements as the proof read them. The launch evaluates these too, so that they
  /// are true whatever the reading.
  std::vector<LaunchCondition> requirements;
  Bindings bindings;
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

/// Whether the host can evaluate `term` before a launch, exactly as the proof means it.
bool isComputableAtLaunch(Term term);

/// Emits an error for each bug that it finds, and for each property that it cannot prove.
mlir::FailureOr<Proof> prove(simt::KernelOp kernel);

} // namespace kernelc::prover
