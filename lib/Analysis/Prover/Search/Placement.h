// Proposes where each check is made.
#pragma once

#include "Core/Checks.h"

namespace kernelc::prover {

CheckPlan planChecks(Inquiry &inquiry);

/// The checks that seem to hold throughout their loop if they hold at its ends.
llvm::DenseSet<mlir::Operation *> findConvexChecks(Terms &terms, const Trace &trace);

/// Whether `op` keeps a pointer to an element from reaching the next one, where that element is
/// just the value accessed. Such a check is expected to be proved, and is never left to the launch.
bool guardsScalarElement(mlir::Operation *op);

} // namespace kernelc::prover
