// A witness may choose the parameters of a function that nothing calls. But one that needs a value
// which the analysis of the host code lost, or a negative size, may be no run of the program.
#pragma once

#include "Core/Races.h"

namespace kernelc::prover {

/// The parameters on whose doubtful values the solutions of `failure` rest. `reach` says that the
/// threads get to the place, and a lost value in `subjects` counts whatever it is.
SmallVector<Term> findDoubtfulValues(Inquiry &inquiry, Term failure, Term reach,
                                     ArrayRef<Term> subjects);

/// The same for a race at `places` in shared memory. Where lost values decide only whether the code
/// runs, and neither the places nor the block's shape, it is a race whenever that does.
SmallVector<Term> findDoubtfulValuesInBlock(Inquiry &inquiry, Term failure, Term reach,
                                            ArrayRef<Term> places);

/// For two stores into an array that the kernel never reads: an element of a lost array of indices,
/// if they meet only where two of its elements agree. The program may well keep those distinct.
/// Otherwise null.
Term findRepeatedIndex(Inquiry &inquiry, const Race &race);

} // namespace kernelc::prover
