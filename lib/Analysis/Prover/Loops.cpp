// A loop's body is traced once, for an arbitrary iteration. A probe first shows how the carried
// values evolve. Loops that halve, double or shift are unrolled to their end instead.

#include "Evolution.h"
#include "Tracer.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

/// No loop lives to run more often.
static constexpr int64_t maxIterations = int64_t{1} << 62;
/// Enough to halve any integer to 0.
static constexpr unsigned maxUnrolledIterations = 66;
static constexpr uint64_t maxUnrolledOps = 30'000;

class Loop {
public:
  Loop(Tracer &tracer, Operation *op);
  void run();

private:
  struct Carried {
    Value argument;
    /// Null for the counter of an `scf.for`.
    Value yielded;
  };

  /// One arbitrary iteration.
  struct Pass {
    Term test = nullptr;
    SmallVector<Term> results, next;
    PhasesByReach testPhases, endPhases;
    Step *reached = nullptr;
    bool testIsDead = false;
  };

  /// Undoes all tracing since its construction, on request.
  class Checkpoint;

  Term runTest(ArrayRef<Term> values, SmallVector<Term> &results);
  SmallVector<Term> runBody(ArrayRef<Term> values);
  Pass runOnce(ArrayRef<Term> values, ArrayRef<Term> invariants);
  void probe();
  bool wantsUnrolling() const;
  bool unroll();
  void summarize();
  void estimateResults();
  void resolvePhases(Pass &pass, size_t firstAccess);
  void leave(const Pass &pass, ArrayRef<Term> values, ArrayRef<Term> invariants,
             size_t firstCollective);
  void defineResults(ArrayRef<Term> results);

  Tracer &tracer;
  Terms &terms;
  Operation *op;
  scf::ForOp counted;
  scf::WhileOp general;
  Term counter;
  SmallVector<Carried> carried;
  SmallVector<Recurrence> recurrences;
  SmallVector<Term> forms;
  Term probedTest = nullptr;
  SmallVector<Term> probedResults;
  /// A stand-in for whichever barrier precedes an iteration.
  unsigned headBarrier = 0;
  std::array<bool, allReaches.size()> hasBarriers{};
};

class Loop::Checkpoint {
public:
  explicit Checkpoint(Tracer &tracer)
      : tracer(tracer), state(tracer.state), broadcasts(tracer.broadcasts),
        accesses(tracer.trace.accesses.size()), forks(tracer.trace.forks.size()),
        obligations(tracer.trace.obligations.size()), ranges(tracer.trace.ranges.size()),
        collectives(tracer.collectives.size()),
        requirements(tracer.requirements ? tracer.requirements->size() : 0) {}

  void restore() {
    tracer.state = state;
    tracer.broadcasts = broadcasts;
    tracer.trace.accesses.resize(accesses);
    tracer.trace.forks.resize(forks);
    tracer.trace.obligations.resize(obligations);
    tracer.trace.ranges.resize(ranges);
    tracer.collectives.resize(collectives);
    if (tracer.requirements)
      tracer.requirements->resize(requirements);
  }

  Tracer &tracer;
  Tracer::State state;
  SmallVector<Tracer::Broadcast> broadcasts;
  size_t accesses, forks, obligations, ranges, collectives, requirements;
};

