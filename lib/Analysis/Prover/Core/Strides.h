// What the user may vouch for: that the strides of an array keep its rows apart.
//
// Invariant, which is assumed and listed: two indices `i * s + j * t + k` are equal only if they
// agree in `i`, in `j` and in `k`. A stride multiplies something that varies, may be large, and is
// tied neither to the launch's shape nor to a bound of the accesses. So in `row * n + column`, with
// `column < n` or a grid that depends on `n`, that is a size and nothing is assumed. Nor is
// anything assumed of two accesses if one may step back into the row before, as `row * s + column -
// 1` does.
#pragma once

#include "Core/Inquiry.h"
#include "Logic/Digits.h"

namespace kernelc::prover {

/// The multiples of each stride in `a` and in `b`, and then what is left of each. Only the whole
/// indices if they have no strides, or if each has one that the other lacks. `isOneAccess` says
/// that both are the same single access.
SmallVector<std::array<Term, 2>> splitByStrides(Inquiry &inquiry, KnownIndex a, KnownIndex b,
                                                bool isOneAccess);

} // namespace kernelc::prover
