#include "Order/Lingering.h"

#include "Order/Fences.h"
#include "Order/Rings.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

/// Any iteration of some loops.
struct AnyIteration {
  AnyIteration(Terms &terms, ArrayRef<Term> counters) {
    for (const Term counter : counters)
      values.push_back(renaming[counter] = terms.variable(
                           {Symbol::Role::Auxiliary, "iteration", counter->range, Level::Thread}));
  }

  SmallVector<Term, 2> values;
  Substitution renaming;
};

} // namespace

/// That `copy` may still be under way when its thread has made the progress `now`.
static Term mayBeUnderWay(Terms &terms, const Access &copy, Move moveCopy, const Progress &now,
                          Move moveNow) {
  if (const mlir::IntegerAttr ring = simt::getMark<simt::RingMark>(copy.op))
    return terms.negate(isComplete(terms, moveCopy(copy.progress.rings.at(ring.getInt()).committed),
                                   now.rings.at(ring.getInt()), moveNow));
  return terms.le(moveNow(now.completed), moveCopy(copy.progress.committed));
}

bool isDeferred(const Access &access) { return simt::hasMark<simt::DeferredMark>(access.op); }

Phases findPhasesOfCopy(Inquiry &inquiry, const Access &copy, Reach reach) {
  Terms &terms = inquiry.terms;
  Phases phases;
  for (const Collective &barrier : inquiry.trace.collectives) {
    if (!orders(barrier.op, reach) || terms.budget.isSpent())
      continue;
    const AnyIteration passed(terms, barrier.counters);
    auto atBarrier = [&](Term term) { return terms.substitute(term, passed.renaming); };
    auto asItIs = [](Term term) { return term; };
    const Term isUnderWay = terms.all(
        {isEarlier(terms, Moment::of(copy, asItIs), Moment::of(barrier, atBarrier)),
         mayBeUnderWay(terms, copy, asItIs, barrier.progress, atBarrier),
         atBarrier(terms.all(getPremises(
             barrier.path, mayBeUnderWay(terms, copy, asItIs, barrier.progress, asItIs))))});
    const Term started = terms.all(getPremises(copy.path, isUnderWay));
    if (!inquiry.solver.isImpossible(terms.all({started, isUnderWay})))
      phases.push_back({barrier.barrier, passed.values, isUnderWay});
  }
  return phases;
}

/// That `phase` is still the thread's when it exits.
static Term isFinal(Inquiry &inquiry, const Phase &phase, Reach reach) {
  Terms &terms = inquiry.terms;
  SmallVector<Term> cases;
  for (const Phase &last : inquiry.trace.finalPhases[reach])
    if (last.barrier == phase.barrier)
      cases.push_back(terms.all({last.condition, terms.eq(last.iteration, phase.iteration)}));
  const Term isLast = terms.any(cases);
  return terms.all(
      {phase.condition, isLast, terms.all(getPremises(inquiry.trace.finalPath, isLast))});
}

Phases findPhasesAfterExit(Inquiry &inquiry, const Access &access, Reach reach,
                           ArrayRef<const Fork *> exits) {
  Terms &terms = inquiry.terms;
  const std::vector<Collective> &collectives = inquiry.trace.collectives;
  const Term leaves = terms.any(llvm::map_to_vector(exits, [&](const Fork *exit) {
    const Term parts = terms.all(
        {terms.all(getPremises(exit->path, exit->condition)), terms.negate(exit->condition)});
    return terms.substitute(parts, AnyIteration(terms, exit->counters).renaming);
  }));
  const Term reaches = terms.all(getConditions(access.path.guards));
  Phases phases;
  for (const Phase &phase : access.phases[reach]) {
    // A copy that is never waited for outlasts the thread's further barriers too.
    const Term stays =
        terms.all({leaves, isDeferred(access) ? phase.condition : isFinal(inquiry, phase, reach)});
    if (inquiry.solver.isImpossible(terms.all({reaches, stays})))
      continue;
    Moment last{0, {}, phase.iteration};
    for (const Collective &barrier : collectives)
      if (phase.barrier != 0 && barrier.barrier == phase.barrier)
        last = {barrier.position, barrier.counters, phase.iteration};
    for (const Collective &barrier : collectives) {
      if (!orders(barrier.op, reach) || terms.budget.isSpent())
        continue;
      const AnyIteration passed(terms, barrier.counters);
      const Term isMissed = terms.all(
          {stays, isEarlier(terms, last, {barrier.position, barrier.counters, passed.values})});
      if (!isMissed->isFalse())
        phases.push_back({barrier.barrier, passed.values, isMissed});
    }
  }
  return phases;
}

namespace {

class ProgramOrder final : public OrderRule {
public:
  explicit ProgramOrder(Terms &terms) : terms(terms) {}

  Term orders(Distance distance, Occurrence first, Occurrence second) const override {
    if (distance != Distance::SameThread)
      return terms.truth(false);
    return terms.negate(terms.any({overtakes(first, second), overtakes(second, first)}));
  }
  bool treatsAlike(const Access &a, const Access &b) const override { return &a == &b; }
  bool keepsProgramOrder() const override { return true; }

private:
  /// That `other` comes after the start of `copy`, and before the wait for it.
  Term overtakes(Occurrence other, Occurrence copy) const {
    if (!isDeferred(*copy.access))
      return terms.truth(false);
    return terms.all(
        {isEarlier(terms, Moment::of(*copy.access, copy.move),
                   Moment::of(*other.access, other.move)),
         mayBeUnderWay(terms, *copy.access, copy.move, other.access->progress, other.move)});
  }

  Terms &terms;
};

} // namespace

std::unique_ptr<OrderRule> createProgramOrder(Terms &terms) {
  return std::make_unique<ProgramOrder>(terms);
}

} // namespace kernelc::prover