Loop::Loop(Tracer &tracer, Operation *op)
    : tracer(tracer), terms(tracer.terms), op(op), counted(dyn_cast<scf::ForOp>(op)),
      general(dyn_cast<scf::WhileOp>(op)),
      counter(terms.variable(
          {Role::Counter, "iteration", Interval::of(0, maxIterations), Level::Launch, op})) {
  auto carry = [&](Value argument, Value init, Value yielded) {
    carried.push_back({argument, yielded});
    const Term first = tracer.pass(init, argument);
    const Interval range = tracer.getTypeRange(argument);
    const bool isInteger = argument.getType().isInteger() && !argument.getType().isInteger(1);
    recurrences.push_back({terms.variable({Role::Auxiliary, "carried", range}),
                           first ? tracer.asNumber(first) : nullptr, nullptr,
                           isInteger ? std::optional(range) : std::nullopt});
  };
  if (counted) {
    carry(counted.getInductionVar(), counted.getLowerBound(), nullptr);
    for (auto [argument, init, yielded, result] :
         llvm::zip(counted.getRegionIterArgs(), counted.getInitArgs(), counted.getYieldedValues(),
                   counted.getResults()))
      if (tracer.relevant.contains(argument) || tracer.relevant.contains(result))
        carry(argument, init, yielded);
  } else {
    for (auto [argument, init, yielded] :
         llvm::zip(general.getBeforeArguments(), general.getInits(), general.getYieldedValues()))
      if (tracer.relevant.contains(argument))
        carry(argument, init, yielded);
  }
  op->walk([&](Operation *inner) {
    for (const Reach reach : allReaches)
      hasBarriers[reach] |= orders(inner, reach);
  });
}

/// `results` gets what the loop gives if it ends here.
Term Loop::runTest(ArrayRef<Term> values, SmallVector<Term> &results) {
  for (auto [each, value] : llvm::zip(carried, values))
    tracer.define(each.argument, value ? tracer.asValue(value, each.argument.getType()) : nullptr);
  Term test = terms.truth(false);
  if (counted) {
    const bool isSigned = !counted.getUnsignedCmp();
    test = terms.lt(tracer.read(counted.getInductionVar(), isSigned),
                    tracer.read(counted.getUpperBound(), isSigned));
  } else {
    tracer.traceBlock(*general.getBeforeBody());
    if (!tracer.state.isDead)
      test = tracer.read(general.getConditionOp().getCondition());
  }
  results.clear();
  const ValueRange sources = counted ? ValueRange(counted.getRegionIterArgs())
                                     : ValueRange(general.getConditionOp().getArgs());
  for (auto [source, result] : llvm::zip(sources, op->getResults()))
    results.push_back(tracer.relevant.contains(result) && !tracer.state.isDead
                          ? tracer.pass(source, result)
                          : nullptr);
  const std::optional<bool> decided = terms.decide(test);
  return decided ? terms.truth(*decided) : test;
}

SmallVector<Term> Loop::runBody(ArrayRef<Term> values) {
  if (general && !tracer.state.isDead)
    for (auto [source, argument] :
         llvm::zip(general.getConditionOp().getArgs(), general.getAfterArguments()))
      if (tracer.relevant.contains(argument))
        tracer.define(argument, tracer.pass(source, argument));
  tracer.traceBlock(counted ? *counted.getBody() : *general.getAfterBody());
  SmallVector<Term> next(carried.size());
  if (tracer.state.isDead)
    return next;
  for (auto [each, value] : llvm::zip(carried, next)) {
    value = each.yielded ? tracer.pass(each.yielded, each.argument)
                         : terms.add(tracer.read(each.argument),
                                     tracer.read(counted.getStep(), !counted.getUnsignedCmp()));
    value = value ? tracer.asNumber(value) : nullptr;
  }
  return next;
}

Loop::Pass Loop::runOnce(ArrayRef<Term> values, ArrayRef<Term> invariants) {
  const Terms::Scope scope(terms);
  Tracer::State &state = tracer.state;
  tracer.counters.push_back(counter);
  tracer.countedLoops.push_back(op);
  tracer.crossLoopBoundary(op);
  headBarrier = tracer.trace.barriers.size();
  tracer.trace.barriers.emplace_back();
  for (auto [phases, isCut] : llvm::zip(state.phases, hasBarriers))
    if (isCut)
      phases = {Phase{headBarrier, {}, terms.truth(true)}};

  // What it takes to reach an iteration is known only once the test has been traced.
  Pass pass;
  const Step *outside = state.path.guards;
  const size_t firstCollective = tracer.collectives.size();
  tracer.addGuard(terms.truth(true), op);
  pass.reached = &tracer.trace.steps.back();
  for (auto [value, invariant, recurrence] : llvm::zip(values, invariants, recurrences)) {
    if (invariant)
      tracer.addInvariant(invariant, value->symbol);
    if (value && recurrence.range)
      terms.assume(value, *recurrence.range);
  }
  pass.test = runTest(values, pass.results);
  pass.testPhases = state.phases;
  pass.testIsDead = state.isDead;
  const Path atTest = state.path;

  bool isExact = true;
  state.path.guards = outside;
  const Term passed = holdsThroughout(terms, pass.test, counter, counter, isExact);
  tracer.addGuard(passed, op, isExact);
  terms.assume(pass.test);
  pass.next = runBody(values);
  if (!state.isDead)
    pass.endPhases = state.phases;
  tracer.addForks(op, atTest, pass.test, firstCollective);

  tracer.crossLoopBoundary(op);
  tracer.counters.pop_back();
  tracer.countedLoops.pop_back();
  return pass;
}

