// What a value depends on, through structured control flow.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace kernelc {

/// A set of ops and values that is closed under dependence: with an op come its operands and
/// whatever decides whether it runs; with a result of `scf.if` or of a loop, what is yielded to it.
class DependenceClosure {
public:
  void add(mlir::Operation *op);
  void add(mlir::Value value);

  bool contains(mlir::Operation *op) const { return ops.contains(op); }
  bool contains(mlir::Value value) const { return values.contains(value); }
  /// In the order in which they were found.
  llvm::ArrayRef<mlir::Operation *> getOps() const { return ops.getArrayRef(); }

private:
  void propagate();
  void visit(mlir::Operation *op);
  void visit(mlir::Value value);

  llvm::SetVector<mlir::Operation *> ops;
  llvm::SetVector<mlir::Value> values;
  size_t visitedOps = 0;
  size_t visitedValues = 0;
};

/// The values that control flow, a select or a freeze passes on as `value`.
llvm::SmallVector<mlir::Value, 2> getIncoming(mlir::Value value);
/// The values from which `value` is computed, short of memory.
llvm::SmallVector<mlir::Value, 2> getSources(mlir::Value value);
/// All that are defined inside `root`.
llvm::SmallVector<mlir::Value> getAllValues(mlir::Operation *root);
/// Those of `values` that are computed from a result of an op that `isSeed` accepts, or are one.
llvm::DenseSet<mlir::Value> spreadForwards(llvm::ArrayRef<mlir::Value> values,
                                           llvm::function_ref<bool(mlir::Operation *)> isSeed);

/// Removes from `region` the ops that `needs` lacks. A loop may still carry a value that is now
/// poison.
void eraseAllBut(const DependenceClosure &needs, mlir::Region &region);

/// Whether `op` may run where it would not have, such as ahead of a check. Unlike `mlir::isPure`,
/// this knows that a remainder can divide by zero.
bool canSpeculate(mlir::Operation *op);

/// Whether `op` loads from a parameter at a constant offset, and so gives the same wherever it
/// stands.
bool readsFixedParam(mlir::Operation *op);

/// The pure ops between `anchor` and the definitions of `values` that would have to move for those
/// to be available before `anchor`, in their order. Fails if something else would have to.
mlir::FailureOr<llvm::SmallVector<mlir::Operation *>> getOpsToHoist(mlir::ValueRange values,
                                                                    mlir::Operation *anchor);

} // namespace kernelc
