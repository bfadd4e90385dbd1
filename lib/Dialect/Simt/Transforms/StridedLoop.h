// Loops that end when a counter with a fixed step passes a fixed bound.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::simt {

/// `for (; counter < end; counter += step)` or the like, as an `scf.for` or an `scf.while`. The
/// counter of the latter may wrap.
struct StridedLoop {
  using Predicate = mlir::arith::CmpIPredicate;

  static std::optional<StridedLoop> match(mlir::Operation *op);

  bool isUnsigned() const { return predicate >= Predicate::ult; }
  /// Whether it has the very form above.
  bool runsUpToEnd() const {
    return !subtracts && (predicate == Predicate::slt || predicate == Predicate::ult);
  }
  bool isInvariant(mlir::Value value) const {
    return !op->isAncestor(value.getParentBlock()->getParentOp());
  }
  bool isCounter(mlir::Value value) const {
    auto argument = mlir::dyn_cast<mlir::BlockArgument>(value);
    return argument && argument.getOwner() == body && arguments[argument.getArgNumber()] == counter;
  }

  mlir::Operation *op = nullptr;
  mlir::Block *body = nullptr;
  /// What the loop carries: at its start, and at the end of the body.
  llvm::SmallVector<mlir::Value> start, next;
  /// For each argument of the body, its place among those.
  llvm::SmallVector<unsigned> arguments;
  unsigned counter = 0;
  /// `end` may be wider than a signed counter.
  mlir::Value end, step;
  /// An inequality of the counter and `end`, in that order.
  Predicate predicate = Predicate::slt;
  bool subtracts = false;
};

} // namespace kernelc::simt
