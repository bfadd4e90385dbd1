// The part of a slice that a load or a store covers.
#pragma once

#include "Lowering.h"

namespace kernelc::tile {

/// Where a thread's elements of a tile lie in a slice, and which of them exist. All that depends on
/// the tile's position is settled once, so that an element costs one 32-bit comparison per axis.
class TileLowering::Window {
public:
  Window(TileLowering &lowering, mlir::Value buffer, mlir::ValueRange position,
         mlir::ValueRange rows, bool byElement, TileType type, const Layout &layout,
         uint32_t widest, mlir::Value shift = nullptr);

  /// How many elements one access can move, where `areVectorsAligned`.
  uint32_t getVector() const { return vector; }
  mlir::Value areVectorsAligned() const { return vectorsAreAligned; }

  Values getIndices(uint32_t index) const;
  /// Whether all of the aligned `width` elements at `index` exist.
  mlir::Value contains(uint32_t index, uint32_t width = 1) const;
  /// Whether the row of `index` exists, along the axes that registers walk.
  mlir::Value containsRow(uint32_t index) const;
  /// True only if all of this thread's elements exist. It is the same for the lanes along a row,
  /// since a warp that took both sides of a branch would wait for memory twice.
  mlir::Value containsAll() const;
  /// The same window, but with guards that stay where they are used. Those that several accesses
  /// share take more predicates than a thread has.
  Window withOwnGuards() const;
  /// The same window, but with guards that seem to depend on the lane.
  Window withVaryingGuards() const;
  /// How many elements of the vector at `index` exist, for a vector that starts inside or after the
  /// slice, or wholly before it.
  mlir::Value countInside(uint32_t index) const;

  // In each row, the slice may end within one vector: the row's tail.

  /// Whether there are tails, and they are this thread's.
  mlir::Value holdsTails() const;
  /// Whether the vector at `index` is its row's tail, if `holdsTails`.
  mlir::Value isTail(uint32_t index) const;
  /// Where the tail in the row of `index` starts, and how many elements it has.
  std::pair<Values, mlir::Value> getTailOfRow(uint32_t index) const;

private:
  struct Axis {
    /// The slice's index of this thread's first element.
    mlir::Value first;
    /// The elements from `low` up to `high` exist, counted from that one. Both are i32; `low` is
    /// null if the tile cannot start before the slice and reach into it, and both are if the last
    /// axis answers for this one.
    mlir::Value low, high;
  };

  mlir::Value containsAlong(unsigned axis, uint32_t coordinate, uint32_t width = 1) const;
  /// The column of the tail, counted from this thread's first.
  mlir::Value getTail() const {
    return lowering.make<mlir::arith::AndIOp>(axes.back().high,
                                              lowering.constant(-int64_t{vector}));
  }

  TileLowering &lowering;
  TileType type;
  llvm::SmallVector<Axis, 4> axes;
  /// The index bits that differ between a thread's elements.
  uint32_t varying;
  /// Along the last axis: the i32 from this thread's first element to that of its warp's last lane.
  mlir::Value toLastLane;
  uint32_t vector;
  mlir::Value vectorsAreAligned;
  /// From the extent alone, so that what a kernel requires of that can settle it.
  mlir::Value mayHaveTails;
};

/// How many of a sorted layout's registers follow each other in one row.
uint32_t getRowRegisters(const Layout &layout, TileType type);

/// A thread has only seven predicates, so with a guard for each element its accesses wait for each
/// other. The general form is not worth a second copy without them.
bool hasManyGuards(simt::KernelOp form, const Layout &layout);

} // namespace kernelc::tile
