// Barriers, votes and shuffles.

#include "Trace/Tracer.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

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
  if (hasPrefixSums) {
    const Term one = asNumber(predicate);
    const Sums sums = getSums(op, one, 0, getNaturalRange());
    describeSums(sums, one, Number(1));
    addInvariant(terms.eq(count, getSum(sums, sums.size)), count->symbol);
  }
  return count;
}

SmallVector<Term, 1> Tracer::getRun(Operation *collective) {
  if (!simt::hasMark<simt::LanesMark>(collective))
    return {};
  return {terms.div(launch.rank, terms.number(simt::getLanes(collective)))};
}

static bool hasTicket(Term value) {
  bool found = false;
  forEachSubterm(value, [&](Term term) { found |= term->is(Role::Ticket); });
  return found;
}

Term Tracer::traceShuffle(simt::ShuffleOp op) {
  const Term value = read(op.getValue(), integers.isSigned(op)),
             size = terms.number(simt::getLanes(op));
  if (value->level <= Level::Warp)
    return value;
  const Term distance = terms.mod(read(op.getDistance()), terms.number(kc::abi::warp_size)),
             lane = terms.mod(launch.rank, size);
  Term source = distance;
  if (op.getMode() == simt::ShuffleMode::butterfly)
    source = terms.bitXor(lane, distance);
  else if (op.getMode() != simt::ShuffleMode::index)
    source = op.getMode() == simt::ShuffleMode::up ? terms.sub(lane, distance)
                                                   : terms.add(lane, distance);
  if (op.getMode() == simt::ShuffleMode::up || op.getMode() == simt::ShuffleMode::down ||
      simt::hasMark<simt::LanesMark>(op))
    source = terms.choice(terms.within(source, {Number(0), size->constant - 1}), source, lane);
  // Each step of a reduction would double the term.
  constexpr unsigned maxFollowedDepth = 8;
  const bool isFollowed =
      value->has(HasDerived)
          ? hasTicket(value) || (source->level < Level::Thread && policy.enforcesChecks)
          : value->depth <= maxFollowedDepth || source->level < Level::Thread;
  if (launch.rowsAreWarps && isFollowed)
    return terms.substitute(
        value, {{launch.thread[0],
                 terms.add(terms.mul(terms.div(launch.thread[0], size), size), source)}});
  SmallVector<Term> operands(getRun(op));
  operands.push_back(source);
  return makeUnknown(value->has(HasData) ? Role::Derived : Role::Opaque, "shuffled",
                     value->range.meet(getTypeRange(op)), Level::Warp, operands);
}

Term Tracer::traceReduction(simt::ReduceOp op) {
  using enum simt::Reduction;
  const simt::Reduction kind = op.getKind();
  const bool isSigned =
      kind == add ? integers.isSigned(op) : kind == min_signed || kind == max_signed;
  const Term value = read(op.getValue(), isSigned);
  const Interval type = Interval::ofType(32, isSigned);
  const Term result = makeUnknown(value->has(HasData) ? Role::Derived : Role::Opaque, "reduced",
                                  kind == add ? type : value->range.meet(type), Level::Warp);
  if (kind != add)
    addInvariant(kind <= min_unsigned ? terms.le(result, value) : terms.le(value, result),
                 result->symbol);
  return convert(result, op.getType(), isSigned, integers.isSigned(op));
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
/// Two lanes compute `op` with its operands swapped, which for floats takes a binding.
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
    if (!before || !after || !bit->isConstant() || bit->constant >= simt::getLanes(shuffle) ||
        !exactLog2(bit->constant))
      continue;
    if (!op->getResult(0).getType().isInteger())
      trace.bindings.symmetric.insert(op);
    const unsigned ignored = ignoredLaneBits.lookup(before) | static_cast<int64_t>(bit->constant);
    const Value result = op->getResult(0);
    // Bits beyond the run's may have been ignored already, by a wider butterfly.
    if ((~ignored & (simt::getLanes(shuffle) - 1)) != 0)
      ignoredLaneBits[after] = ignored;
    else
      redefine(result,
               asValue(makeUnknown(after->has(HasData) ? Role::Derived : Role::Opaque, "value",
                                   getTypeRange(result), Level::Warp, getRun(shuffle)),
                       result.getType()));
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
  mergePhases(terms, state.phases[InWarp], passed, members);
  mergePhases(terms, state.phases[InWarp], earlier, terms.negate(members));
}

void Tracer::traceCollective(Operation *op) {
  Collective &collective = trace.collectives.emplace_back(Collective{
      op, state.path, terms.truth(true), terms.truth(false), counters, tracedOps, progress});
  if (getLaneMask(op) || simt::hasMark<simt::LanesMark>(op))
    traceMembers(collective);
  const Term members = collective.members;
  if (isa<simt::BarrierOp, simt::BarrierCountOp>(op)) {
    collective.barrier = trace.barriers.size();
    traceBarrier(op, members);
  }
  if (isa<simt::MmaOp, simt::SpreadRowsOp>(op)) {
    for (const Value result : op->getResults())
      if (relevant.contains(result))
        define(result, makeUnknown(result, Role::Derived, Level::Thread));
    return;
  }
  if (op->getNumResults() == 0 || !relevant.contains(op->getResult(0)))
    return;
  const Value result = op->getResult(0);
  laneSets.erase(result);
  if (isProbing)
    define(result, makeUnknown(result, Role::Derived, Level::Launch));
  else if (auto count = dyn_cast<simt::BarrierCountOp>(op))
    define(result, traceBarrierCount(count));
  else if (auto shuffle = dyn_cast<simt::ShuffleOp>(op))
    define(result, traceShuffle(shuffle));
  else if (auto match = dyn_cast<simt::MatchOp>(op))
    define(result, traceMatch(match));
  else if (auto reduce = dyn_cast<simt::ReduceOp>(op))
    define(result, traceReduction(reduce));
  else
    define(result, traceBallot(cast<simt::BallotOp>(op), members));
}

} // namespace kernelc::prover
