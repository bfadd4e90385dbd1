// Guesses how a kernel's mbarriers form rings. The lowering checks all of it.
#pragma once

#include "Mbarriers.h"

namespace kernelc::cuda {

/// Mbarriers at even distances that are used in turn. Item `i` is phase `i / stages` of the one
/// with the index `i % stages`.
struct RingShape {
  int64_t getOffset(int64_t stage) const { return firstByte + stage * stride; }

  llvm::SmallVector<const MbarrierCall *> steps;
  int64_t firstByte = 0, stride = 0, stages = 0;
  /// The ranks of the threads that arrive. `lastArriver` may lie beyond a block of unknown size.
  int64_t firstArriver = 0, lastArriver = 0;
  /// Whether the first round of waits is for the phase before the first, and so passes at once.
  bool startsEarly = false;

  /// The thread of the rank `messenger` arrives for item `i` of the ring `through` only after it
  /// has waited for item `i - lag` of this one. So a wait there tells of this ring too.
  struct Link {
    size_t through;
    int64_t messenger, lag;
  };
  std::optional<Link> link;
};

/// Nothing after giving up.
std::optional<std::vector<RingShape>> guessRings(Subject &subject,
                                                 llvm::ArrayRef<MbarrierCall> calls);

} // namespace kernelc::cuda