void Loop::probe() {
  if (counted && carried.size() == 1) {
    Recurrence &only = recurrences.front();
    only.next = terms.add(only.current, tracer.read(counted.getStep(), !counted.getUnsignedCmp()));
  } else {
    Checkpoint checkpoint(tracer);
    const llvm::SaveAndRestore probing(tracer.isProbing, true);
    const Pass pass = runOnce(
        llvm::map_to_vector(recurrences, [](const Recurrence &each) { return each.current; }),
        SmallVector<Term>(carried.size()));
    checkpoint.restore();
    probedTest = pass.test;
    probedResults = pass.results;
    for (auto [recurrence, next] : llvm::zip(recurrences, pass.next))
      recurrence.next = next;
  }
  forms = solveRecurrences(terms, recurrences, counter);
}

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

void Loop::defineResults(ArrayRef<Term> results) {
  for (auto [result, term] : llvm::zip(op->getResults(), results))
    tracer.define(result, term);
}

bool Loop::unroll() {
  struct Exit {
    /// Of leaving here rather than going on, and of having come this far too.
    Term leaves, condition;
    SmallVector<Term> results;
    Tracer::State state;
    size_t firstCollective;
  };
  // With a test that is not constant, only a loop that runs out of bits is sure to end.
  bool mayEnd = false;
  if (probedTest && !probedTest->has(HasData)) {
    forEachSubterm(probedTest, [&](Term inner) { mayEnd |= inner->kind == Kind::Power; });
    for (const Recurrence &recurrence : recurrences)
      mayEnd |= isGeometric(recurrence) && occursIn(recurrence.current, probedTest);
  }

  Checkpoint checkpoint(tracer);
  Tracer::State &state = tracer.state;
  const bool isOutermost = !tracer.unrollLimit;
  const llvm::SaveAndRestore limit(tracer.unrollLimit, std::optional(tracer.unrollLimit.value_or(
                                                           tracer.tracedOps + maxUnrolledOps)));
  std::vector<Exit> exits;
  {
    const Terms::Scope scope(terms);
    SmallVector<Term> values =
        llvm::map_to_vector(recurrences, [](const Recurrence &each) { return each.first; });
    Term reached = terms.truth(true);
    for (unsigned iteration = 0; !state.isDead; ++iteration) {
      SmallVector<Term> results;
      const Term test = runTest(values, results);
      const bool isSpent = tracer.tracedOps > *tracer.unrollLimit || terms.budget.isSpent();
      if (iteration == maxUnrolledIterations || isSpent || (!test->operands.empty() && !mayEnd)) {
        if (isOutermost || !isSpent)
          tracer.tooLongToUnroll.insert(op);
        checkpoint.restore();
        return false;
      }
      if (!test->isTrue()) {
        if (!state.isDead)
          exits.push_back({terms.negate(test), terms.all({reached, terms.negate(test)}), results,
                           state, tracer.collectives.size()});
        tracer.addGuard(test, op);
        reached = terms.all({reached, test});
      }
      values = runBody(values);
    }
  }

  state = exits.size() == 1 ? exits.front().state : checkpoint.state;
  state.isDead = exits.empty();
  if (exits.empty())
    return true;
  SmallVector<Term> results = exits.back().results;
  for (const Exit &exit : llvm::reverse(exits)) {
    tracer.addForks(op, exit.state.path, terms.negate(exit.leaves), exit.firstCollective);
    for (auto [merged, own] : llvm::zip(results, exit.results))
      merged = own && merged ? terms.choice(exit.leaves, own, merged) : own ? own : merged;
  }
  for (const Reach scope : allReaches) {
    if (exits.size() == 1 || !hasBarriers[scope])
      continue;
    state.phases[scope].clear();
    for (const Exit &exit : exits)
      tracer.mergePhases(state.phases[scope], exit.state.phases[scope], exit.condition);
  }
  defineResults(results);
  return true;
}

