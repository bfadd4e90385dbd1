// Every branch and loop around a collective must go the same way in all the threads that take part.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// A fork that was not shown to keep its threads together.
struct Divergence {
  const Fork *fork;
  Finding finding;
};

/// A lane that may run a collective whose mask leaves it out.
struct Stray {
  const Collective *collective;
  Finding finding;
};

struct Divergences {
  bool areHarmless() const { return harmful.empty() && strays.empty(); }

  /// At most one for each branch, loop and collective.
  std::vector<Divergence> harmful;
  std::vector<Stray> strays;
  /// Those at which the threads that leave are waited for no more.
  std::vector<Divergence> exits;
  /// The loops that some threads may leave early, though the trace took them to leave together.
  Guesses wrongGuesses;
};

/// Complete only if the budget lasts.
Divergences findDivergences(Inquiry &inquiry);

} // namespace kernelc::prover
