// Tile kernels in which a cluster of blocks carries out each run.
#pragma once

#include "../Steps.h"

namespace kernelc::tile {

/// Gives each run a cluster, and returns the block's rank in it, as an i64.
mlir::Value formCluster(simt::KernelOp kernel, int32_t blocks);

/// Gives each of `blocks` blocks its part of the widest tiles. Fails with an error for the user.
mlir::LogicalResult spreadRows(simt::KernelOp kernel, int32_t blocks);

} // namespace kernelc::tile