static Phases substitute(Terms &terms, Phases phases, const Substitution &substitution) {
  for (Phase &phase : phases) {
    phase.condition = terms.substitute(phase.condition, substitution);
    for (Term &value : phase.iteration)
      value = terms.substitute(value, substitution);
  }
  return phases;
}

/// Replaces the stand-in by the barriers before the loop and those of earlier iterations.
void Loop::resolvePhases(Pass &pass, size_t firstAccess) {
  const Term zero = terms.number(0), previous = terms.add(counter, -1);
  for (const Reach scope : allReaches) {
    if (!hasBarriers[scope])
      continue;
    Phases ends;
    Term passesNone = terms.truth(false);
    for (const Phase &phase : pass.endPhases[scope]) {
      if (phase.barrier == headBarrier)
        passesNone = phase.condition;
      else
        ends.push_back(phase);
    }
    auto passesNoneAt = [&](Term iteration) {
      return terms.substitute(passesNone, {{counter, iteration}});
    };
    Term last = previous;
    if (!passesNone->isFalse())
      last = tracer.makeUnknown(
          Role::Auxiliary, "last", counter->range,
          std::array{Level::Block, Level::Warp, Level::Launch, Level::Warp}[scope], counter);
    Phases head;
    tracer.mergePhases(head, tracer.state.phases[scope],
                       terms.any({terms.isZero(counter),
                                  terms.all({passesNoneAt(zero), passesNoneAt(previous)})}));
    tracer.mergePhases(
        head, substitute(terms, ends, {{counter, last}}),
        terms.all(
            {terms.le(zero, last), terms.le(last, previous),
             terms.any({terms.eq(last, previous),
                        terms.all({passesNoneAt(previous), passesNoneAt(terms.add(last, 1))})})}));

    auto resolve = [&](Phases &phases) {
      auto *open =
          llvm::find_if(phases, [&](const Phase &phase) { return phase.barrier == headBarrier; });
      if (open == phases.end())
        return;
      const Term condition = open->condition;
      phases.erase(open);
      tracer.mergePhases(phases, head, condition);
    };
    resolve(pass.testPhases[scope]);
    for (Access &access : llvm::drop_begin(tracer.trace.accesses, firstAccess))
      resolve(access.phases[scope]);
  }
}

