// The one model of a thread's registers, and of how long a warp takes for an op.
#pragma once

#include "kernelc/Dialect/Tile/IR/Layout.h"

namespace kernelc::tile {

/// 0 for a scalar: `RolePlan::scalarRegisters` stands for all of those.
int64_t countRegisters(mlir::Value value);

/// Those of the tiles that are defined around `block`, and that are needed in it or after it.
int64_t countOuterRegisters(mlir::Block &block);

/// In cycles. Only the tensor cores' are close to the truth; the others rank schedules.
struct Cost {
  double tensorCores = 0;
  /// Of the warp's own instructions.
  double issue = 0;
  /// Whether all the block's warps meet in it.
  bool hasBarrier = false;
};

Cost estimateCost(mlir::Operation *op);

} // namespace kernelc::tile
