// What the user may vouch for: that the strides of an array keep its rows apart.
//
// Invariant, which is assumed and listed: two indices `i * s + j * t + k` are equal only if they
// agree in `i`, in `j` and in `k`. A stride is what a launch fixes without tying it to the launch's
// shape or to a bound of the accesses. So in `row * n + column`, with `column < n` or a grid that
// depends on `n`, that is a size and nothing is assumed.
#pragma once

#include "Core/Inquiry.h"
#include "Logic/Digits.h"

namespace kernelc::prover {

/// The multiples of each stride in `a` and in `b`, and then what is left of each. Only that last
/// pair if they have no strides, or if each has one that the other lacks.
SmallVector<std::array<Term, 2>> splitByStrides(Inquiry &inquiry, KnownIndex a, KnownIndex b);

} // namespace kernelc::prover
