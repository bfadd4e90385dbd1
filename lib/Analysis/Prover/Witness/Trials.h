// Cheap ways to a witness. Each gives a formula whose solutions are solutions of `formula`, or
// null.
#pragma once

#include "Logic/Solver.h"

namespace kernelc::prover {

/// A CUDA kernel often has no contract, and then races for most sizes. With those fixed, the
/// products are gone, and the solver is quick.
Term findPlainLaunch(Terms &terms, Solver &solver, Term formula);

/// Guesses the threads too, which sees through a hash that no solver could undo.
Term findByTrial(Terms &terms, Solver &solver, Term formula);

} // namespace kernelc::prover
