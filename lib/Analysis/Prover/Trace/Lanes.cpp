// The masks of CUDA's warp collectives, as conditions on a thread and one other lane of its warp.

#include "Trace/Enumerate.h"
#include "Trace/Tracer.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

Value getLaneMask(Operation *collective) {
  return cast<simt::CollectiveOpInterface>(collective).getMask();
}

static Term isAmong(Terms &terms, Term lane, uint32_t lanes) {
  SmallVector<Term> runs;
  for (uint64_t rest = lanes; rest != 0;) {
    const int low = llvm::countr_zero(rest), count = llvm::countr_one(rest >> low);
    runs.push_back(terms.within(lane, Interval::of(low, low + count - 1)));
    rest &= ~uint64_t{0} << (low + count);
  }
  return terms.any(runs);
}

/// For a mask that depends only on the lane, the sets of lanes that name themselves and agree.
static std::optional<std::map<uint32_t, uint32_t>> findGroups(Terms &terms, const Launch &launch,
                                                              Term mask) {
  const Term x = launch.thread[0], otherRows = terms.sub(launch.rank, x);
  const Interval ranks = terms.getRange(launch.rank);
  const Number size(kc::abi::warp_size);
  const Term warp = terms.variable(
      {Role::Auxiliary, "warp", {floorDiv(ranks.low, size), floorDiv(ranks.high, size)}});
  std::map<uint32_t, uint32_t> groups;
  for (const unsigned lane : llvm::seq<unsigned>(kc::abi::warp_size)) {
    const Term rank = terms.add(terms.scale(warp, size), lane);
    const Term own =
        x->isConstant() ? mask : terms.substitute(mask, {{x, terms.sub(rank, otherRows)}});
    if (!dependsOnlyOn(own, warp))
      return std::nullopt;
    auto evaluateIn = [&](const Number &number) {
      return static_cast<uint32_t>(static_cast<int64_t>(
          mod(Valuation().evaluate(own, [&](Term) { return number; }), powerOfTwo(32))));
    };
    const uint32_t bits = evaluateIn(warp->range.low);
    for (Number other = warp->range.low + 1; other <= warp->range.high && !own->isConstant();
         ++other)
      if (evaluateIn(other) != bits)
        return std::nullopt;
    groups[bits] |= bits & (1U << lane);
  }
  return groups;
}

void Tracer::traceMembers(Collective &collective) {
  Operation *op = collective.op;
  if (simt::hasMark<simt::LanesMark>(op)) {
    const Term lanes = terms.number(simt::getLanes(op));
    collective.members = terms.eq(terms.div(launch.lane, lanes), terms.div(launch.partner, lanes));
    return;
  }
  const Value operand = getLaneMask(op);
  const Term mask = read(operand);
  if (const Term voted = ballots.lookup(mask)) {
    const Term x = launch.thread[0];
    collective.members = terms.all(
        {voted,
         terms.substitute(voted, {{x, terms.add(terms.sub(x, launch.lane), launch.partner)}})});
    collective.isStray = terms.negate(voted);
    return;
  }
  const auto groups = isProbing ? std::nullopt : findGroups(terms, launch, mask);
  if (!groups) {
    if (!isProbing && !operand.getDefiningOp<simt::ActiveLanesOp>())
      trace.unknownMasks.insert(op);
    collective.members = nullptr;
    return;
  }
  SmallVector<Term> together;
  uint32_t named = 0;
  for (const auto &[bits, lanes] : *groups) {
    const Term isIn = isAmong(terms, launch.lane, lanes);
    together.push_back(terms.all({isIn, isAmong(terms, launch.partner, lanes)}));
    named |= lanes;
    // A lane that is named but gives another mask stays away, as if behind a branch.
    if (lanes != 0 && lanes != bits && !simt::isUnsafe(op))
      trace.forks.push_back({op, state.path, isIn, op, state.path,
                             isAmong(terms, launch.partner, bits), counters,
                             trace.collectives.size() - 1});
  }
  collective.members = terms.any(together);
  collective.isStray = isAmong(terms, launch.lane, ~named);
}

/// Whether `condition` is the same in all the threads of a block that have the same lane.
static bool dependsOnlyOnLane(Terms &terms, const Launch &launch, Term condition) {
  const Term x = launch.thread[0];
  if (!launch.rowsAreWarps || x->isConstant())
    return false;
  const Number size(kc::abi::warp_size);
  const Term lane = terms.variable({Role::Auxiliary, "lane", {Number(0), size - 1}});
  const Term warp = terms.variable(
      {Role::Auxiliary, "warp", {Number(0), floorDiv(x->range.high, size)}, Level::Warp});
  return terms.substitute(condition, {{x, terms.add(terms.scale(warp, size), lane)}})->level <=
         Level::Block;
}

Term Tracer::traceBallot(simt::BallotOp op, Term members) {
  const Term predicate = read(op.getPredicate());
  const Role role = predicate->has(HasData) ? Role::Derived : Role::Opaque;
  if (simt::hasMark<simt::LanesMark>(op)) {
    const Term ballot = makeUnknown(role, "ballot", {Number(0), powerOfTwo(simt::getLanes(op)) - 1},
                                    Level::Warp, getRun(op));
    defineLaneSet(op, ballot, predicate, nullptr);
    return ballot;
  }
  if (!members || !members->isTrue())
    return makeUnknown(role, "ballot", getTypeRange(op), members ? Level::Warp : Level::Thread,
                       read(getLaneMask(op)));
  // Whole warps that all vote on the same things get the same result.
  const Term voted = terms.all({predicate, terms.all(getConditions(state.path.guards))});
  const bool isSameInBlock = launch.hasOnlyWholeWarps() && dependsOnlyOnLane(terms, launch, voted);
  const Term ballot = makeUnknown(op, role, isSameInBlock ? Level::Block : Level::Warp);
  if (launch.partner && launch.rowsAreWarps && !launch.thread[0]->isConstant())
    ballots[ballot] = voted;
  defineLaneSet(op, ballot, predicate, nullptr);
  return ballot;
}

} // namespace kernelc::prover
