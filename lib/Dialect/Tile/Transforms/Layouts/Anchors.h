// The layouts that ops fix, from which all others follow.
#pragma once

#include "kernelc/Dialect/Tile/IR/Layout.h"

namespace kernelc::tile {

/// A tile is either anchored in one layout, or flexible: it comes from inputs, counters and scalars
/// by maps and views alone, and is computed in whichever layout a user wants.
///
/// Products, reductions and scans anchor their results, and so does control flow. A map follows its
/// operand of highest rank, so that the work around a product stays in the tensor cores' layout.
class Anchors {
public:
  explicit Anchors(simt::KernelOp kernel);

  /// Null for a flexible tile.
  const Layout *getAnchor(mlir::Value tile) const;
  /// The anchor, or else the plain layout.
  Layout get(mlir::Value tile) const;
  /// The layout in which an op works on elements of `type`'s shape.
  Layout getWorkingLayout(mlir::Operation *op, TileType type) const;
  /// Good for global memory, and the same for all tiles of one size.
  Layout getPlain(TileType type) const;

  unsigned getThreadBits() const { return threadBits; }

private:
  enum class Rank : std::uint8_t { None, Plain, Reduced, Product };
  struct Anchor {
    Layout layout;
    Rank rank = Rank::None;
  };

  void chooseVector(simt::KernelOp kernel);
  Anchor getStrongest(mlir::ValueRange tiles, uint32_t size) const;
  /// For a map that joins or repeats a few large tiles, such as two products side by side.
  Anchor getRepeated(MapOp map) const;
  void assign(mlir::Operation *op);
  bool carry(mlir::ValueRange sources, mlir::ValueRange carried, bool settle);
  bool carry(mlir::Operation *op, bool settle);
  Layout getFragmentLayout(MmaOp mma) const;
  Layout getScalarProductLayout(MmaOp mma) const;

  llvm::DenseMap<mlir::Value, Anchor> anchors;
  /// For each shape, a product on the tensor cores that has it.
  llvm::DenseMap<llvm::ArrayRef<int64_t>, MmaOp> sums;

  /// One product feeds another's left operand, which is free if each warp holds whole rows.
  bool chainsProducts = false;
  /// In a plain layout the warps lie side by side, and not each in a stretch of its own.
  bool alternatesWarps = false;
  /// A tile whose rows are each kept to a few lanes, or null.
  TileType shortRows;
  unsigned threadBits;
  uint32_t vector = 1;
};

} // namespace kernelc::tile
