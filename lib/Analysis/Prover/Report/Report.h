// The prover's diagnostics.
#pragma once

#include "Core/Divergence.h"
#include "Core/Races.h"

namespace kernelc::prover {

void reportUnknownOp(simt::KernelOp kernel, mlir::Operation *unknown);
void reportSpentBudget(simt::KernelOp kernel);
/// For requirements that no launch meets together.
void reportContradiction(Inquiry &inquiry, ArrayRef<LaunchCondition> requirements);
void reportDivergences(Inquiry &inquiry, const Divergences &divergences);
void reportRaces(Inquiry &inquiry, const Races &races);
/// Fails after reporting an access that is certainly outside its array, or a pointer that may leave
/// its element.
mlir::LogicalResult reportFailingChecks(Inquiry &inquiry, const Proof &proof);

/// Where checks are only assumed, fails after reporting one that the launch is sure to break, or a
/// store of what was shuffled from an absent lane.
mlir::LogicalResult reportFalseAssumptions(Inquiry &inquiry);
/// The error for a check or an operation that fails for `witness`. It ends in `when`.
mlir::InFlightDiagnostic reportOutside(mlir::Operation *op, ArrayRef<Term> report,
                                       Valuation &witness, llvm::StringRef when);
/// Why a witness that needs these values of parameters may be no run of the program.
std::string describeDoubt(ArrayRef<Term> params);

/// "thread 3" or "thread (3, 1)", for the first thread or the second.
std::string describeThread(Launch &launch, Valuation &witness, bool isSecond, bool withBlock);
/// The arguments, the launch's shape and the data that `formula` mentions.
std::string describeLaunch(const Launch &launch, Valuation &witness, Term formula);

} // namespace kernelc::prover
