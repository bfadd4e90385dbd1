// Branches, checks and collectives.

#include "Tracer.h"

#include "kc/abi.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

SmallVector<Term> getConditions(const Step *list, size_t limit) {
  SmallVector<Term> conditions;
  for (; list && conditions.size() < limit; list = list->previous)
    conditions.push_back(list->condition);
  std::reverse(conditions.begin(), conditions.end());
  return conditions;
}

SmallVector<Term> getPremises(const Path &path, ArrayRef<Term> subjects) {
  SmallVector<Term> premises = getConditions(path.guards);
  if (!path.invariants)
    return premises;
  DenseSet<const Symbol *> symbols{nullptr};
  auto collect = [&](Term term) { symbols.insert(term->symbol); };
  forEachSubterm(premises, collect);
  forEachSubterm(subjects, collect);
  for (bool again = true; std::exchange(again, false);) {
    for (const Step *step = path.invariants; step; step = step->previous) {
      if (!symbols.contains(step->subject) || llvm::is_contained(premises, step->condition))
        continue;
      const size_t known = symbols.size();
      forEachSubterm(premises.emplace_back(step->condition), collect);
      again |= symbols.size() > known;
    }
  }
  return premises;
}

Level getGroup(Operation *collective) {
  if (simt::isBarrier(collective, simt::CollectiveScope::grid))
    return Level::Launch;
  return orders(collective, InBlock) ? Level::Block : Level::Warp;
}

bool orders(Operation *op, Reach reach) {
  if (reach == InGrid)
    return simt::isBarrier(op, simt::CollectiveScope::grid);
  if (reach == InBlock && simt::isBarrier(op, simt::CollectiveScope::tile))
    return false;
  return simt::spansWarps(op) ||
         (reach == InWarp && simt::isBarrier(op, simt::CollectiveScope::warp));
}

Operation *findUnknownOp(simt::KernelOp kernel) {
  Operation *unknown = nullptr;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    const bool isKnown =
        isa<scf::IfOp, scf::ForOp, scf::WhileOp, simt::BufferOpInterface, simt::LoadOp,
            simt::StoreOp, simt::AtomicLoadOp, simt::AtomicStoreOp, simt::AtomicUpdateOp,
            simt::AtomicCasOp, simt::FenceOp, simt::CheckOp, simt::RequireOp, simt::BarrierOp,
            simt::BarrierCountOp, simt::ShuffleOp, simt::BallotOp, simt::PrintOp, simt::PTXOp,
            simt::UnrollHintOp, simt::AnyValueOp, simt::ActiveLanesOp>(op) ||
        simt::isUsersMBarrierOp(op) || simt::isDebugOp(op) ||
        (op->getNumRegions() == 0 && op->getNumSuccessors() == 0 && isMemoryEffectFree(op));
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!unknown && (!isKnown || simt::isBarrier(op, simt::CollectiveScope::cluster) ||
                     (loop && !loop.getInductionVar().getType().isInteger())))
      unknown = op;
  });
  return unknown;
}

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
  // As an assumption it would teach nothing, and cast doubt on every witness.
  if (launch.isCuda && condition->has(HasOpaque))
    return;
  const bool isCounted = !countedLoops.empty() && countedLoops.back() == innermostLoop;
  trace.obligations.push_back({op, condition, state.path, SmallVector<Term, 2>(report),
                               isCounted ? counters.back() : nullptr});
  if (auto check = dyn_cast<simt::CheckOp>(op); check && check.getReport().empty())
    return addInvariant(condition, nullptr);
  if (condition->isTrue())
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

void Tracer::addForks(Operation *op, const Path &path, Term condition, size_t firstCollective) {
  const bool isBranch = isa<scf::IfOp>(op);
  DenseSet<std::tuple<const Step *, Term, unsigned>> seen;
  for (const auto &[collective, inside, members] : llvm::drop_begin(collectives, firstCollective)) {
    const Level group = getGroup(collective);
    const unsigned kind = 4 * static_cast<unsigned>(group) +
                          2 * simt::isBarrier(collective, simt::CollectiveScope::tile) +
                          (launch.isCuda && isa<simt::ShuffleOp>(collective));
    if (condition->level > std::min(group, Level::Block) && !simt::isUnsafe(collective) &&
        seen.insert({isBranch ? inside.guards : nullptr, members, kind}).second)
      trace.forks.push_back({op, path, condition, collective, isBranch ? inside : path, members});
  }
}

void Tracer::mergePhases(Phases &into, const Phases &from, Term condition) {
  for (const Phase &phase : from) {
    const Term holds = terms.all({phase.condition, condition});
    auto *same = llvm::find_if(into, [&](const Phase &other) {
      return other.barrier == phase.barrier && other.iteration == phase.iteration;
    });
    if (same != into.end())
      same->condition = terms.any({same->condition, holds});
    else if (!holds->isFalse())
      into.push_back({phase.barrier, phase.iteration, holds});
  }
}

