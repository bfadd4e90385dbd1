// An assumption that the file's own launch contradicts is a finding, and no licence.

#include "Report/Report.h"

#include "Search/Extremes.h"
#include "Witness/Replay.h"

#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

static bool mentions(Term term, Role role) {
  bool found = false;
  forEachSubterm(term, [&](Term inner) { found |= inner->is(role); });
  return found;
}

/// Whether some thread breaks `conjunct` in every launch. For what a kernel says of one block, a
/// guard such as `i < n` does not count, since only a small `n` would save it.
static bool failsInEveryLaunch(Inquiry &inquiry, const Obligation &obligation, Term conjunct) {
  Terms &terms = inquiry.terms;
  const bool concernsBlock =
      isa<simt::CheckOp>(obligation.op) && !mentions(conjunct, Role::BlockId);
  SmallVector<Term> guards;
  for (const Step *step = obligation.path.guards; step; step = step->previous) {
    if (!step->isExact)
      return false;
    for (const Term guard : getConjuncts(step->condition)) {
      const bool isRangeGuard =
          mentions(guard, Role::BlockId) && !(guard->has(HasCounter) && conjunct->has(HasCounter));
      if (!concernsBlock || !isRangeGuard)
        guards.push_back(guard);
    }
  }
  const Budget::Share share(terms.budget, Budget::unitsPerSecond / 20);
  const auto failures = findFailures(terms, inquiry.launch, guards, conjunct, {});
  if (!failures || failures->empty())
    return false;
  const Term fails = terms.any(llvm::map_to_vector(*failures, std::mem_fn(&Failure::when)));
  // Most pass in the least launch, which spares the solver.
  Valuation least;
  if (least.evaluate(terms.all({inquiry.solver.getBackground(), terms.negate(fails)})) != 0)
    return false;
  return inquiry.solver.isImpossible(terms.negate(fails));
}

static LogicalResult reportBrokenCheck(Inquiry &inquiry, const Obligation &obligation) {
  Terms &terms = inquiry.terms;
  auto check = dyn_cast<simt::CheckOp>(obligation.op);
  // A failed assertion ends the kernel, and a shift that goes too far is taken as it comes.
  if ((check && check.getFault() == simt::Fault::trap) || isa<LLVM::FreezeOp>(obligation.op))
    return success();
  for (const Term conjunct : getConjuncts(obligation.condition)) {
    if (!failsInEveryLaunch(inquiry, obligation, conjunct))
      continue;
    const Term broken =
        terms.all({terms.all(getPremises(obligation.path, conjunct)), terms.negate(conjunct)});
    std::optional<Valuation> witness =
        broken->has(HasOpaque) ? std::nullopt : inquiry.solver.findWitness(broken);
    if (!witness)
      continue;
    const std::string who = describeThread(inquiry.launch, *witness, false, true);
    InFlightDiagnostic error =
        check && check.getFault() == simt::Fault::claim
            ? std::move(emitUserError(check.getLoc(), Tag::Contract)
                        << "this assumption is false in " << who)
            : reportOutside(obligation.op, obligation.report, *witness, " in " + who);
    error.attachNote(UnknownLoc::get(inquiry.kernel.getContext()))
        << "in '" << inquiry.kernel.getSourceName() << "', given "
        << describeLaunch(inquiry.launch, *witness, broken);
    return failure();
  }
  return success();
}

static LogicalResult reportUndefinedStore(Inquiry &inquiry) {
  Terms &terms = inquiry.terms;
  const Operation *partial = findPartialShuffle(inquiry);
  if (!partial)
    return success();
  const auto reached = llvm::find_if(inquiry.trace.collectives,
                                     [&](const Collective &each) { return each.op == partial; });
  const Term reach = terms.all(llvm::filter_to_vector(
      getConditions(reached->path.guards), [](Term guard) { return !guard->has(HasUnknown); }));
  std::optional<Valuation> launch = inquiry.solver.findWitness(reach);
  const std::optional<UndefinedStore> found =
      launch ? findUndefinedStore(inquiry, *launch) : std::nullopt;
  if (!found)
    return success();
  InFlightDiagnostic error = emitUserError(found->shuffle->getLoc(), Tag::Divergence);
  error << "lane " << found->reader << " shuffles from lane " << found->source
        << ", which does not take part, and so gets an undefined value";
  error.attachNote(found->store->getLoc()) << "what comes of it is stored here, given "
                                           << describeLaunch(inquiry.launch, *launch, reach);
  return failure();
}

LogicalResult reportFalseAssumptions(Inquiry &inquiry) {
  {
    const Budget::Share share(inquiry.terms.budget, Budget::unitsPerSecond / 2);
    if (failed(reportUndefinedStore(inquiry)))
      return failure();
  }
  // The checks are few beside the operations that might overflow, and the likelier to fail.
  DenseSet<std::pair<const Step *, Term>> seen;
  for (const bool wantsChecks : {true, false})
    for (const Obligation &obligation : inquiry.trace.obligations)
      if (isa<simt::CheckOp>(obligation.op) == wantsChecks && !inquiry.terms.budget.isSpent() &&
          seen.insert({obligation.path.guards, obligation.condition}).second &&
          failed(reportBrokenCheck(inquiry, obligation)))
        return failure();
  return success();
}

} // namespace kernelc::prover
