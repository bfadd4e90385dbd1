// Every branch and loop around a collective must go the same way in all the threads that take part.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

struct Divergence {
  const Fork *fork;
  Finding finding;
};

/// At most one for each branch, loop and collective.
std::vector<Divergence> findDivergences(Inquiry &inquiry);

} // namespace kernelc::prover
