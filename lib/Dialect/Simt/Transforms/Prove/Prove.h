// The steps of `simt-prove` that follow a proof.
#pragma once

#include "kernelc/Analysis/Prover/Prover.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kernelc::simt {

/// Appends the proof's conditions to the kernel's launch check, which it creates if need be.
void addLaunchConditions(KernelOp kernel, const prover::Proof &proof);

/// The checks that the kernel has to make, each with the operation whose obligation it meets.
using KernelChecks = llvm::MapVector<CheckOp, mlir::Operation *>;

/// A scan's sum without the thread's own value, and with it.
std::pair<mlir::Value, mlir::Value> getSumsAround(mlir::ImplicitLocOpBuilder &builder,
                                                  PrefixSumOp scan);

/// Whether `op` gave the same as it would have with unlimited bits.
mlir::Value createNoOverflow(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                             const prover::IntegerModel &integers);
/// Adds a check right after each operation whose overflow only the kernel can notice.
KernelChecks addOverflowChecks(const prover::Proof &proof);

/// A check in a loop, and copies of it ahead of the loop that should make it needless.
struct Hoist {
  CheckOp original;
  llvm::SmallVector<CheckOp, 2> copies;
};
struct Hoists {
  std::vector<Hoist> list;
  /// The copies of values that the proof read as unsigned.
  llvm::SmallVector<mlir::Value> unsignedCopies;
};
/// Inserts the copies.
Hoists proposeHoists(KernelOp kernel, const KernelChecks &checks, const prover::Proof &proof);
/// Moves checks out of loops where that is proved to be enough. Takes those out of `checks`, and
/// gives their copies.
llvm::DenseSet<mlir::Operation *> hoistChecks(KernelOp kernel, const prover::Policy &policy,
                                              KernelChecks &checks, const prover::Proof &proof);

/// Gives the optimiser the overflow flags that are proved.
void keepProvedFlags(KernelOp kernel, const prover::Proof &proof);

/// Makes the code do what the proof took it to do, whatever later passes make of it.
void applyBindings(const prover::Bindings &bindings);

/// Has the sanitizer test all that the proof believed, and the `needless` checks.
void addClaims(KernelOp kernel, const prover::Proof &proof, llvm::ArrayRef<CheckOp> needless);

/// Whether `op` is outside the promise.
bool isLeftOutOfProof(mlir::Operation *op);
/// What a check or a launch condition for `op` guards against, for people.
std::string describeCheck(mlir::Operation *op);
/// What the fault says if an operation overflows.
mlir::StringAttr describeOverflow(mlir::Operation *op);

/// The part of `--report` that must be gathered before the kernel is rewritten.
void reportProof(llvm::raw_ostream &out, KernelOp kernel, const prover::Proof &proof);
void reportRemains(llvm::raw_ostream &out, KernelOp kernel,
                   const llvm::DenseSet<mlir::Operation *> &hoisted);

} // namespace kernelc::simt
