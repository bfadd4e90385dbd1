// Blocks, branches and checks.

#include "Trace/Tracer.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace kernelc::prover {

void Tracer::addGuard(Term condition, Operation *op, bool isExact) {
  state.path.guards =
      &trace.steps.emplace_back(Step{condition, state.path.guards, op, nullptr, isExact});
  state.isDead |= condition->isFalse();
  terms.assume(condition);
}

void Tracer::addInvariant(Term condition, const Symbol *subject) {
  if (condition->isTrue())
    return;
  state.path.invariants =
      &trace.steps.emplace_back(Step{condition, state.path.invariants, nullptr, subject});
  state.isDead |= condition->isFalse();
  terms.assume(condition);
}

void Tracer::addObligation(Operation *op, Term condition, ArrayRef<Term> report) {
  auto check = dyn_cast<simt::CheckOp>(op);
  // As an assumption it would teach nothing, and cast doubt on every witness.
  if (!policy.enforcesChecks && condition->has(HasOpaque) &&
      !(check && check.getFault() == simt::Fault::divergence))
    return;
  const bool isCounted = !countedLoops.empty() && countedLoops.back() == innermostLoop;
  trace.obligations.push_back({op, condition, state.path, SmallVector<Term, 2>(report),
                               isCounted ? counters.back() : nullptr});
  if (check && check.getReport().empty())
    return addInvariant(condition, nullptr);
  // Nothing stops a CUDA kernel that leaves its array.
  if (condition->isTrue() || (check && !policy.enforcesChecks))
    return;
  state.path.checks = &trace.steps.emplace_back(Step{condition, state.path.checks});
  state.isDead |= condition->isFalse();
  terms.assume(condition);
}

void Tracer::traceCheck(simt::CheckOp check) {
  const Term condition = read(check.getCondition());
  addObligation(
      check, terms.decide(condition) == true ? terms.truth(true) : condition,
      llvm::map_to_vector(check.getReport(), [&](Value value) { return read(value, true); }));
}

void Tracer::addForks(Operation *op, const Path &path, Term condition, size_t firstCollective,
                      size_t nextCollective) {
  const bool isBranch = isa<scf::IfOp>(op);
  DenseSet<std::tuple<const Step *, Term, unsigned>> seen;
  for (const Collective &each : llvm::drop_begin(trace.collectives, firstCollective)) {
    Operation *collective = each.op;
    const Path &inside = each.path;
    const Term members = each.members;
    if (!members)
      continue;
    const Level group = getWidestGroup(collective);
    const unsigned kind = 8 * static_cast<unsigned>(group) +
                          4 * simt::isBarrier(collective, simt::CollectiveScope::cluster) +
                          2 * simt::isBarrier(collective, simt::CollectiveScope::tile) +
                          (policy.excusesExitedThreads && isa<simt::ShuffleOp>(collective));
    if (condition->level > std::min(group, Level::Block) && !simt::isUnsafe(collective) &&
        seen.insert({isBranch ? inside.guards : nullptr, members, kind}).second)
      trace.forks.push_back({op, path, condition, collective, isBranch ? inside : path, members,
                             counters, nextCollective});
  }
}

static bool holdsOnlyChecks(scf::IfOp branch) {
  return branch.getElseRegion().empty() && llvm::all_of(*branch.thenBlock(), [](Operation &op) {
           return isa<simt::CheckOp>(op) || readsFixedParam(&op) || isMemoryEffectFree(&op);
         });
}

void Tracer::traceBranch(scf::IfOp branch) {
  Term condition = read(branch.getCondition());
  if (const std::optional<bool> decided = terms.decide(condition))
    condition = terms.truth(*decided);
  const std::array<Term, 2> conditions{condition, terms.negate(condition)};
  const State before = state;
  const size_t nextCollective = trace.collectives.size();
  std::array<State, 2> after;
  std::array<SmallVector<Term>, 2> results;
  for (const unsigned side : {0, 1}) {
    const Terms::Scope scope(terms);
    const size_t firstCollective = trace.collectives.size();
    state = before;
    addGuard(conditions[side], branch);
    results[side].resize(branch.getNumResults());
    if (Region &region = branch->getRegion(side); !region.empty()) {
      traceBlock(region.front());
      for (auto [term, yielded, result] : llvm::zip(
               results[side], region.front().getTerminator()->getOperands(), branch.getResults()))
        if (!state.isDead && relevant.contains(result))
          term = pass(yielded, result);
    }
    addForks(branch, before.path, conditions[side], firstCollective, nextCollective);
    after[side] = state;
  }

  state = before;
  state.isDead = after[0].isDead && after[1].isDead;
  for (auto [merged, then, otherwise] : llvm::zip(state.phases, after[0].phases, after[1].phases)) {
    merged = after[0].isDead ? otherwise : then;
    if (then == otherwise || after[0].isDead || after[1].isDead)
      continue;
    merged.clear();
    mergePhases(terms, merged, then, conditions[0]);
    mergePhases(terms, merged, otherwise, conditions[1]);
  }
  for (const unsigned side : {0, 1}) {
    SmallVector<const Step *> added;
    for (const Step *step = after[side].path.invariants; step != before.path.invariants;
         step = step->previous)
      added.push_back(step);
    for (const Step *step : llvm::reverse(added))
      addInvariant(terms.implies(conditions[side], step->condition), step->subject);
  }
  // Checks that were moved ahead of a loop stand in a branch of their own.
  if (holdsOnlyChecks(branch))
    for (const Term check : getConditions(after[0].path.checks, SIZE_MAX, before.path.checks))
      for (const Term conjunct : getConjuncts(check))
        state.path.checks =
            &trace.steps.emplace_back(Step{terms.implies(condition, conjunct), state.path.checks});
  for (auto [result, then, otherwise] : llvm::zip(branch.getResults(), results[0], results[1]))
    define(result, then && otherwise ? terms.choice(condition, then, otherwise)
                   : then            ? then
                                     : otherwise);
}

