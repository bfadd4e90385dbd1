// A loop that only adds to its accumulators, whose iterations several blocks can therefore share.
#pragma once

#include "../Steps.h"

namespace kernelc::tile {

/// As an i64. The builder stands before the loop.
mlir::Value countIterations(mlir::ImplicitLocOpBuilder &builder, mlir::scf::ForOp loop);

class SummingLoop {
public:
  /// The kernel's one outermost loop over tiles. Otherwise gives null, and says why in `obstacle`.
  static SummingLoop find(simt::KernelOp kernel, llvm::StringRef &obstacle);
  explicit operator bool() const { return loop != nullptr; }
  mlir::scf::ForOp get() const { return loop; }

  /// Runs only the iterations from `first` up to `end`, of `count`. The accumulators start from
  /// zero unless `startsSums`.
  void restrict(mlir::ImplicitLocOpBuilder &builder, mlir::Value count, mlir::Value first,
                mlir::Value end, mlir::Value startsSums);
  /// Has all that follows the last of `joins` take their results for the loop's, and run only if
  /// `finishes`.
  void finishAfter(llvm::ArrayRef<mlir::Operation *> joins, mlir::Value finishes);

private:
  mlir::scf::ForOp loop;
};

/// Warns at the kernel that `kc::split` has no effect.
void noteUnsplit(simt::KernelOp kernel, llvm::StringRef obstacle);

} // namespace kernelc::tile
