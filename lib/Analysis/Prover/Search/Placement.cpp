#include "Search/Placement.h"

#include "Search/ClosedForms.h"
#include "Search/Extremes.h"

using namespace mlir;

namespace kernelc::prover {

/// Whether `condition` compares with an extent of which nothing is known, so that no proof exists.
static bool hasFreeExtent(Inquiry &inquiry, const Obligation &obligation, Term condition) {
  SmallVector<Term> known = getConditions(obligation.path.guards);
  known.push_back(inquiry.solver.getBackground());
  return !obligation.report.empty() && obligation.report[1]->is(Symbol::Role::Extent) &&
         occursIn(obligation.report[1], condition) &&
         !occursIn(obligation.report[1], obligation.report[0]) &&
         !occursIn(obligation.report[1], inquiry.terms.all(known));
}

/// Whether `sum` adds a whole word from memory that `context` does not mention.
static bool hasFreeDatum(Term sum, Term context) {
  if (sum->kind == Kind::Wrapping)
    return hasFreeDatum(sum->operands[0], context);
  if (sum->kind == Kind::Sum || sum->kind == Kind::AtMostZero)
    return llvm::any_of(sum->operands, [&](Term part) { return hasFreeDatum(part, context); });
  return (sum->is(Symbol::Role::Data) || sum->is(Symbol::Role::Derived)) &&
         sum->range.high - sum->range.low >= powerOfTwo(31) && !occursIn(sum, context);
}

static bool mayMoveToLaunch(const Obligation &obligation) {
  // A failed assertion is the user's own business, and stays where it was written.
  if (auto check = dyn_cast<simt::CheckOp>(obligation.op))
    if (check.getFault() == simt::Fault::trap)
      return false;
  for (const Step *guard = obligation.path.guards; guard; guard = guard->previous)
    if (!guard->isExact)
      return false;
  return true;
}

static std::optional<CheckProposal> propose(Inquiry &inquiry, const Obligation &obligation,
                                            Term condition) {
  Terms &terms = inquiry.terms;
  auto isProved = [&] {
    const Term context = getContext(terms, obligation.path, condition);
    // A large extent may still hold every value, which is cheap to see of a plain index.
    const bool isHopeless = hasFreeDatum(condition, context) && condition->depth > 3;
    return !isHopeless && inquiry.solver.isImpossible(
                              terms.all({inquiry.nameComputedData(context),
                                         terms.negate(inquiry.nameComputedData(condition))}));
  };
  std::optional<std::vector<Failure>> failures;
  if (mayMoveToLaunch(obligation) && inquiry.nameComputedData(condition) == condition) {
    const Budget::Share share(terms.budget, Budget::unitsPerSecond / 4);
    failures = findFailures(terms, inquiry.launch, getConditions(obligation.path.guards), condition,
                            obligation.report);
  }
  if (!failures)
    return isProved() ? std::optional(CheckProposal()) : std::nullopt;

  // A launch condition that cannot fail costs next to nothing, so no long search is worth it.
  const bool isWorthProof = isa<simt::CheckOp>(obligation.op)
                                ? !hasFreeExtent(inquiry, obligation, condition)
                                : !condition->has(HasProduct) && obligation.path.guards;
  if (!failures->empty() && isWorthProof && isProved())
    return CheckProposal();
  CheckProposal proposal{condition, {}};
  for (const Failure &failure : *failures)
    proposal.launchConditions.push_back(
        {obligation.op, terms.negate(failure.when), failure.report});
  return proposal;
}

/// Of `i < n` and `i + 1 < n` under the same guards, the second is enough.
static void shareProposals(Terms &terms, ArrayRef<std::pair<const Obligation *, Term>> keys,
                           CheckPlan &plan) {
  auto getShape = [&](std::pair<const Obligation *, Term> key) {
    const auto [obligation, condition] = key;
    const Term left = condition->kind == Kind::AtMostZero
                          ? terms.filter(condition->operands[0], [](Term) { return true; })
                          : condition;
    return std::tuple(obligation->path.guards, left, unsigned{plan[key].launchConditions.empty()});
  };
  DenseMap<std::tuple<const Step *, Term, unsigned>, CheckProposal> strictest;
  for (const auto &key : keys) {
    CheckProposal &known = strictest[getShape(key)];
    if (!known.stronger ||
        (key.second->kind == Kind::AtMostZero &&
         key.second->operands[0]->constant > known.stronger->operands[0]->constant))
      known = plan[key];
  }
  for (const auto &key : keys)
    plan[key] = strictest[getShape(key)];
}

CheckPlan planChecks(Inquiry &inquiry) {
  // The rest is for verifying the plan.
  const Budget::Share share(inquiry.terms.budget, inquiry.terms.budget.getAvailable() / 2);
  CheckPlan plan;
  DenseSet<Operation *> staying;
  std::vector<std::pair<const Obligation *, Term>> byGuards;
  for (const Obligation &obligation : inquiry.trace.obligations) {
    for (const Term conjunct : getConjuncts(obligation.condition)) {
      std::optional<CheckProposal> proposal;
      if (!staying.contains(obligation.op) && !inquiry.terms.budget.isSpent())
        proposal = propose(inquiry, obligation, conjunct);
      if (!proposal) {
        staying.insert(obligation.op);
        continue;
      }
      if (proposal->stronger)
        byGuards.emplace_back(&obligation, conjunct);
      plan[{&obligation, conjunct}] = std::move(*proposal);
    }
  }
  auto stays = [&](std::pair<const Obligation *, Term> key) {
    return staying.contains(key.first->op);
  };
  for (const auto &key : llvm::make_filter_range(byGuards, stays))
    plan.erase(key);
  llvm::erase_if(byGuards, stays);
  shareProposals(inquiry.terms, byGuards, plan);
  return plan;
}

DenseSet<Operation *> findConvexChecks(Terms &terms, const Trace &trace) {
  DenseSet<Operation *> convex;
  for (const Obligation &obligation : trace.obligations)
    convex.insert(obligation.op);
  for (const Obligation &obligation : trace.obligations)
    if (!obligation.counter || terms.budget.isSpent() ||
        !isConvex(terms, obligation.condition, obligation.counter))
      convex.erase(obligation.op);
  return convex;
}

} // namespace kernelc::prover
