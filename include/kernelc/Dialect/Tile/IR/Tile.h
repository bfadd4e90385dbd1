// The `tile` dialect: what happens to one tile.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

#include "kernelc/Dialect/Tile/IR/TileDialect.h.inc"
#include "kernelc/Dialect/Tile/IR/TileEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "kernelc/Dialect/Tile/IR/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "kernelc/Dialect/Tile/IR/TileOps.h.inc"

namespace kernelc::tile {

/// On a tile kernel: how many warps its author asked for.
inline constexpr llvm::StringLiteral warpsAttrName = "tile.warps";
/// On a tile kernel: how many turns of a loop its author wants in shared memory at once.
inline constexpr llvm::StringLiteral stagesAttrName = "tile.stages";
/// On the `simt.slice` of a partitioned output: the extents of a piece, or `kc::abi::whole_axis`.
inline constexpr llvm::StringLiteral pieceAttrName = "tile.piece";

/// A tile lives in registers, of which a block has this many bytes.
inline constexpr int64_t maxTileBytes = int64_t{256} * 1024;

inline bool isTileKernel(simt::KernelOp kernel) { return kernel.getTile(); }

/// The extents of a piece of `buffer`; empty unless it is a partitioned output.
llvm::ArrayRef<int32_t> getPiece(mlir::Value buffer);

inline TileType getTileType(mlir::Value tile) { return llvm::cast<TileType>(tile.getType()); }

inline bool isFloat8(TileType type) {
  return type.getElement() == Element::f8e4m3 || type.getElement() == Element::f8e5m2;
}

/// The element of `to` that element `index` of `from` reads when `to` is broadcast to `from`.
uint32_t getBroadcastIndex(uint32_t index, TileType from, TileType to);

/// Whether `op` only renumbers a tile's elements.
inline bool isView(mlir::Operation *op) { return llvm::isa_and_nonnull<ReshapeOp, PermuteOp>(op); }
/// The index in the view's source of its result's element `index`, and the inverse of that.
uint32_t getSourceIndex(mlir::Operation *view, uint32_t index);
uint32_t getResultIndex(mlir::Operation *view, uint32_t index);
/// The tile of which `tile` is a view, or `tile` itself.
mlir::Value getViewSource(mlir::Value tile);

} // namespace kernelc::tile
