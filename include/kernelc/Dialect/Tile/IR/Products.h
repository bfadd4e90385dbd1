// What the tensor cores ask of a product's operands.
#pragma once

#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Tile/IR/Layout.h"

namespace kernelc::tile {

/// One operand of a product, and how its elements relate to the result's.
struct Factor {
  mlir::Value tile;
  TileType type, result;
  bool isLeft;
  /// The axis that is summed over.
  unsigned inner;

  Factor(MmaOp mma, bool isLeft)
      : tile(isLeft ? mma.getA() : mma.getB()), type(getTileType(tile)), result(mma.getType()),
        isLeft(isLeft), inner(type.getRank() - (isLeft ? 1 : 2)) {}

  uint32_t getDepth() const { return type.getExtents()[inner]; }
  uint32_t getInnerIndex(uint32_t k) const { return type.getIndex(inner, k); }
  /// The first element that goes into the result's element `index`.
  uint32_t project(uint32_t index) const {
    return getBroadcastIndex(index, result, type) & ~type.getAxisMask(inner);
  }
  Layout project(const Layout &layout) const {
    return layout.transform([&](uint32_t index) { return project(index); });
  }

  // For the tensor cores.
  /// How many neighbours along the inner axis a lane takes together. Four doubles keep the lanes of
  /// neighbouring rows in different banks.
  uint32_t getPerWord() const {
    return type.getElement() == Element::f64 ? getStep() / 4 : 4 / type.getElementBytes();
  }
  uint32_t getStep() const {
    if (type.getElement() == Element::f64)
      return getDepth() % 16 == 0 ? 16 : 8;
    return simt::stepBytes / type.getElementBytes();
  }
  simt::MatrixFormat getFormat() const;

  /// The registers that one step takes, for a sum in the layout `sum`.
  ///
  /// With w elements in a word, lane 4g + t holds the w from tw on, and unless they are doubles the
  /// w from (t + 4)w on: of rows g and g + 8 on the left, of column g on the right.
  Layout getStepLayout(const Layout &sum) const;
  /// The same for all steps.
  Layout getWholeLayout(const Layout &sum) const;

  /// Null unless a warpgroup can read it where it lies like this.
  simt::MatrixLayoutAttr getMatrixLayout(const SharedLayout &layout) const;
  /// With rows along the inner axis, which a warpgroup can always read.
  SharedLayout getLayoutByRows() const;
};

bool usesTensorCores(MmaOp mma);

/// Whether the tensor cores' result must be added to the sum apart, so that no bits are lost.
inline bool addsApart(MmaOp mma) {
  return isFloat8(mma.getA().getType()) && !mma.getNarrowSum() && !isZero(mma.getSum());
}

} // namespace kernelc::tile