void Tracer::traceOp(Operation *op) {
  auto access = dyn_cast<simt::AccessOpInterface>(op);
  const bool isAlwaysTraced =
      access ? policy.enforcesChecks || !access.getBuffer().getType().isReadOnly()
             : simt::isCollective(op) || isa<simt::FenceOp>(op);
  if (!relevant.contains(op) && (isContract || !isAlwaysTraced))
    return;
  ++tracedOps;
  terms.budget.spend(2);
  if (access)
    return traceAccess(access);
  if (simt::isCollective(op))
    return traceCollective(op);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return traceBranch(branch);
  if (isa<scf::ForOp, scf::WhileOp>(op))
    return traceLoop(op);
  if (auto check = dyn_cast<simt::CheckOp>(op))
    return traceCheck(check);
  if (auto require = dyn_cast<simt::RequireOp>(op)) {
    const Term condition = read(require.getCondition());
    if (counters.empty())
      trace.requirements.push_back(
          {require, terms.implies(terms.all(getConditions(state.path.guards)), condition), {}});
    return;
  }
  if (auto copies = dyn_cast<simt::CopyProgressOp>(op)) {
    progress.committed = read(copies.getCommitted());
    progress.completed = read(copies.getCompleted());
    return;
  }
  if (auto ring = dyn_cast<simt::RingProgressOp>(op)) {
    const auto counts =
        llvm::map_to_vector(ring.getCounters(), [&](Value counter) { return read(counter); });
    auto isSet = [&](Term flag) { return terms.ne(flag, terms.number(0)); };
    progress.rings[ring.getRing()] = {ring.getStages(), isSet(counts[0]), isSet(counts[1]),
                                      counts[2],        counts[3],        counts[4],
                                      counts[5],        counts[6]};
    return;
  }
  if (isa<simt::FenceOp>(op))
    return trace.fences.push_back({op, counters, tracedOps});
  if (auto sum = dyn_cast<simt::PrefixSumOp>(op))
    return tracePrefixSum(sum);
  if (isa<simt::BufferOpInterface>(op))
    return;
  // Poison is never used, so neither is anything computed from it.
  const bool isPoison =
      isa<ub::PoisonOp>(op) ||
      (!isa<arith::SelectOp, LLVM::FreezeOp, simt::ExtentOp>(op) &&
       !op->getResult(0).getType().isInteger(1) &&
       llvm::any_of(op->getOperands(), [&](Value operand) { return !get(operand); }));
  if (isPoison)
    for (const Value result : op->getResults())
      define(result, nullptr);
  else if (!traceBoolean(op) && !traceScramble(op) && !traceInteger(op))
    traceOpaque(op);
  laneSets.erase(op->getResult(0));
  if (isPoison || isProbing)
    return;
  traceButterfly(op);
  traceLaneSet(op);
  traceHeldBit(op);
}

void Tracer::traceBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    if (!state.isDead && !terms.budget.isSpent())
      traceOp(&op);
}

void Tracer::run(simt::KernelOp kernel) {
  const Terms::Scope scope(terms);
  kernel.walk([&](Operation *op) {
    hasBarriers |= simt::spansWarps(op);
    hasPrefixSums |= isa<simt::PrefixSumOp>(op);
  });
  state.phases.fill({Phase{0, {}, terms.truth(true)}});
  traceBlock(kernel.getBody().front());
  trace.finalPhases = state.phases;
  trace.finalPath = state.path;
}

Trace traceRequirements(simt::KernelOp kernel, Terms &terms, Launch &launch,
                        const IntegerModel &integers, const Guesses &rejected) {
  DependenceClosure relevant;
  kernel.walk([&](simt::RequireOp require) { relevant.add(require); });
  Trace trace;
  Tracer(terms, launch, integers, rejected, relevant, /*isContract=*/true, trace).run(kernel);
  return trace;
}

Trace traceKernel(simt::KernelOp kernel, Terms &terms, Launch &launch, const IntegerModel &integers,
                  const Guesses &rejected) {
  const DependenceClosure relevant = findRelevantValues(kernel, launch.policy);
  Trace trace;
  Tracer(terms, launch, integers, rejected, relevant, /*isContract=*/false, trace).run(kernel);
  return trace;
}

} // namespace kernelc::prover