void Tracer::traceBranch(scf::IfOp branch) {
  Term condition = read(branch.getCondition());
  if (const std::optional<bool> decided = terms.decide(condition))
    condition = terms.truth(*decided);
  const std::array<Term, 2> conditions{condition, terms.negate(condition)};
  const State before = state;
  std::array<State, 2> after;
  std::array<SmallVector<Term>, 2> results;
  for (const unsigned side : {0, 1}) {
    const Terms::Scope scope(terms);
    const size_t firstCollective = collectives.size();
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
    addForks(branch, before.path, conditions[side], firstCollective);
    after[side] = state;
  }

  state = before;
  state.isDead = after[0].isDead && after[1].isDead;
  for (auto [merged, then, otherwise] : llvm::zip(state.phases, after[0].phases, after[1].phases)) {
    merged = after[0].isDead ? otherwise : then;
    if (then == otherwise || after[0].isDead || after[1].isDead)
      continue;
    merged.clear();
    mergePhases(merged, then, conditions[0]);
    mergePhases(merged, otherwise, conditions[1]);
  }
  for (const unsigned side : {0, 1}) {
    SmallVector<const Step *> added;
    for (const Step *step = after[side].path.invariants; step != before.path.invariants;
         step = step->previous)
      added.push_back(step);
    for (const Step *step : llvm::reverse(added))
      addInvariant(terms.implies(conditions[side], step->condition), step->subject);
  }
  for (auto [result, then, otherwise] : llvm::zip(branch.getResults(), results[0], results[1]))
    define(result, then && otherwise ? terms.choice(condition, then, otherwise)
                   : then            ? then
                                     : otherwise);
}

Term Tracer::traceBarrierCount(simt::BarrierCountOp op) {
  const Term predicate = read(op.getPredicate()), zero = terms.number(0);
  const Term threads =
      terms.mul(launch.blockSize[0], terms.mul(launch.blockSize[1], launch.blockSize[2]));
  const Term count = makeUnknown(Role::Derived, "count",
                                 Interval::of(0, kc::abi::max_block_threads), Level::Block);
  // If the count is not 0, the predicate is true in some thread.
  Substitution some;
  SmallVector<Term> exists;
  for (auto [id, size] : llvm::zip(launch.thread, launch.blockSize))
    if (!id->isConstant())
      exists.push_back(terms.lt(
          some[id] = makeUnknown(Role::Auxiliary, "voter", id->range, Level::Block), size));
  exists.push_back(terms.substitute(predicate, some));
  addInvariant(terms.all({terms.le(count, threads),
                          terms.choice(predicate, terms.lt(zero, count), terms.lt(count, threads)),
                          terms.implies(terms.lt(zero, count), terms.all(exists))}),
               count->symbol);
  return count;
}

Term Tracer::traceShuffle(simt::ShuffleOp op) {
  const Term value = read(op.getValue(), policy.isSigned(op)),
             size = terms.number(kc::abi::warp_size);
  if (value->level <= Level::Warp)
    return value;
  const Term distance = terms.mod(read(op.getDistance()), size),
             lane = terms.mod(launch.rank, size);
  Term source = distance;
  if (op.getMode() == simt::ShuffleMode::butterfly) {
    source = terms.bitXor(lane, distance);
  } else if (op.getMode() != simt::ShuffleMode::index) {
    source = op.getMode() == simt::ShuffleMode::up ? terms.sub(lane, distance)
                                                   : terms.add(lane, distance);
    source =
        terms.choice(terms.within(source, Interval::of(0, kc::abi::warp_size - 1)), source, lane);
  }
  // Each step of a reduction would double the term.
  constexpr unsigned maxFollowedDepth = 8;
  if (launch.rowsAreWarps && (value->depth <= maxFollowedDepth || source->level <= Level::Warp) &&
      !value->has(HasDerived))
    return terms.substitute(
        value, {{launch.thread[0],
                 terms.add(terms.mul(terms.div(launch.thread[0], size), size), source)}});
  return makeUnknown(value->has(HasData) ? Role::Derived : Role::Opaque, "shuffled",
                     value->range.meet(getTypeRange(op)), Level::Warp, source);
}

static Value stripBitcasts(Value value) {
  while (auto cast = value.getDefiningOp<arith::BitcastOp>())
    value = cast.getIn();
  return value;
}

/// The two operands of `op`, if their order does not matter.
static std::optional<std::pair<Value, Value>> getSymmetricOperands(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
    const Value a = select.getTrueValue(), b = select.getFalseValue();
    const bool picksExtreme = compare && compare.getPredicate() > arith::CmpIPredicate::ne &&
                              llvm::is_contained(compare->getOperands(), a) &&
                              llvm::is_contained(compare->getOperands(), b);
    return picksExtreme ? std::optional(std::pair(a, b)) : std::nullopt;
  }
  auto math = dyn_cast<simt::MathOp>(op);
  const bool commutes = op->hasTrait<OpTrait::IsCommutative>() ||
                        isa<LLVM::MaxNumOp, LLVM::MinNumOp>(op) ||
                        (math && llvm::is_contained({"fmaxf", "fminf"}, math.getFunction()));
  return commutes && op->getNumOperands() == 2
             ? std::optional(std::pair(op->getOperand(0), op->getOperand(1)))
             : std::nullopt;
}

