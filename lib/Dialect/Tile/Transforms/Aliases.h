#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"

namespace kernelc::tile {

/// Refuses a read of an input that may be an output, unless it is of this run's piece, and comes
/// before the store of it.
mlir::LogicalResult verifyAliases(simt::KernelOp kernel);

} // namespace kernelc::tile
