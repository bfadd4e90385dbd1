// Chooses layouts.
#pragma once

#include "kernelc/Dialect/Tile/IR/Layout.h"

namespace kernelc::tile {

/// A tile is either anchored in one layout, or flexible: it comes from inputs, counters and scalars
/// by maps and views alone, and is computed in whichever layout a user wants.
///
/// Products, reductions and scans anchor their results, and so does control flow. A map follows its
/// operand of highest rank, so that the work around a product stays in the tensor cores' layout.
class LayoutAssignment {
public:
  LayoutAssignment(simt::KernelOp kernel, bool hasTensorCores);

  /// Null for a flexible tile.
  const Layout *getAnchor(mlir::Value tile) const;
  /// The anchor, or else the plain layout.
  Layout get(mlir::Value tile) const;
  /// The layout in which a map, a reduction or a scan works on elements of `type`'s shape.
  Layout getWorkingLayout(mlir::Operation *op, TileType type) const;
  /// Good for global memory, and the same for all tiles of one size.
  Layout getPlain(TileType type) const;

  bool usesTensorCores(MmaOp mma) const;
  unsigned getThreadBits() const { return threadBits; }

  /// Takes `to`'s place as a tile that control flow carries.
  void transfer(mlir::Value from, mlir::Value to) { anchors[to] = Anchor(anchors.lookup(from)); }

private:
  enum class Rank : std::uint8_t { None, Plain, Reduced, Product };
  struct Anchor {
    Layout layout;
    Rank rank = Rank::None;
  };

  void chooseVector(simt::KernelOp kernel);
  Anchor getStrongest(mlir::ValueRange tiles, uint32_t size) const;
  void assign(mlir::Operation *op);
  bool carry(mlir::ValueRange sources, mlir::ValueRange carried, bool settle);
  bool carry(mlir::Operation *op, bool settle);
  Layout getFragmentLayout(MmaOp mma) const;
  Layout getScalarProductLayout(TileType type) const;

  llvm::DenseMap<mlir::Value, Anchor> anchors;
  /// For each shape, a product on the tensor cores that has it.
  llvm::DenseMap<llvm::ArrayRef<int64_t>, MmaOp> sums;
  bool hasTensorCores;
  /// One product feeds another's left operand, which is free if each warp holds whole rows.
  bool chainsProducts = false;
  /// In a plain layout the warps lie side by side, and not each in a stretch of its own.
  bool alternatesWarps = false;
  unsigned threadBits;
  uint32_t vector = 1;
};

/// The shape that a map runs over, as a type.
TileType getDomain(MapOp map);

/// The index in a reduction's result of what the operand's element `index` goes into.
inline uint32_t getReducedIndex(ReduceOp reduce, uint32_t index) {
  return getBroadcastIndex(index, getTileType(reduce.getOperand(0)),
                           getTileType(reduce.getResult(0)));
}

} // namespace kernelc::tile
