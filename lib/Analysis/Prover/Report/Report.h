// The prover's diagnostics.
#pragma once

#include "Core/Divergence.h"
#include "Core/Races.h"

namespace kernelc::prover {

void reportUnknownOp(simt::KernelOp kernel, mlir::Operation *unknown);
void reportSpentBudget(simt::KernelOp kernel);
/// For requirements that no launch meets together.
void reportContradiction(Inquiry &inquiry, ArrayRef<LaunchCondition> requirements);
void reportDivergence(Inquiry &inquiry, const Divergence &divergence);
void reportRaces(Inquiry &inquiry, const Races &races);
/// Fails after reporting an access that is certainly outside its array, or a pointer that may leave
/// its element.
mlir::LogicalResult reportFailingChecks(Inquiry &inquiry, const Proof &proof);

/// "thread 3" or "thread (3, 1)", for the first thread or the second.
std::string describeThread(Launch &launch, Valuation &witness, bool isSecond, bool withBlock);
/// The arguments, the launch's shape and the data that `formula` mentions.
std::string describeLaunch(const Launch &launch, Valuation &witness, Term formula);

} // namespace kernelc::prover
