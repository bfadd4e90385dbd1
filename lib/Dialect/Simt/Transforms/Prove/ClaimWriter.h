// Writes the tests of what a proof believed into its kernel.
#pragma once

#include "Prove.h"

namespace kernelc::simt {

class ClaimWriter {
public:
  ClaimWriter(KernelOp kernel, const prover::Proof &proof);

  void claimValues();
  void claimNoOverflow();
  void claimFacts();

private:
  struct Belief;

  void moveAfter(mlir::Value value);
  void claim(mlir::Value holds, const llvm::Twine &what);
  void claimValue(mlir::Value value, const Belief &belief);
  void claimFunction(uint32_t number, const llvm::Twine &what, llvm::ArrayRef<mlir::Value> key,
                     llvm::ArrayRef<mlir::Value> value);

  // ClaimFacts.cpp
  mlir::Value hashCell(AccessOpInterface atomic);
  llvm::SmallVector<mlir::Value> getRun();
  void claimDistinctTickets(AtomicUpdateOp draw);
  void claimOneWinner(AccessOpInterface update);
  void claimSums(PrefixSumOp op);
  void claimLaneCount(const prover::LaneCount &count);
  void claimChecked(LoadOp load, bool isDistinct);

  bool isEmittable(prover::Term term) const;
  mlir::Value widen(mlir::Value value);
  mlir::Value number(int64_t value) {
    return mlir::arith::ConstantIntOp::create(builder, value, 64);
  }
  mlir::Value hash(llvm::ArrayRef<mlir::Value> parts);
  mlir::Value getIteration(mlir::Operation *loop);
  llvm::SmallVector<mlir::Value> getGroupIds(prover::Level level);
  mlir::Value getRank();
  llvm::SmallVector<mlir::Value>
  getIterations(llvm::function_ref<bool(mlir::Operation *)> isWanted);

  KernelOp kernel;
  const prover::Proof &proof;
  mlir::ImplicitLocOpBuilder builder;
  /// Structuring hands poison to paths that ignore it, and the prover believes anything of it.
  llvm::DenseSet<mlir::Value> mayBePoison;
  /// By loop, a local variable that counts its iterations.
  llvm::DenseMap<mlir::Operation *, mlir::Value> counters;
  uint32_t functionClaims = 0;
};

} // namespace kernelc::simt
