// The operations that would show a tile's padding, as ops that do not.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace kernelc::tile {

/// The elements of `source` at `positions`, a tile of i32 that counts without the padding.
mlir::Operation *createTake(mlir::ImplicitLocOpBuilder &builder, mlir::Value source,
                            mlir::Value positions);

/// The same elements in row-major order. Null after an error.
mlir::Operation *createReshape(mlir::ImplicitLocOpBuilder &builder, mlir::Value source,
                               TileType type);

/// Lengthens the shared axis of a product's operand with zeros, to whole steps of the tensor cores.
mlir::Value fillLastStep(mlir::ImplicitLocOpBuilder &builder, mlir::Value operand, unsigned axis);

} // namespace kernelc::tile
