// Looks for two threads whose accesses conflict and are not ordered.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// An access as one of the two threads makes it.
struct Side {
  const Access *access;
  SmallVector<Term, 3> address;
  SmallVector<Term, 2> counters;
};

/// A pair that was not shown to be safe.
struct Race {
  Distance distance;
  std::array<Side, 2> sides;
  Finding finding;
  /// Whether the kernel may order the two by fences and atomics, which the proof does not follow.
  bool mayBeFenced = false;
  /// That both threads get to their accesses.
  Term reach = nullptr;
  /// That they race, whatever the launch. A `finding` may be narrowed to one that was tried.
  Term conflict = nullptr;
  /// Whether the two publish one cell, which is a fault however they are ordered.
  bool isRepeat = false;
};

/// The races of one kernel, one for each cause.
struct Races {
  std::vector<Race> harmful;
  /// Pairs of stores that meet only with the same value, by their first store.
  llvm::MapVector<mlir::Operation *, Race> sameValue;
  /// If there is one, the kernel must be traced again.
  Guesses wrongGuesses;
};

/// Two runs of `simt.once` stores that may have the same cell.
std::optional<Race> findRepeatedPublish(Inquiry &inquiry);

/// Complete only if the budget lasts.
Races findRaces(Inquiry &inquiry, ArrayRef<const Fork *> exits);

} // namespace kernelc::prover
