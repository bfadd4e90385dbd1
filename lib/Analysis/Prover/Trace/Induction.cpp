// Takes the search's guesses about a loop, and records what must be proved for each to count. The
// trace may use a guess at once, since the attempt is thrown away if any of its steps fails.

#include "Trace/Loop.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

Guess Loop::nameGuess(size_t number, bool isForm) const {
  return {carried[number].argument.getAsOpaquePointer(), isForm ? GuessedForm : GuessedBound};
}

void Loop::requireStep(Guess guess, const Path &path, Term condition) {
  if (!condition->isTrue() && !tracer.isProbing)
    tracer.trace.inductionSteps.push_back({guess, path, condition});
}

Loop::Hypothesis Loop::makeHypothesis(size_t number, Level level) {
  if (forms[number])
    return {forms[number], /*isForm=*/true};
  const bool seesData = llvm::any_of(recurrences, [](const Recurrence &each) {
    return (each.first && each.first->has(HasData)) || (each.next && each.next->has(HasData));
  });
  const Term value = tracer.makeUnknown(seesData ? Role::Derived : Role::Opaque, "carried",
                                        recurrences[number].current->range, level, counter);
  if (tracer.rejected.contains(nameGuess(number, false)))
    return {value};
  return {value, /*isForm=*/false, boundRecurrence(terms, recurrences[number], value, counter)};
}

/// The hypotheses must hold of `values` in `iteration`: 0 for the base, and the next for the step.
/// A value that is poison is never used, and so may be anything.
void Loop::requireCarried(ArrayRef<Hypothesis> hypotheses, ArrayRef<Term> values, Term iteration) {
  auto withoutHints = [&](Term term) {
    return terms.replaceWrappings(term, [](Operation *, Term, Term actual) { return actual; });
  };
  for (const auto [number, hypothesis, value] : llvm::enumerate(hypotheses, values)) {
    if (!value || (!hypothesis.isForm && !hypothesis.bound))
      continue;
    Term holds = nullptr;
    if (hypothesis.isForm) {
      const Term form = terms.substitute(hypothesis.value, {{counter, iteration}});
      holds = form == value ? terms.truth(true) : terms.eq(withoutHints(form), withoutHints(value));
    } else {
      holds = terms.substitute(hypothesis.bound, {{hypothesis.value, value}, {counter, iteration}});
    }
    // In the step, the form is a value that the machine holds.
    if (const std::optional<Interval> &range = recurrences[number].range;
        range && !iteration->isConstant() && hypothesis.isForm)
      holds = terms.implies(terms.stateRange(hypothesis.value, *range), holds);
    requireStep(nameGuess(number, hypothesis.isForm), tracer.state.path, holds);
  }
}

/// A condition that holds once `test` has held in every iteration so far: up to the last one if
/// `isBeforeTest`, and else up to this one. `atTest` has the former among its guards.
Term Loop::guessPassed(Term test, const Path &atTest, bool isBeforeTest, bool &isExact) {
  const Guess guess{op, GuessedGuard};
  const Term last = isBeforeTest ? terms.add(counter, -1) : counter;
  // What a loop that polls saw in its earlier iterations is dear, and proves nothing.
  const bool polls = tracer.policy.enforcesChecks &&
                     op->walk([](Operation *inner) {
                         return WalkResult(failure(isa<simt::AtomicLoadOp>(inner)));
                       }).wasInterrupted() &&
                     test->has(HasData | HasOpaque);
  if (polls || tracer.rejected.contains(guess)) {
    isExact = false;
    return isBeforeTest ? terms.substitute(test, {{counter, last}}) : test;
  }
  const Term passed = holdsThroughout(terms, test, counter, last, isExact);
  const Term afterTest =
      isBeforeTest ? terms.substitute(passed, {{counter, terms.add(counter, 1)}}) : passed;
  requireStep(guess, atTest, terms.implies(test, afterTest));
  return passed;
}

/// The first iteration in which `test` fails, or null.
Term Loop::guessTripCount(Term test) {
  const Guess guess{op, GuessedTripCount};
  const Term trips =
      tracer.rejected.contains(guess) ? nullptr : findTripCount(terms, test, counter);
  if (!trips || occursIn(counter, trips))
    return nullptr;
  requireStep(guess, tracer.state.path,
              terms.all({terms.le(terms.number(0), trips),
                         terms.negate(terms.substitute(test, {{counter, trips}})),
                         terms.implies(terms.lt(counter, trips), test)}));
  return trips;
}

} // namespace kernelc::prover
