#include "Core/Attempt.h"

#include "Core/Checks.h"

using namespace mlir;

namespace kernelc::prover {

Attempt::Attempt(simt::KernelOp kernel, const Policy &policy, const IntegerModel &integers,
                 Budget budget)
    : store(std::make_unique<Terms>(budget)), terms(*store), launch(terms, kernel, policy),
      solver(terms, policy.firstProcedure),
      inquiry(kernel, terms, launch, integers, solver, trace) {}

bool Attempt::proveGuesses(const Trace &traced, Guesses &rejected) {
  Guesses failed;
  for (const InductionStep &step : traced.inductionSteps)
    if (!failed.contains(step.guess) &&
        !isValid(terms, solver, getContext(terms, step.path, step.condition), step.condition))
      failed.insert(step.guess);
  rejected.insert_range(failed);
  return failed.empty();
}

/// A contract says one thing in many ways. Each condition is restated in the light of simpler ones,
/// and equal inputs get one name, so that their products are seen to be the same.
void Attempt::assumeRequirements() {
  for (const LaunchCondition &requirement : requirements) {
    // The host and a GPU may round a float differently, so a requirement on one gives no fact.
    const Term condition = launch.policy.enforcesChecks
                               ? terms.all(llvm::filter_to_vector(getConjuncts(requirement.holds),
                                                                  isComputableAtLaunch))
                               : requirement.holds;
    if (!condition->isTrue())
      assumed.push_back({requirement.op, condition, {}});
  }
  const Term whole = terms.all(
      llvm::map_to_vector(assumed, [](const LaunchCondition &each) { return each.holds; }));
  SmallVector<Term> sorted(getConjuncts(whole));
  llvm::sort(sorted,
             [](Term a, Term b) { return std::tie(a->depth, a->id) < std::tie(b->depth, b->id); });
  for (Term condition : sorted) {
    condition = terms.substitute(condition, launch.synonyms);
    solver.addBackground(condition);
    terms.assume(condition);
    const Term gap = condition->kind == Kind::IsZero ? condition->operands[0] : nullptr;
    // A constant makes the products with it linear.
    if (const Term input = gap ? terms.sub(gap, terms.number(gap->constant)) : nullptr;
        input && input->is(Symbol::Role::Param))
      launch.synonyms.try_emplace(input, terms.number(-gap->constant));
    if (!gap || gap->kind != Kind::Sum || gap->operands.size() != 2 ||
        !llvm::all_of(gap->operands, std::mem_fn(&Node::isInput)) ||
        gap != terms.sub(gap->operands[0], gap->operands[1]))
      continue;
    const Term kept = gap->operands[0], dropped = gap->operands[1];
    terms.assume(kept, terms.getRange(dropped));
    for (auto &[input, synonym] : launch.synonyms)
      synonym = synonym == dropped ? kept : synonym;
    launch.synonyms[dropped] = kept;
  }
}

bool Attempt::run(Guesses &rejected) {
  const Term limits = terms.all(launch.limits);
  const Term othersLimits = launch.inOtherThread(limits, [](Term) { return false; });
  solver.addBackground(limits);
  solver.addBackground(othersLimits);
  const Trace contract =
      traceRequirements(inquiry.kernel, terms, launch, inquiry.integers, rejected);
  if (!proveGuesses(contract, rejected))
    return false;
  requirements = contract.requirements;
  const Term required = terms.all(
      llvm::map_to_vector(requirements, [](const LaunchCondition &each) { return each.holds; }));
  isContradictory = Valuation().evaluate(required, [](Term) { return Number(1024); }) == 0 &&
                    solver.isImpossible(required);
  if (isContradictory)
    return true;

  terms.assume(limits);
  assumeRequirements();
  // A required size bounds the ids.
  terms.assume(terms.all({limits, othersLimits}));
  trace = traceKernel(inquiry.kernel, terms, launch, inquiry.integers, rejected);
  return proveGuesses(trace, rejected);
}

std::unique_ptr<Attempt> Attempt::create(simt::KernelOp kernel, const Policy &policy,
                                         const IntegerModel &integers, Guesses &rejected,
                                         Budget budget) {
  while (true) {
    auto attempt = std::make_unique<Attempt>(kernel, policy, integers, budget);
    if (attempt->run(rejected) || attempt->terms.budget.isSpent())
      return attempt;
    budget = attempt->terms.budget;
  }
}

} // namespace kernelc::prover
