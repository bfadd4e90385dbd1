// Finds executions in which a kernel fails. This may say "it fails", and never "it cannot". A
// witness chooses the launch, the two threads and the data, but no address that the kernel
// computes.
#pragma once

#include "Core/Divergence.h"
#include "Core/Races.h"

namespace kernelc::prover {

/// Whether a solution of the race's formula is sure to be a real run.
bool isCertain(const Race &race);

std::optional<Valuation> findWitness(Inquiry &inquiry, const Race &race);
std::optional<Valuation> findWitness(Inquiry &inquiry, const Divergence &divergence);

} // namespace kernelc::prover
