// The steps from a form to its schedule. Each is a pass, and `tile-add-tma-form` also tries them on
// copies of a form.
#pragma once

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

namespace kernelc::tile {

/// A tile of at most this size is an input on the side, such as a bias or some scales.
inline constexpr int64_t smallTileBytes = 2048;

/// What the stages of a loop may take where its own threads fetch them.
inline constexpr int64_t mostOwnCopyBytes = int64_t{160} * 1024;

/// A tile of `type`, each of whose elements is `compute` of those of `tiles`.
mlir::Value createMap(mlir::ImplicitLocOpBuilder &builder, TileType type, mlir::ValueRange tiles,
                      llvm::function_ref<mlir::Value(mlir::ValueRange)> compute);

/// A tile of i32 with the extents of `like`, that counts along `axis`.
mlir::Value createIota(mlir::ImplicitLocOpBuilder &builder, TileType like, unsigned axis);

mlir::Value countGroups(mlir::ImplicitLocOpBuilder &builder, mlir::Value offsets);

/// Whether any thread gets the same from `op`, in any layout and at any time.
bool isRepeatable(mlir::Operation *op);

/// Adds `op` and all that it needs, with the bodies of maps.
void addWithBodies(DependenceClosure &closure, mlir::Operation *op);

/// Whether other threads could work out `op`'s operands, and whether it runs, from the inputs
/// alone.
bool dependsOnInputsAlone(mlir::Operation *op);

/// Whether `op` involves no tile, and other threads could do all of it from the inputs alone.
bool isScalarWork(mlir::Operation *op);

/// The ops in `loop` that run ahead of it with the fetch of `load`, in their order. Fails if
/// something that they need cannot be known ahead.
mlir::FailureOr<llvm::SmallVector<mlir::Operation *>> getOpsToPredict(mlir::Operation *load,
                                                                      mlir::Operation *loop);

void assignLayouts(simt::KernelOp form);

struct ScheduleEstimate {
  /// Of a run, were each loop to have the same number of iterations. It only ranks choices.
  double cycles = 0;
  /// The most that a thread holds of tiles.
  int64_t registers = 0;
};
ScheduleEstimate schedule(simt::KernelOp form);

/// Gives how many iterations the innermost channels can fetch ahead, or fails if a form with TMA
/// does not fit.
mlir::FailureOr<int64_t> planMemory(simt::KernelOp form);

/// How a form with TMA shares out threads and registers.
struct RolePlan {
  /// Scalars and addresses take about this many registers of a thread.
  static constexpr int64_t scalarRegisters = 28;

  /// With `blocks` blocks on a multiprocessor.
  explicit RolePlan(simt::KernelOp form, int32_t blocks = 1);

  int32_t consumers;
  /// The threads that copy to channels.
  int32_t copiers = 0;
  bool usesTMA = false;
  /// Whether a thread searches the inputs ahead of all the others.
  bool hasScout = false;
  bool usesWarpgroups = false;
  /// If so, the loaders are a whole warpgroup, which gives registers to the others.
  bool movesRegisters = false;
  int32_t consumerRegisters = 0, loaderRegisters = 0;

  /// Otherwise, one of the copiers drives the TMA unit.
  bool hasTMARole() const;
  int32_t countThreads() const;
};

} // namespace kernelc::tile
