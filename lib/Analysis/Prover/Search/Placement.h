// Proposes where each check is made.
#pragma once

#include "Core/Checks.h"

namespace kernelc::prover {

CheckPlan planChecks(Inquiry &inquiry);

/// The checks that seem to hold throughout their loop if they hold at its ends.
llvm::DenseSet<mlir::Operation *> findConvexChecks(Terms &terms, const Trace &trace);

} // namespace kernelc::prover
