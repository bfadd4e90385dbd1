// One operand of a product, and how its elements relate to the result's.
#pragma once

#include "Lowering.h"

namespace kernelc::tile {

struct TileLowering::Factor {
  mlir::Value tile;
  TileType type, result;
  bool isLeft;
  /// The axis that is summed over.
  unsigned inner;

  Factor(MmaOp mma, bool isLeft)
      : tile(isLeft ? mma.getA() : mma.getB()), type(getTileType(tile)), result(mma.getType()),
        isLeft(isLeft), inner(type.getRank() - (isLeft ? 1 : 2)) {}

  uint32_t getDepth() const { return type.getShape()[inner]; }
  uint32_t getInnerIndex(uint32_t k) const { return type.getIndex(inner, k); }
  /// The first element that goes into the result's element `index`.
  uint32_t project(uint32_t index) const {
    return getBroadcastIndex(index, result, type) & ~type.getAxisMask(inner);
  }
  Layout project(const Layout &layout) const {
    return layout.transform([&](uint32_t index) { return project(index); });
  }

  // For the tensor cores.
  uint32_t getPerWord() const { return 4 / type.getElementBytes(); }
  uint32_t getStep() const { return simt::stepBytes / type.getElementBytes(); }
  simt::MatrixFormat getFormat() const {
    switch (type.getElement()) {
    case Element::f16:
      return simt::MatrixFormat::f16;
    case Element::bf16:
      return simt::MatrixFormat::bf16;
    case Element::f32:
      return simt::MatrixFormat::tf32;
    case Element::f8e4m3:
      return simt::MatrixFormat::e4m3;
    case Element::f8e5m2:
      return simt::MatrixFormat::e5m2;
    case Element::i8:
      return simt::MatrixFormat::s8;
    case Element::u8:
      return simt::MatrixFormat::u8;
    default:
      llvm_unreachable("the tensor cores do not take this element");
    }
  }

  /// The registers that one step takes, for a sum in the layout `sum`.
  ///
  /// With w elements in a word, lane 4g + t holds the w from tw on, and the w from (t + 4)w on: of
  /// rows g and g + 8 on the left, of column g on the right.
  Layout getStepLayout(const Layout &sum) const {
    Layout layout = project(sum);
    layout.threads[0] = getInnerIndex(getPerWord());
    layout.threads[1] = getInnerIndex(2 * getPerWord());
    if (!isLeft) {
      for (const unsigned lane : {2, 3, 4})
        layout.threads[lane] = type.getIndex(inner + 1, 1U << (lane - 2));
      llvm::erase(layout.registers, type.getIndex(inner + 1, 1));
    }
    const Bases inStep = splitBits(getInnerIndex((getPerWord() - 1) | getStep() / 2));
    layout.registers.insert(layout.registers.begin(), inStep.begin(), inStep.end());
    return layout;
  }
  /// The same for all steps.
  Layout getWholeLayout(const Layout &sum) const {
    Layout layout = getStepLayout(sum);
    llvm::append_range(layout.registers, splitBits(getInnerIndex(-getStep())));
    return layout;
  }
};

} // namespace kernelc::tile