/// After `v += shuffle_xor(v, bit)` for each of the five bits, all lanes hold the same value.
void Tracer::traceButterfly(Operation *op) {
  const auto operands = getSymmetricOperands(op);
  if (!operands)
    return;
  for (auto [own, other] : {*operands, std::pair(operands->second, operands->first)}) {
    auto shuffle = stripBitcasts(other).getDefiningOp<simt::ShuffleOp>();
    if (!shuffle || shuffle.getMode() != simt::ShuffleMode::butterfly ||
        shuffle->getBlock() != op->getBlock() || getLaneMask(shuffle) ||
        stripBitcasts(shuffle.getValue()) != stripBitcasts(own))
      continue;
    const Term bit = read(shuffle.getDistance()), before = get(own), after = get(op->getResult(0));
    if (!before || !after || !bit->isConstant() || bit->constant >= kc::abi::warp_size ||
        !exactLog2(bit->constant))
      continue;
    if (!op->getResult(0).getType().isInteger())
      trace.bindings.symmetric.insert(op);
    const unsigned ignored = ignoredLaneBits.lookup(before) | static_cast<int64_t>(bit->constant);
    if (ignored + 1 < kc::abi::warp_size)
      ignoredLaneBits[after] = ignored;
    else
      define(op->getResult(0),
             makeUnknown(op->getResult(0), after->has(HasData) ? Role::Derived : Role::Opaque,
                         Level::Warp));
  }
}

void Tracer::traceBarrier(Operation *op, Term members) {
  const Phases passed{{static_cast<unsigned>(trace.barriers.size()), counters, terms.truth(true)}};
  trace.barriers.push_back(counters);
  if (simt::spansWarps(op)) {
    for (const Reach reach : allReaches)
      if (orders(op, reach))
        state.phases[reach] = passed;
    for (Broadcast &broadcast : broadcasts)
      broadcast.precedesBarrier |= orders(op, InBlock);
    return;
  }
  trace.hasWarpBarriers = true;
  if (!members)
    members = terms.isZero(makeUnknown(Role::Opaque, "named", Interval::of(0, 1), Level::Thread));
  const Phases earlier = std::exchange(state.phases[InWarp], {});
  mergePhases(state.phases[InWarp], passed, members);
  mergePhases(state.phases[InWarp], earlier, terms.negate(members));
}

void Tracer::traceCollective(Operation *op) {
  const Term members = traceMembers(op);
  if (members)
    collectives.push_back({op, state.path, members});
  if (!isa<simt::ShuffleOp, simt::BallotOp>(op))
    traceBarrier(op, members);
  if (op->getNumResults() == 0 || !relevant.contains(op->getResult(0)))
    return;
  const Value result = op->getResult(0);
  if (isProbing)
    define(result, makeUnknown(result, Role::Derived, Level::Launch));
  else if (auto count = dyn_cast<simt::BarrierCountOp>(op))
    define(result, traceBarrierCount(count));
  else if (auto shuffle = dyn_cast<simt::ShuffleOp>(op))
    define(result, traceShuffle(shuffle));
  else
    define(result, traceBallot(cast<simt::BallotOp>(op), members));
}

void Tracer::traceOp(Operation *op) {
  auto access = dyn_cast<simt::AccessOpInterface>(op);
  const bool isAlwaysTraced = access ? !launch.isCuda || !access.getBuffer().getType().isReadOnly()
                                     : simt::isCollective(op);
  if (!relevant.contains(op) && (requirements || !isAlwaysTraced))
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
      requirements->emplace_back(
          require, terms.implies(terms.all(getConditions(state.path.guards)), condition));
    return;
  }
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
  else if (!traceBoolean(op) && !traceInteger(op))
    traceOpaque(op);
  if (!isPoison && !isProbing)
    traceButterfly(op);
}

void Tracer::traceBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    if (!state.isDead && !terms.budget.isSpent())
      traceOp(&op);
}

void Tracer::run(simt::KernelOp kernel) {
  const Terms::Scope scope(terms);
  state.phases.fill({Phase{0, {}, terms.truth(true)}});
  traceBlock(kernel.getBody().front());
}

SmallVector<std::pair<simt::RequireOp, Term>> traceRequirements(simt::KernelOp kernel, Terms &terms,
                                                                Launch &launch,
                                                                const OverflowPolicy &policy) {
  DependenceClosure relevant;
  kernel.walk([&](simt::RequireOp require) { relevant.add(require); });
  SmallVector<std::pair<simt::RequireOp, Term>> requirements;
  Trace trace;
  Tracer tracer(terms, launch, policy, relevant, trace);
  tracer.requirements = &requirements;
  tracer.run(kernel);
  return requirements;
}

void traceKernel(simt::KernelOp kernel, Terms &terms, Launch &launch, const OverflowPolicy &policy,
                 Trace &trace) {
  const DependenceClosure relevant = findRelevantValues(kernel);
  Tracer(terms, launch, policy, relevant, trace).run(kernel);
}

} // namespace kernelc::prover
