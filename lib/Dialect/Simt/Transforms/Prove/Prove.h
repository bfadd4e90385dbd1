// The steps of `simt-prove` that follow a proof.
#pragma once

#include "kernelc/Analysis/Prover/Prover.h"

namespace kernelc::simt {

/// Appends the proof's conditions to the kernel's launch check, which it creates if need be.
void addDerivedConditions(KernelOp kernel, const prover::Proof &proof);

/// Erases the checks that the kernel no longer needs, adds those for overflow, moves checks out of
/// loops, and keeps the overflow flags that are proved. Gives the checks that it moved.
llvm::DenseSet<mlir::Operation *> rewriteChecks(KernelOp kernel, const prover::Proof &proof);

/// Makes the code do what the proof took it to do, whatever later passes make of it.
void applyBindings(const prover::Bindings &bindings);

/// What a check or a launch condition for `op` guards against, for people.
std::string describeCheck(mlir::Operation *op);
/// What the fault says if an operation overflows.
mlir::StringAttr describeOverflow(mlir::Operation *op);

/// The part of `--report` that must be gathered before the kernel is rewritten.
void reportProof(llvm::raw_ostream &out, KernelOp kernel, const prover::Proof &proof);
void reportRemains(llvm::raw_ostream &out, KernelOp kernel,
                   const llvm::DenseSet<mlir::Operation *> &hoisted);

} // namespace kernelc::simt
