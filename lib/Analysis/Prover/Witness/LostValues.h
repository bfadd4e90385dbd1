// A witness may choose the parameters of a function that nothing calls. But one that needs a value
// which the analysis of the host code lost, or a negative size, may be no run of the program.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// The parameters on whose doubtful values the solutions of `failure` rest. `reach` says that the
/// threads get to the place, and a lost value in `subjects` counts whatever it is.
SmallVector<Term> findDoubtfulValues(Inquiry &inquiry, Term failure, Term reach,
                                     ArrayRef<Term> subjects);

} // namespace kernelc::prover
