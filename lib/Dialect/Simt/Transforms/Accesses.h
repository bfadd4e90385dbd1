// What the passes share that put a thread's accesses side by side, where the back end can join and
// overlap them.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::simt {

/// The most ops that unrolling or merging may copy at once.
inline constexpr uint64_t maxCopiedOps = 1024;
inline constexpr uint64_t maxUnrolledTrips = 16;

/// What an op or a block holds, counted up to `maxCopiedOps`.
struct Contents {
  explicit Contents(mlir::Operation *root);
  explicit Contents(mlir::Block *block);

  uint64_t ops = 0;
  bool accessesSlice = false;
  /// It has a collective, a loop other than the root, or too many ops.
  bool isComplex = false;
};

/// Whether the two could be parts of one wide access to a slice.
bool areNeighbours(AccessOpInterface a, AccessOpInterface b);

/// Makes each parameter available everywhere, so that no condition has to wait for its load.
void hoistParamLoads(KernelOp kernel);

} // namespace kernelc::simt
