// Index analysis: how a kernel's integers change from one element of a tile to the next, and which
// powers of two divide them.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"

#include <array>

namespace kernelc::tile {

/// An argument of a loop's body that starts at `start` and grows by `step` in each iteration.
struct Counter {
  mlir::Value argument, start, step;
};

/// Those of an `scf.for` or an `scf.while`.
llvm::SmallVector<Counter> findCounters(mlir::Operation *loop);

/// What setting each bit of an element's index does to an integer. Broadcasts and views only move
/// those bits around, so they lose nothing. A scalar is a tile on which no bit has an effect.
struct IndexFacts {
  static constexpr unsigned maxBits = llvm::ConstantLog2<maxTileBytes>();

  /// What each bit adds, with wrapping.
  std::array<uint64_t, maxBits> strides{};
  /// The bits whose effect is not known. Their strides are 0.
  uint32_t unknown = 0;
  /// The bits whose strides are only likely, as under a mask. Nothing may rely on those, nor then
  /// on `zeros`.
  uint32_t likely = 0;
  /// The integer ends in this many zeros wherever the bits with a stride are clear.
  unsigned zeros = 0;

  uint32_t getStridedBits() const;
  uint32_t getChangingBits() const { return unknown | getStridedBits(); }
  /// Makes the effect of these bits unknown.
  IndexFacts forget(uint32_t bits) const;
  /// With the same effects for the bits that `source` takes each bit to; 0 is no bit.
  IndexFacts renumber(uint32_t size, llvm::function_ref<uint32_t(uint32_t)> source) const;
};

class IndexAnalysis {
public:
  explicit IndexAnalysis(simt::KernelOp kernel);

  IndexFacts get(mlir::Value value) const;
  /// For a tile that is broadcast to `domain`.
  IndexFacts get(mlir::Value tile, TileType domain) const;

private:
  void enter(mlir::Operation *op);
  void leave(mlir::Operation *op);
  IndexFacts analyzeScalar(mlir::Operation *op, mlir::Value result) const;
  IndexFacts analyzeOpaque(mlir::Operation *op) const;

  llvm::DenseMap<mlir::Value, IndexFacts> facts;
};

} // namespace kernelc::tile
