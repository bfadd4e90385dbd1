// What the search for races hands to their explanation.
#pragma once

#include "Inquiry.h"

namespace kernelc::prover {

/// Where two threads stand to each other. Barriers order only the second kind, and warp barriers
/// the third too.
enum class Distance : uint8_t { OtherBlock, SameBlock, SameWarp };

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

  /// Whether a solution is sure to be a real run, as far as the two addresses go.
  bool isCertain() const;
};

void reportRace(Inquiry &inquiry, const Race &race);

} // namespace kernelc::prover
