#include "Trace/Loop.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

/// No loop lives to run more often.
static constexpr int64_t maxIterations = int64_t{1} << 62;
static constexpr uint64_t maxUnrolledOps = 30'000;

Loop::Checkpoint::Checkpoint(Tracer &tracer)
    : tracer(tracer), state(tracer.state), broadcasts(tracer.broadcasts),
      accesses(tracer.trace.accesses.size()), forks(tracer.trace.forks.size()),
      obligations(tracer.trace.obligations.size()),
      inductionSteps(tracer.trace.inductionSteps.size()), ranges(tracer.trace.ranges.size()),
      definitions(tracer.trace.definitions.size()), requirements(tracer.trace.requirements.size()),
      collectives(tracer.trace.collectives.size()), fences(tracer.trace.fences.size()),
      laneCounts(tracer.trace.laneCounts.size()) {}

void Loop::Checkpoint::restore() {
  tracer.state = state;
  tracer.broadcasts = broadcasts;
  tracer.trace.accesses.resize(accesses);
  tracer.trace.forks.resize(forks);
  tracer.trace.obligations.resize(obligations);
  tracer.trace.inductionSteps.resize(inductionSteps);
  tracer.trace.ranges.resize(ranges);
  tracer.trace.definitions.resize(definitions);
  tracer.trace.requirements.resize(requirements);
  tracer.trace.collectives.resize(collectives);
  tracer.trace.fences.resize(fences);
  tracer.trace.laneCounts.resize(laneCounts);
}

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

Loop::Pass Loop::runOnce(ArrayRef<Hypothesis> hypotheses) {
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
  const size_t firstCollective = tracer.trace.collectives.size();
  tracer.addGuard(terms.truth(true), op);
  pass.reached = &tracer.trace.steps.back();
  SmallVector<Term> values;
  for (auto [hypothesis, recurrence] : llvm::zip(hypotheses, recurrences)) {
    values.push_back(hypothesis.value);
    if (hypothesis.bound)
      tracer.addInvariant(hypothesis.bound, hypothesis.value->symbol);
    if (recurrence.range)
      terms.assume(hypothesis.value, *recurrence.range);
  }
  pass.test = runTest(values, pass.results);
  pass.testPhases = state.phases;
  pass.testIsDead = state.isDead;
  pass.atTest = state.path;
  const size_t nextCollective = tracer.trace.collectives.size();

  bool isExact = true;
  state.path.guards = outside;
  const Term passed = guessPassed(pass.test, pass.atTest, /*isBeforeTest=*/false, isExact);
  tracer.addGuard(passed, op, isExact);
  terms.assume(pass.test);
  pass.next = runBody(values);
  if (!state.isDead) {
    pass.endPhases = state.phases;
    requireCarried(hypotheses, pass.next, terms.add(counter, 1));
  }
  tracer.addForks(op, pass.atTest, pass.test, firstCollective, nextCollective);

  tracer.crossLoopBoundary(op);
  tracer.counters.pop_back();
  tracer.countedLoops.pop_back();
  return pass;
}

void Loop::defineResults(ArrayRef<Term> results) {
  for (auto [result, term] : llvm::zip(op->getResults(), results))
    tracer.define(result, term);
}

/// Follows the loop to its end, and fails if that takes too long.
bool Loop::unroll(bool mayEnd) {
  struct Exit {
    /// Of leaving here rather than going on, and of having come this far too.
    Term leaves, condition;
    SmallVector<Term> results;
    Tracer::State state;
    size_t firstCollective;
  };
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
                           state, tracer.trace.collectives.size()});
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
    tracer.addForks(op, exit.state.path, terms.negate(exit.leaves), exit.firstCollective,
                    exit.firstCollective);
    for (auto [merged, own] : llvm::zip(results, exit.results))
      merged = own && merged ? terms.choice(exit.leaves, own, merged) : own ? own : merged;
  }
  for (const Reach scope : allReaches) {
    if (exits.size() == 1 || !hasBarriers[scope])
      continue;
    state.phases[scope].clear();
    for (const Exit &exit : exits)
      mergePhases(terms, state.phases[scope], exit.state.phases[scope], exit.condition);
  }
  defineResults(results);
  return true;
}

/// Replaces the stand-in by the barriers before the loop and those of earlier iterations.
void Loop::resolvePhases(Pass &pass, size_t firstAccess) {
  for (const Reach reach : allReaches) {
    if (!hasBarriers[reach])
      continue;
    const Phases head = findHeadPhases(
        terms, tracer.state.phases[reach], pass.endPhases[reach], headBarrier, counter, [&] {
          return tracer.makeUnknown(Role::Auxiliary, "last", counter->range, getGroup(reach),
                                    counter);
        });
    replaceStandIn(terms, pass.testPhases[reach], headBarrier, head);
    for (Access &access : llvm::drop_begin(tracer.trace.accesses, firstAccess))
      replaceStandIn(terms, access.phases[reach], headBarrier, head);
  }
}

