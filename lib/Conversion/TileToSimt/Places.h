// Where a thread's elements of a gather or a scatter lie.
#pragma once

#include "Lowering.h"

namespace kernelc::tile {

class TileLowering::Places {
public:
  Places(TileLowering &lowering, mlir::Value buffer, mlir::ValueRange indices, TileType type,
         const Layout &layout, RunAttr run, uint32_t vector);

  uint32_t getVector() const { return vector; }
  /// Whether only the end of the slice's rows can spoil a vector.
  bool areAligned() const { return hasAlignedRuns(run, vector); }

  Values getIndices(uint32_t index) const;
  mlir::Value contains(uint32_t index) const;

  // For the vector at `index`.

  /// Whether its elements are aligned neighbours in the slice, or would be past the slice's edge.
  mlir::Value isRun(uint32_t index) const;
  /// Of such a run, how many elements exist, as an i32.
  mlir::Value countInside(uint32_t index) const;
  /// Whether it is a run, and all of it exists.
  mlir::Value isWhole(uint32_t index) const;
  /// Whether any run can have only a part inside.
  mlir::Value haveTails() const;

private:
  /// Whether the indices along `axis` are widened with zeros and compared in 32 bits, which halves
  /// the work for each. That suits signed ones of up to 32 bits, unless they are evenly spaced:
  /// LLVM sees that only through a signed widening. Those of a run are, and often those of a
  /// scatter.
  bool isNarrow(size_t axis) const;
  mlir::Value isBelow(size_t axis, mlir::Value index, mlir::Value bound) const;
  mlir::Value containsRow(uint32_t index, mlir::ValueRange indices) const;
  mlir::Value containsAlone(uint32_t index) const;
  /// With one 32-bit comparison for each element.
  mlir::Value containsInStretch(uint32_t index) const;
  mlir::Value getEndOfVectors() const;
  mlir::Value getTailLength() const;

  TileLowering &lowering;
  mlir::ValueRange tiles;
  TileType type;
  Layout layout;
  RunAttr run;
  uint32_t vector;
  /// In each aligned group of so many elements, all places follow from the first.
  uint32_t stretch;
  bool areRead;
  Values extents;
};

} // namespace kernelc::tile
