// What the axioms about atomics share.
#pragma once

#include "Trace/Trace.h"

namespace kernelc::prover {

/// That `a` and `b` come of two runs of atomics on one cell, with no plain store between them. Null
/// if they cannot be shown to.
Term areRivals(Terms &terms, const Trace &trace, Term a, Term b);

/// The writes that may change the cell of `drawn` between two such runs. Nothing if one is
/// `unsafe`, or has another type.
std::optional<SmallVector<const Access *>> findRivalWrites(const Trace &trace, const Access &drawn);

} // namespace kernelc::prover