void Loop::leave(const Pass &pass, ArrayRef<Hypothesis> hypotheses, size_t firstCollective) {
  Tracer::State &state = tracer.state;
  state.isDead = pass.testIsDead;
  LoopEnd &end = tracer.trace.loopEnds[counter] = {pass.test};
  // A loop that leaves nothing behind may be deleted, even an endless one. So nothing is learnt
  // from its having ended.
  const bool hasCollectives = tracer.trace.collectives.size() > firstCollective;
  const bool polls = op->walk([](simt::AccessOpInterface access) {
                         return WalkResult(success(isa<simt::LoadOp, simt::StoreOp>(access) ||
                                                   access->use_empty()));
                       }).wasInterrupted();
  if (!hasCollectives && !polls && !llvm::is_contained(hasBarriers, true) &&
      llvm::all_of(pass.results, [](Term result) { return !result; }))
    return defineResults(pass.results);

  // A loop around a collective ends for all its threads at once, or else this trace is rejected.
  Level level = pass.test->level;
  if (!tracer.rejected.contains({op, GuessedUniformTrips}))
    for (const Collective &each : llvm::drop_begin(tracer.trace.collectives, firstCollective))
      if (each.members && each.members->isTrue() && !simt::isUnsafe(each.op))
        level = std::min(level, getGroup(each.op));
  end.isTakenAsUniform = level < pass.test->level;
  Term trips = guessTripCount(pass.test);
  const bool isKnown = trips && trips->level <= level;
  if (!hasCollectives && !polls && (!isKnown || terms.getRange(trips).high > maxIterations))
    tracer.trace.bindings.keptLoops.insert(op);
  if (!isKnown)
    trips = tracer.makeUnknown(pass.reached->isExact ? Role::Auxiliary : Role::Derived, "trips",
                               counter->range, level);
  end.trips = trips;
  const Substitution atEnd{{counter, trips}};
  auto finally = [&](Term term) { return term ? terms.substitute(term, atEnd) : nullptr; };

  for (const Reach reach : allReaches)
    if (hasBarriers[reach])
      state.phases[reach] = substitute(terms, pass.testPhases[reach], atEnd);
  const SmallVector<Term> results = llvm::map_to_vector(pass.results, finally);
  if (!isKnown)
    tracer.addInvariant(finally(terms.all({pass.reached->condition, terms.negate(pass.test)})),
                        trips->symbol);
  for (const Hypothesis &hypothesis : hypotheses)
    if (hypothesis.bound)
      tracer.addInvariant(finally(hypothesis.bound), hypothesis.value->symbol);
  defineResults(results);
}

void Loop::summarize() {
  // A value with no closed form is as uniform as all that flows into it. The probe only says where
  // to start looking for that level.
  if (tracer.counters.empty())
    tracer.carriedLevels.clear();
  SmallVector<Level> levels;
  for (auto [each, recurrence] : llvm::zip(carried, recurrences))
    levels.push_back(std::max({recurrence.first ? recurrence.first->level : Level::Launch,
                               recurrence.next ? recurrence.next->level : Level::Launch,
                               tracer.carriedLevels.lookup(each.argument)}));
  const SmallVector<Term> firsts =
      llvm::map_to_vector(recurrences, [](const Recurrence &each) { return each.first; });
  Checkpoint checkpoint(tracer);
  SmallVector<Hypothesis> hypotheses;
  Pass pass;
  for (bool isStable = false; !std::exchange(isStable, true);) {
    checkpoint.restore();
    hypotheses.clear();
    for (const auto [number, level] : llvm::enumerate(levels))
      hypotheses.push_back(makeHypothesis(number, level));
    requireCarried(hypotheses, firsts, terms.number(0));
    pass = runOnce(hypotheses);
    for (auto [each, form, level, next] : llvm::zip(carried, forms, levels, pass.next)) {
      if (!form && next && next->level > level) {
        // Remembered, or each level of a nest would double the number of passes.
        level = tracer.carriedLevels[each.argument] = next->level;
        isStable = false;
      }
    }
  }
  tracer.state = checkpoint.state;
  const Term passed =
      guessPassed(pass.test, pass.atTest, /*isBeforeTest=*/true, pass.reached->isExact);
  // Where it needs no exception for the first iteration, it bounds the counter of a do-while.
  const bool coversFirst = terms.substitute(passed, {{counter, terms.number(0)}})->isTrue();
  pass.reached->condition = coversFirst ? passed : terms.any({terms.isZero(counter), passed});
  resolvePhases(pass, checkpoint.accesses);
  leave(pass, hypotheses, checkpoint.collectives);
}

void Loop::probe() {
  if (counted && carried.size() == 1) {
    Recurrence &only = recurrences.front();
    only.next = terms.add(only.current, tracer.read(counted.getStep(), !counted.getUnsignedCmp()));
  } else {
    Checkpoint checkpoint(tracer);
    const llvm::SaveAndRestore probing(tracer.isProbing, true);
    const Pass pass = runOnce(llvm::map_to_vector(
        recurrences, [](const Recurrence &each) { return Hypothesis{each.current}; }));
    checkpoint.restore();
    probedTest = pass.test;
    probedResults = pass.results;
    for (auto [recurrence, next] : llvm::zip(recurrences, pass.next))
      recurrence.next = next;
  }
  forms = solveRecurrences(terms, recurrences, counter);
}

void Loop::run() {
  const llvm::SaveAndRestore innermost(tracer.innermostLoop, op);
  probe();
  for (const auto [number, form] : llvm::enumerate(forms))
    if (tracer.rejected.contains(nameGuess(number, /*isForm=*/true)))
      form = nullptr;
  if (tracer.isProbing)
    estimateResults();
  else if (!wantsUnrolling() || !unroll(runsOutOfBits()))
    summarize();
}

void Tracer::traceLoop(Operation *op) { Loop(*this, op).run(); }

} // namespace kernelc::prover
