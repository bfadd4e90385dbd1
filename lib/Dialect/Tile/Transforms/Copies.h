// Which loads the hardware can copy to shared memory by itself.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"

namespace kernelc::tile {

/// An argument of a loop's body that starts at `start` and grows by `step` in each turn.
struct Counter {
  mlir::Value argument, start, step;
};

/// Those of an `scf.for` or an `scf.while`.
llvm::SmallVector<Counter> findCounters(mlir::Operation *loop);

/// Empty if `load` reads whole, aligned 16-byte pieces of an input, and pads with zeros.
llvm::StringRef whyNotCopied(LoadOp load);

} // namespace kernelc::tile
