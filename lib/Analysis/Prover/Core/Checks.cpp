#include "Core/Checks.h"

using namespace mlir;

namespace kernelc::prover {

Term getContext(Terms &terms, const Path &path, Term subject, size_t maxEarlierChecks) {
  SmallVector<Term> premises = getPremises(path, subject);
  DenseSet<const Symbol *> symbols{nullptr};
  auto collect = [&](Term term) { symbols.insert(term->symbol); };
  forEachSubterm(premises, collect);
  forEachSubterm(subject, collect);
  for (const Term earlier : getConditions(path.checks, maxEarlierChecks)) {
    for (const Term conjunct : getConjuncts(earlier)) {
      bool isRelated = true;
      forEachSubterm(conjunct, [&](Term term) { isRelated &= symbols.contains(term->symbol); });
      if (isRelated)
        premises.push_back(conjunct);
    }
  }
  return terms.all(premises);
}

bool isValid(Terms &terms, Solver &solver, Term premises, Term condition) {
  const Term failure = terms.all({premises, terms.negate(condition)});
  return solver.isImpossible(failure) || solver.decide(failure) == Answer::Impossible;
}

static bool verify(Inquiry &inquiry, const Obligation &obligation, Term conjunct,
                   const CheckProposal &proposal) {
  Terms &terms = inquiry.terms;
  if (!proposal.stronger)
    return isValid(terms, inquiry.solver,
                   inquiry.nameComputedData(getContext(terms, obligation.path, conjunct)),
                   inquiry.nameComputedData(conjunct));
  SmallVector<Term> premises = getConditions(obligation.path.guards);
  for (const LaunchCondition &condition : proposal.launchConditions) {
    if (!isComputableAtLaunch(condition.holds) ||
        !llvm::all_of(condition.report, isComputableAtLaunch))
      return false;
    premises.push_back(condition.holds);
  }
  if (!isValid(terms, inquiry.solver, terms.all(premises), proposal.stronger))
    return false;
  const Terms::Scope scope(terms);
  terms.assume(proposal.stronger);
  return conjunct == proposal.stronger || terms.decide(conjunct) == true;
}

void placeChecks(Inquiry &inquiry, const CheckPlan &plan, Proof &proof) {
  std::vector<std::pair<Operation *, const CheckProposal *>> verified;
  for (const Obligation &obligation : inquiry.trace.obligations) {
    Placement &placement = proof.placements[obligation.op];
    for (const Term conjunct : getConjuncts(obligation.condition)) {
      const auto proposed = plan.find({&obligation, conjunct});
      if (placement == Placement::Kernel || proposed == plan.end() ||
          !verify(inquiry, obligation, conjunct, proposed->second)) {
        placement = Placement::Kernel;
      } else if (proposed->second.stronger && !proposed->second.launchConditions.empty()) {
        placement = Placement::Launch;
        verified.emplace_back(obligation.op, &proposed->second);
      }
    }
  }
  DenseSet<Term> seen;
  for (const auto &[op, proposal] : verified)
    for (const LaunchCondition &condition : proposal->launchConditions)
      if (proof.placements[op] == Placement::Launch && seen.insert(condition.holds).second)
        proof.launchConditions.push_back(condition);
}

} // namespace kernelc::prover
