// The `tile` dialect: what happens to one tile.
#pragma once

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

#include "kernelc/Dialect/Tile/IR/TileEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "kernelc/Dialect/Tile/IR/TileAttributes.h.inc"

#include "kernelc/Dialect/Tile/IR/TileDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "kernelc/Dialect/Tile/IR/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "kernelc/Dialect/Tile/IR/TileOps.h.inc"

namespace kernelc::tile {

using simt::getMark;
using simt::hasMark;
using simt::setMark;
using WarpsMark = TileDialect::WarpsAttrHelper;
using StagesMark = TileDialect::StagesAttrHelper;
using SplitMark = TileDialect::SplitAttrHelper;
using SpreadMark = TileDialect::SpreadAttrHelper;
using GeneralOnlyMark = TileDialect::GeneralOnlyAttrHelper;
using PieceMark = TileDialect::PieceAttrHelper;
using RaggedMark = TileDialect::RaggedAttrHelper;
using OptionalMark = TileDialect::OptionalAttrHelper;
using FormMark = TileDialect::FormAttrHelper;
using PersistentMark = TileDialect::PersistentAttrHelper;
using SharedBytesMark = TileDialect::SharedBytesAttrHelper;
using NotesMark = TileDialect::NotesAttrHelper;
using ScratchMark = TileDialect::ScratchAttrHelper;

/// A tile lives in registers, of which a block has this many bytes.
inline constexpr int64_t maxTileBytes = int64_t{256} * 1024;

/// Tells the user unless the registers of so many `blocks` hold such a tile.
mlir::LogicalResult verifyTileSize(mlir::Location loc, llvm::ArrayRef<int64_t> extents,
                                   Element element, int64_t blocks);

/// How many blocks carry out each run.
inline int32_t getClusterBlocks(simt::KernelOp kernel) {
  return kernel.getCluster() ? kernel.getCluster()->front() : 1;
}

inline bool isTileKernel(simt::KernelOp kernel) { return kernel.getTile(); }

/// For a SIMT kernel too.
Form getForm(simt::KernelOp kernel);

/// Adds a line to what `--report` says of a form. With a `place`, it is a warning too.
void addNote(simt::KernelOp form, const llvm::Twine &text, mlir::LocationAttr place = nullptr);
llvm::SmallVector<NoteAttr> getNotes(simt::KernelOp form);

/// How many of `op`'s ancestors are loops.
int32_t getLoopDepth(mlir::Operation *op);

inline simt::SliceOp getSlice(mlir::Value buffer) { return buffer.getDefiningOp<simt::SliceOp>(); }
inline ChannelOp getChannel(mlir::Value channel) { return channel.getDefiningOp<ChannelOp>(); }

/// That of a load or a gather; null for any other op.
FetcherAttr getFetcher(mlir::Operation *op);

/// The extents of a piece of `buffer`; empty unless it is a partitioned output.
llvm::ArrayRef<int32_t> getPiece(mlir::Value buffer);

/// Whether `slice` is a partitioned output that every launch has, so that its pieces are the grid.
bool spansGrid(simt::SliceOp slice);

inline bool isRagged(mlir::Value buffer) {
  return getSlice(buffer) && hasMark<RaggedMark>(getSlice(buffer));
}
/// Those of a ragged output, from `tile-find-groups` on. Each row has the one or two words of an
/// offset.
mlir::Value getGroupOffsets(mlir::Value buffer);

inline bool isTile(mlir::Value value) { return llvm::isa<TileType>(value.getType()); }
inline TileType getTileType(mlir::Value tile) { return llvm::cast<TileType>(tile.getType()); }

inline bool isFloat8(TileType type) {
  return type.getElement() == Element::f8e4m3 || type.getElement() == Element::f8e5m2;
}

/// As in "64x32".
std::string describeShape(llvm::ArrayRef<int64_t> shape);

/// The shape that a map runs over, as a type.
TileType getDomain(MapOp map);

/// Whether the body of a map, a reduction or a scan has a check.
bool canFail(mlir::Operation *op);

/// The bits of the 16-bit float of type `half` that the f32 `wide` equals: an i16, or else a
/// constant's. Null if there is none.
mlir::OpFoldResult findHalf(mlir::Value wide, mlir::FloatType half);

/// Whether `tile` is known to hold only zero bits.
bool isZero(mlir::Value tile);

/// The element of `to` that element `index` of `from` reads when `to` is broadcast to `from`.
uint32_t getBroadcastIndex(uint32_t index, TileType from, TileType to);

/// The index in a reduction's result of what the operand's element `index` goes into.
uint32_t getReducedIndex(ReduceOp reduce, uint32_t index);

/// Whether `op` only renumbers a tile's elements.
inline bool isView(mlir::Operation *op) { return llvm::isa_and_nonnull<ReshapeOp, PermuteOp>(op); }
/// The index in the view's source of its result's element `index`, and the inverse of that.
uint32_t getSourceIndex(mlir::Operation *view, uint32_t index);
uint32_t getResultIndex(mlir::Operation *view, uint32_t index);
/// The tile of which `tile` is a view, or `tile` itself.
mlir::Value getViewSource(mlir::Value tile);

} // namespace kernelc::tile
