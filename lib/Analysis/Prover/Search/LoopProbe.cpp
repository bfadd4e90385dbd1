// Guesses how best to trace a loop, from a probe of its body.

#include "Trace/Loop.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

bool Loop::wantsUnrolling() const {
  if (tracer.tooLongToUnroll.contains(op))
    return false;
  if (scf::ForOp loop = counted)
    if (const std::optional<APInt> trips = loop.getStaticTripCount();
        trips && trips->uge(maxUnrolledIterations))
      return false;
  for (auto [form, recurrence] : llvm::zip(forms, recurrences))
    if (!form && recurrence.range && recurrence.first && recurrence.next)
      return true;
  return op
      ->walk([&](Operation *inner) {
        const bool shifts = isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(inner) &&
                            tracer.relevant.contains(inner) &&
                            op->isAncestor(inner->getOperand(1).getParentBlock()->getParentOp());
        return shifts ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// A probe's values may be anything, so in it all that is unsigned seems to wrap.
static Term withoutWraps(Terms &terms, Term term) {
  return terms.rewrite(term, [&](Term inner) -> Term {
    if (const Term gap = inner->kind == Kind::Choice
                             ? terms.sub(inner->operands[1], inner->operands[2])
                             : nullptr;
        gap && gap->isConstant() && abs(gap->constant) >= powerOfTwo(32))
      return withoutWraps(terms, inner->operands[gap->constant < 0 ? 1 : 2]);
    const bool wraps = inner->kind == Kind::Wrapping ||
                       (inner->kind == Kind::Mod && inner->operands[1]->isConstant() &&
                        inner->operands[1]->constant >= powerOfTwo(32));
    return wraps ? withoutWraps(terms, inner->operands[0]) : nullptr;
  });
}

/// Inside another loop's probe only the results count, and a second pass at each level of a nest
/// would double the work.
void Loop::estimateResults() {
  if (!probedTest)
    return;
  Substitution values;
  for (auto [form, recurrence] : llvm::zip(forms, recurrences))
    values[recurrence.current] =
        form ? form
             : tracer.makeUnknown(recurrence.next && recurrence.next->has(HasData) ? Role::Derived
                                                                                   : Role::Opaque,
                                  "carried", recurrence.current->range, Level::Launch,
                                  {counter, recurrence.first ? recurrence.first : counter});
  const Term test = withoutWraps(terms, terms.substitute(probedTest, values));
  Term trips = nullptr;
  for (const Term conjunct : getConjuncts(test)) {
    // What comes to hold as the loop runs does not end it.
    if (findTripCount(terms, terms.negate(conjunct), counter))
      continue;
    const Term own = findTripCount(terms, conjunct, counter);
    trips = trips && own ? terms.min(trips, own) : own;
    if (!own)
      break;
  }
  if (!trips)
    trips = tracer.makeUnknown(Role::Auxiliary, "trips", counter->range, probedTest->level);
  defineResults(llvm::map_to_vector(probedResults, [&](Term result) {
    return result ? terms.substitute(terms.substitute(result, values), {{counter, trips}})
                  : nullptr;
  }));
}

bool Loop::runsOutOfBits() const {
  bool mayEnd = false;
  if (probedTest && !probedTest->has(HasData)) {
    forEachSubterm(probedTest, [&](Term inner) { mayEnd |= inner->kind == Kind::Power; });
    for (const Recurrence &recurrence : recurrences)
      mayEnd |= isGeometric(recurrence) && occursIn(recurrence.current, probedTest);
  }
  return mayEnd;
}

} // namespace kernelc::prover