void Loop::leave(const Pass &pass, ArrayRef<Term> values, ArrayRef<Term> invariants,
                 size_t firstCollective) {
  // A loop around a collective ends for all its threads at once, or the kernel is refused.
  Level level = pass.test->level;
  for (const Tracer::Collective &each : llvm::drop_begin(tracer.collectives, firstCollective))
    if (each.members->isTrue() && !simt::isUnsafe(each.op))
      level = std::min(level, getGroup(each.op));
  Term trips = findTripCount(terms, pass.test, counter);
  const bool isKnown = trips && trips->level <= level;
  if (!isKnown)
    trips = tracer.makeUnknown(pass.reached->isExact ? Role::Auxiliary : Role::Derived, "trips",
                               counter->range, level);
  const Substitution atEnd{{counter, trips}};
  auto finally = [&](Term term) { return term ? terms.substitute(term, atEnd) : nullptr; };

  Tracer::State &state = tracer.state;
  state.isDead = pass.testIsDead;
  for (const Reach scope : allReaches)
    if (hasBarriers[scope])
      state.phases[scope] = substitute(terms, pass.testPhases[scope], atEnd);
  const SmallVector<Term> results = llvm::map_to_vector(pass.results, finally);
  // A loop that leaves nothing behind may be deleted, even an endless one. So nothing is learnt from
  // its having ended. One whose results matter is kept, unless it is sure to end in good time.
  const bool hasCollectives = tracer.collectives.size() > firstCollective;
  if (!hasCollectives && llvm::none_of(results, [](Term result) { return result != nullptr; }))
    return defineResults(results);
  if (!hasCollectives && (!isKnown || terms.getRange(trips).high > maxIterations))
    tracer.trace.bindings.keptLoops.insert(op);
  if (!isKnown)
    tracer.addInvariant(finally(terms.all({pass.reached->condition, terms.negate(pass.test)})),
                        trips->symbol);
  for (auto [value, invariant] : llvm::zip(values, invariants))
    if (invariant)
      tracer.addInvariant(finally(invariant), value->symbol);
  defineResults(results);
}

void Loop::summarize() {
  // A value with no closed form is as uniform as all that flows into it.
  SmallVector<Level> levels;
  if (tracer.counters.empty())
    tracer.carriedLevels.clear();
  for (auto [each, recurrence] : llvm::zip(carried, recurrences))
    levels.push_back(std::max({recurrence.first ? recurrence.first->level : Level::Launch,
                               recurrence.next ? recurrence.next->level : Level::Launch,
                               tracer.carriedLevels.lookup(each.argument)}));
  const bool seesData = llvm::any_of(recurrences, [](const Recurrence &each) {
    return (each.first && each.first->has(HasData)) || (each.next && each.next->has(HasData));
  });
  Checkpoint checkpoint(tracer);
  while (true) {
    SmallVector<Term> values(forms), invariants(forms.size());
    for (auto [value, invariant, recurrence, level] :
         llvm::zip(values, invariants, recurrences, levels)) {
      if (value)
        continue;
      value = tracer.makeUnknown(seesData ? Role::Derived : Role::Opaque, "carried",
                                 recurrence.current->range, level, counter);
      invariant = boundRecurrence(terms, recurrence, value, counter);
    }
    Pass pass = runOnce(values, invariants);
    bool isStable = true;
    for (auto [each, form, level, next] : llvm::zip(carried, forms, levels, pass.next)) {
      if (!form && next && next->level > level) {
        // Remembered, or each level of a nest would double the number of passes.
        level = tracer.carriedLevels[each.argument] = next->level;
        isStable = false;
      }
    }
    if (!isStable) {
      checkpoint.restore();
      continue;
    }
    tracer.state = checkpoint.state;
    const Term passed =
        holdsThroughout(terms, pass.test, counter, terms.add(counter, -1), pass.reached->isExact);
    // Where it needs no exception for the first iteration, it bounds the counter of a do-while.
    const bool coversFirst =
        tracer.launch.isCuda && terms.substitute(passed, {{counter, terms.number(0)}})->isTrue();
    pass.reached->condition = coversFirst ? passed : terms.any({terms.isZero(counter), passed});
    resolvePhases(pass, checkpoint.accesses);
    return leave(pass, values, invariants, checkpoint.collectives);
  }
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
  Term trips = findTripCount(terms, terms.substitute(probedTest, values), counter);
  if (!trips)
    trips = tracer.makeUnknown(Role::Auxiliary, "trips", counter->range, probedTest->level);
  defineResults(llvm::map_to_vector(probedResults, [&](Term result) {
    return result ? terms.substitute(terms.substitute(result, values), {{counter, trips}})
                  : nullptr;
  }));
}

void Loop::run() {
  const llvm::SaveAndRestore innermost(tracer.innermostLoop, op);
  probe();
  if (tracer.isProbing)
    estimateResults();
  else if (!wantsUnrolling() || !unroll())
    summarize();
}

void Tracer::traceLoop(Operation *op) { Loop(*this, op).run(); }

} // namespace kernelc::prover
