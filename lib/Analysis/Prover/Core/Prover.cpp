#include "kernelc/Analysis/Prover/Prover.h"

#include "Core/Attempt.h"
#include "Core/Checks.h"
#include "Report/Report.h"
#include "Search/Integers.h"
#include "Search/Placement.h"
#include "Witness/Replay.h"
#include "Witness/Witness.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

/// Witnesses get this much on top of the proof's budget.
static constexpr int64_t reportBudget = 3 * Budget::unitsPerSecond / 2;

/// Has the values traced that go into each buffer in which two stores meet. False if they all were.
/// Tracing them is dear and changes the whole trace, which is why it waits until now.
static bool compareStores(const Races &races) {
  bool changed = false;
  for (const Race &race : races.harmful) {
    auto first = dyn_cast<simt::StoreOp>(*race.sides[0].access->op);
    if (!first || !isa<simt::StoreOp>(race.sides[1].access->op) ||
        simt::hasMark<simt::ComparedMark>(first))
      continue;
    for (Operation *user : first.getBuffer().getUsers())
      if (isa<simt::StoreOp>(user))
        simt::setMark<simt::ComparedMark>(user);
    changed = true;
  }
  return changed;
}

/// The trace stands for a kernel's mbarriers and pipelines only if these checks hold. Where nothing
/// enforces them they must be proved. Gives the first that is not, or null.
static simt::CheckOp findUnprovedProtocol(Inquiry &inquiry) {
  for (const Obligation &obligation : inquiry.trace.obligations)
    if (auto check = dyn_cast<simt::CheckOp>(obligation.op);
        check && check.getFault() == simt::Fault::divergence &&
        !isValid(inquiry.terms, inquiry.solver,
                 getContext(inquiry.terms, obligation.path, obligation.condition),
                 obligation.condition))
      return check;
  return nullptr;
}

static std::vector<Assumption> listAssumptions(Attempt &attempt) {
  Inquiry &inquiry = attempt.inquiry;
  if (!inquiry.policy.enforcesChecks) {
    if (attempt.launch.hasWholeWarps)
      inquiry.assume({Assumption::Kind::WholeWarps, nullptr});
    for (Operation *collective : attempt.trace.unknownMasks)
      inquiry.assume({Assumption::Kind::NamedLanesTakePart, collective});
    if (Operation *shuffle = findPartialShuffle(inquiry))
      inquiry.assume({Assumption::Kind::AbsentLanesGoUnused, shuffle});
    for (Operation *step : attempt.trace.bindings.symmetric)
      inquiry.assume({Assumption::Kind::LanesRoundAlike, step});
  }
  return std::move(inquiry.assumptions);
}

/// For a kernel that is free of races and divergence. Nothing after reporting a check that fails.
static std::optional<Proof> finishProof(Attempt &attempt, const IntegerModel &integers) {
  Inquiry &inquiry = attempt.inquiry;
  Trace &trace = attempt.trace;
  Proof proof;
  if (inquiry.policy.enforcesChecks) {
    placeChecks(inquiry, planChecks(inquiry), proof);
    proof.convex = findConvexChecks(attempt.terms, trace);
    const Budget left = std::exchange(attempt.terms.budget, Budget(reportBudget));
    if (failed(reportFailingChecks(inquiry, proof)))
      return std::nullopt;
    attempt.terms.budget = left;
    proof.inRange.insert_range(llvm::make_first_range(trace.ranges));
    for (const auto &[op, fits] : trace.ranges)
      if (!fits || proof.placements.lookup(op) == Placement::Kernel)
        proof.inRange.erase(op);
  }
  proof.integers = integers;
  proof.requirements = std::move(attempt.assumed);
  proof.facts = inquiry.facts.getUsed();
  proof.bindings = std::move(trace.bindings);
  for (const Collective &collective : trace.collectives)
    if (simt::hasMark<simt::LanesMark>(collective.op) &&
        llvm::none_of(trace.forks,
                      [&](const Fork &fork) { return fork.op->isAncestor(collective.op); }))
      proof.bindings.together.insert(collective.op);
  for (const Access &access : trace.accesses)
    if (access.isSettled)
      proof.settled.insert(access.op);
  proof.laneCounts = std::move(trace.laneCounts);
  proof.groupLanes = attempt.launch.groupLanes;
  proof.definitions = std::move(trace.definitions);
  proof.terms = std::move(attempt.store);
  return proof;
}

