// What the search for races hands to their explanation.
#pragma once

#include "LastBlock.h"

#include "llvm/ADT/MapVector.h"

namespace kernelc::prover {

/// Where two threads stand to each other. A kernel has the last two kinds only if it has barriers
/// for them.
enum class Distance : uint8_t { OtherBlock, SameBlock, SameTile, SameWarp };

/// An access as one of the two threads makes it.
struct Side {
  const Access *access;
  SmallVector<Term, 3> address;
  SmallVector<Term, 2> counters;
};

struct Race {
  Distance distance;
  std::array<Side, 2> sides;
  Inquiry::Finding finding;
  /// Whether the kernel may order the two by fences and atomics, which the proof does not follow.
  bool mayBeFenced = false;

  /// Whether a solution is sure to be a real run, as far as the two addresses go.
  bool isCertain() const;
};

void reportRace(Inquiry &inquiry, const Race &race);
/// For two stores that meet only with the same value.
void reportSameValue(Inquiry &inquiry, const Race &race);

/// The races of one kernel, one for each cause.
struct Races {
  std::vector<Race> harmful;
  /// By their first store.
  llvm::MapVector<mlir::Operation *, Race> sameValue;
  /// The counters that may find a last block, and the draws of those that a proof has relied on.
  std::vector<LastBlock> counters;
  llvm::SetVector<mlir::Operation *> usedDraws;
};
Races findRaces(Inquiry &inquiry);

} // namespace kernelc::prover
