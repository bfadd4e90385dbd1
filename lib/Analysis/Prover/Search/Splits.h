// Guesses how a flattened index was put together.
#pragma once

#include "Logic/Digits.h"

namespace kernelc::prover {

/// By the launch's factors first, and then by constants from small to large.
SmallVector<Split> proposeSplits(Terms &terms, Term a, Term b);

} // namespace kernelc::prover
