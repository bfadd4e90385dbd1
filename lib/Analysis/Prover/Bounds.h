// Decides where each check is made.
#pragma once

#include "Solver.h"
#include "Trace.h"

#include "kernelc/Analysis/Prover/Prover.h"

namespace kernelc::prover {

/// Fills in the placements and launch conditions. Fails after reporting an access that is certainly
/// outside its array, or a pointer that may leave its element.
mlir::LogicalResult placeChecks(const Launch &launch, Solver &solver, const Trace &trace,
                                Proof &proof);

} // namespace kernelc::prover
