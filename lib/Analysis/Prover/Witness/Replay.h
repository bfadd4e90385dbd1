// A shuffle from a lane that does not take part gives an undefined value. Correct kernels do that
// all the time and then drop the value, so it takes a run to tell whether one is used.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// The first shuffle that has a mask, or that a warp of fewer than 32 lanes may run. Null if none.
mlir::Operation *findPartialShuffle(Inquiry &inquiry);

struct UndefinedStore {
  mlir::Operation *shuffle, *store;
  /// The lane that ran the shuffle, and the absent one that it read.
  unsigned reader, source;
};

/// Runs two warps of the first block in `launch`, on unknown data: the last, which may be short,
/// and the first, which often gathers the others' results.
std::optional<UndefinedStore> findUndefinedStore(Inquiry &inquiry, Valuation &launch);

} // namespace kernelc::prover
