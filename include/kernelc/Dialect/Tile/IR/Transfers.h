// How tiles move between slices and threads. The passes that choose layouts and the lowering agree
// on these.
#pragma once

#include "kernelc/Dialect/Tile/IR/Layout.h"

namespace kernelc::tile {

/// How many neighbouring elements of a row one access can move. `run` is that of a gather or a
/// scatter, and null for a load or a store.
uint32_t getWidestAccess(mlir::Value buffer, TileType type, RunAttr run = nullptr);

/// The same for a thread's asynchronous copy, which has at least 4 bytes. The threads may find at
/// run time that they have to move single elements.
uint32_t getWidestCopy(mlir::Value buffer, TileType type, RunAttr run = nullptr);

/// Which of `threads` threads copies what: neighbouring threads take neighbouring pieces.
Layout getCopyLayout(TileType type, uint32_t vector, uint32_t threads);
/// The same for a gather, whose every row costs each of its threads a lookup and an address. So
/// only a cache line's worth of threads share one.
Layout getGatherLayout(TileType type, uint32_t vector, uint32_t threads);

/// Whether the first index of each `vector` tells the others, and is a multiple of that.
inline bool hasAlignedRuns(RunAttr run, uint32_t vector) {
  return vector == 1 || run.getMultiple() >= vector;
}

/// Around a product, a loop moves a tile if a thread has more accesses than this. Straight code
/// would spill the sum, and take seconds to compile.
inline constexpr uint32_t mostStraightAccesses = 16;

/// A tile that changes threads goes through shared memory in rounds of this size, if it can.
inline constexpr int64_t exchangeBytes = int64_t{32} * 1024;

/// Whether each warp holds the same elements in both, and no other warp does.
bool staysInWarps(const Layout &from, const Layout &to);

/// Whether the tile at these tile indices of a piece leaves it only where it leaves the tensor, and
/// starts on 16 bytes. The TMA unit knows no other edges.
bool liesInPiece(mlir::Value output, mlir::ValueRange indices, TileType type);

/// Two shapes whose extents other than 1 correspond in order, such as a scatter's tile and its box.
/// Moves `extents` from the axes of `from` to those of `to`, and gives the others 1.
llvm::SmallVector<int64_t> matchExtents(llvm::ArrayRef<int64_t> from, llvm::ArrayRef<int64_t> to,
                                        llvm::ArrayRef<int64_t> extents);

/// A channel with roles has a full and an empty mbarrier for each slot, and then a word for each
/// scalar that goes with one.
inline int64_t getBarrierBytes(ChannelOp channel) {
  return int64_t{sizeof(uint64_t)} * (2 + channel.countMessages()) * channel.getSlots();
}

/// How the TMA unit copies a tile to its staged layout. A box is the longest start of that layout
/// which the hardware can copy. It has padding only at the ends of its rows.
struct FetchedBoxes {
  explicit FetchedBoxes(TileType type);

  int64_t getTotalBytes() const { return bytes * std::ssize(corners); }

  llvm::SmallVector<int32_t> extents;
  /// Of one box, and from the start of the first to the end of the last.
  int64_t bytes, span;
  /// The index of each one's first element, in the order of their addresses.
  llvm::SmallVector<uint32_t> corners;
};

/// What each of a warp's boxes adds to the index of its first.
llvm::SmallVector<uint32_t> getBoxCorners(mlir::Value tile, BoxesAttr boxes);
/// The shared memory that a box takes.
int64_t getBoxPitch(TileType type, BoxesAttr boxes);

} // namespace kernelc::tile