Verdict prove(simt::KernelOp kernel, const Policy &policy) {
  if (Operation *unknown = findUnknownOp(kernel)) {
    reportUnknownOp(kernel, unknown);
    return {};
  }
  IntegerModel integers = proposeIntegerModel(kernel, policy);
  Guesses rejected;
  Budget budget(policy.budget);
  while (true) {
    const std::unique_ptr<Attempt> attempt =
        Attempt::create(kernel, policy, integers, rejected, budget);
    Inquiry &inquiry = attempt->inquiry;
    if (attempt->isContradictory) {
      reportContradiction(inquiry, attempt->requirements);
      return {std::nullopt, {}, /*hasLaunch=*/false};
    }
    if (simt::CheckOp check = policy.enforcesChecks ? nullptr : findUnprovedProtocol(inquiry)) {
      InFlightDiagnostic error = emitUserError(check.getLoc(), Tag::Unproved);
      setReason(error << "cannot prove that " << check.getWhat(),
                "an mbarrier or a pipeline may be used out of turn");
      return {};
    }
    // Barriers order nothing unless all threads pass the same ones.
    const Divergences divergences = findDivergences(inquiry);
    const auto exits = llvm::map_to_vector(divergences.exits, std::mem_fn(&Divergence::fork));
    const bool staysTogether = divergences.areHarmless() && divergences.wrongGuesses.empty();
    Races races = staysTogether ? findRaces(inquiry, exits) : Races();
    budget = attempt->terms.budget;
    const bool isClean = staysTogether && races.harmful.empty();
    if (!budget.isSpent()) {
      rejected.insert_range(divergences.wrongGuesses);
      rejected.insert_range(races.wrongGuesses);
      if (!divergences.wrongGuesses.empty() || !races.wrongGuesses.empty())
        continue;
      if (policy.excusesSameValue && compareStores(races))
        continue;
      if (isClean && !inquiry.excused.empty()) {
        ruleOut(integers, inquiry.excused.getArrayRef());
        continue;
      }
    }

    attempt->terms.budget = Budget(reportBudget);
    if (budget.isSpent()) {
      // The search was cut short, so only what it has shown counts.
      llvm::erase_if(races.harmful, [](const Race &race) { return !isCertain(race); });
      if (races.harmful.empty()) {
        reportSpentBudget(kernel);
        return {};
      }
    }
    reportDivergences(inquiry, divergences);
    reportRaces(inquiry, races);
    attempt->terms.budget = Budget(reportBudget);
    const bool isContradicted = !policy.enforcesChecks && failed(reportFalseAssumptions(inquiry));
    Verdict verdict{std::nullopt, listAssumptions(*attempt)};
    attempt->terms.budget = budget;
    if (isClean && !isContradicted)
      verdict.proof = finishProof(*attempt, integers);
    return verdict;
  }
}

DenseSet<Operation *> findImpliedChecks(simt::KernelOp kernel, const Policy &policy,
                                        const IntegerModel &integers, Budget &budget,
                                        ArrayRef<Operation *> candidates) {
  Guesses rejected;
  const std::unique_ptr<Attempt> attempt =
      Attempt::create(kernel, policy, integers, rejected, budget);
  Terms &terms = attempt->terms;
  DenseSet<Operation *> implied;
  if (!terms.budget.isSpent() && !attempt->isContradictory)
    implied.insert_range(candidates);
  constexpr size_t maxEarlierChecks = 128;
  for (const Obligation &obligation : attempt->trace.obligations)
    for (const Term conjunct : getConjuncts(obligation.condition))
      if (implied.contains(obligation.op) &&
          !isValid(terms, attempt->solver,
                   getContext(terms, obligation.path, conjunct, maxEarlierChecks), conjunct))
        implied.erase(obligation.op);
  budget = terms.budget;
  return implied;
}

} // namespace kernelc::prover
