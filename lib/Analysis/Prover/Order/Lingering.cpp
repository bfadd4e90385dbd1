#include "Order/Lingering.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

/// One execution of an op.
struct Moment {
  uint64_t position;
  /// The counters of the loops around it, and their values.
  ArrayRef<Term> loops;
  SmallVector<Term, 2> iteration;
};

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

static Term isEarlier(Terms &terms, const Moment &a, const Moment &b) {
  Term earlier = terms.truth(a.position < b.position);
  for (size_t loop = llvm::mismatch(a.loops, b.loops).first - a.loops.begin(); loop-- > 0;) {
    const Term mine = a.iteration[loop], theirs = b.iteration[loop];
    earlier = terms.any({terms.lt(mine, theirs), terms.all({terms.eq(mine, theirs), earlier})});
  }
  return earlier;
}

bool isDeferred(const Access &access) { return simt::hasMark<simt::DeferredMark>(access.op); }

Phases findPhasesOfCopy(Inquiry &inquiry, const Access &copy, Reach reach) {
  Terms &terms = inquiry.terms;
  Phases phases;
  for (const Collective &barrier : inquiry.trace.collectives) {
    if (!orders(barrier.op, reach) || terms.budget.isSpent())
      continue;
    const AnyIteration passed(terms, barrier.counters);
    const Term completed = barrier.copies.completed;
    const Term isUnderWay = terms.all(
        {isEarlier(terms, {copy.position, copy.counters, copy.counters},
                   {barrier.position, barrier.counters, passed.values}),
         terms.le(terms.substitute(completed, passed.renaming), copy.copies.committed),
         terms.substitute(terms.all(getPremises(barrier.path, completed)), passed.renaming)});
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

private:
  /// That `other` comes after the start of `copy`, and before the wait for it.
  Term overtakes(Occurrence other, Occurrence copy) const {
    if (!isDeferred(*copy.access))
      return terms.truth(false);
    auto getMoment = [](Occurrence each) {
      return Moment{each.access->position, each.access->counters,
                    llvm::map_to_vector<2>(each.access->counters, each.move)};
    };
    return terms.all({isEarlier(terms, getMoment(copy), getMoment(other)),
                      terms.le(other.move(other.access->copies.completed),
                               copy.move(copy.access->copies.committed))});
  }

  Terms &terms;
};

} // namespace

std::unique_ptr<OrderRule> createProgramOrder(Terms &terms) {
  return std::make_unique<ProgramOrder>(terms);
}

} // namespace kernelc::prover
