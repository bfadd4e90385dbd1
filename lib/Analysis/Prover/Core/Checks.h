// Decides which checks may leave the kernel. The search proposes where each goes, and a proposal
// counts only once it is proved here.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// What is known at the end of `path`, without the earlier checks that `subject` has no part in.
Term getContext(Terms &terms, const Path &path, Term subject, size_t maxEarlierChecks = 24);

/// Whether `premises` imply `condition`. For what is expected to be true: it does not give up
/// early.
bool isValid(Terms &terms, Solver &solver, Term premises, Term condition);

/// Why one conjunct of an obligation needs no check in the kernel.
struct CheckProposal {
  /// Null if it follows from its context. Otherwise it follows from this, and this from the guards
  /// and the launch conditions alone. Unrolled code has many checks that share one.
  Term stronger = nullptr;
  SmallVector<LaunchCondition, 1> launchConditions;
};
using CheckPlan = llvm::DenseMap<std::pair<const Obligation *, Term>, CheckProposal>;

/// Fills in the placements and launch conditions. What `plan` lacks, or is wrong about, stays in
/// the kernel.
void placeChecks(Inquiry &inquiry, const CheckPlan &plan, Proof &proof);

} // namespace kernelc::prover
