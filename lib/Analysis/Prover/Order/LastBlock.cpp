#include "Order/LastBlock.h"

#include "Order/Fences.h"
#include "Order/Flags.h"
#include "Order/Lingering.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {
namespace {

class LastBlock final : public OrderRule {
public:
  LastBlock(Inquiry &inquiry, const Access &draw);
  bool holdsInvariant() const;

  Term orders(Distance distance, Occurrence first, Occurrence second) const override;
  bool treatsAlike(const Access &a, const Access &b) const override {
    return isReleased(a) == isReleased(b) && isAcquired(a) == isAcquired(b) &&
           isFenced(a) == isFenced(b);
  }
  bool keepsProgramOrder() const override { return true; }
  void assume(Occurrence first, Occurrence second) const override;

private:
  bool isOnlyWriter() const;
  Term inOtherBlock(Term term) const {
    return inquiry.launch.inOtherThread(term, [](Term) { return false; });
  }
  /// That a draw which `premises` depend on is the last one.
  Term isLast(Term premises) const;
  /// Under which condition `access` is sure to be over, for the whole device, when its block draws.
  Term isReleased(const Access &access) const;
  /// Under which condition `access` comes after `op` of the thread that draws.
  Term follows(const Access &access, Operation *op) const;
  /// Under which condition a fence stands between the draw and `access`.
  Term isFenced(const Access &access) const;
  /// The same, or `access` needs none in practice.
  Term isAcquired(const Access &access) const;

  Inquiry &inquiry;
  Terms &terms;
  const Access &draw;
  Term isDrawer, lastNumber;
  /// The ids that pick the counter. The blocks that agree on them are a group.
  SmallVector<Term> groupIds;
  /// The latest ones that come before the draw whichever way it is reached. May be null.
  Operation *fence = nullptr, *barrier = nullptr, *barrierBeforeFence = nullptr;
};

} // namespace

LastBlock::LastBlock(Inquiry &inquiry, const Access &draw)
    : inquiry(inquiry), terms(inquiry.terms), draw(draw),
      isDrawer(terms.all(getConditions(draw.path.guards))) {
  Term blocks = terms.number(1);
  for (auto [id, size] : llvm::zip(inquiry.launch.block, inquiry.launch.gridSize)) {
    if (!id->isConstant() && occursIn(id, draw.address[0]))
      groupIds.push_back(id);
    else
      blocks = terms.mul(blocks, size);
  }
  lastNumber = terms.add(blocks, -1);
  if (releases(draw.op, Distance::OtherBlock))
    fence = draw.op;
  for (Operation *op : getDominators(draw.op)) {
    if (!fence && isa<simt::FenceOp>(op) && releases(op, Distance::OtherBlock))
      fence = op;
    if (!barrier && prover::orders(op, InBlock))
      barrier = op;
    if (!barrierBeforeFence && fence && prover::orders(op, InBlock))
      barrierBeforeFence = op;
  }
}

/// A plain store to the counter needs no test here, since it races with a draw unless it is after
/// them all.
bool LastBlock::isOnlyWriter() const {
  simt::AccessOpInterface own = draw.op;
  auto getLength = [](simt::AccessOpInterface op) {
    return llvm::divideCeilSigned(simt::getStoredBytes(op.getAccessedType()),
                                  op.getBuffer().getType().getElementBytes());
  };
  const Term counter = inOtherBlock(draw.address[0]);
  return llvm::all_of(inquiry.trace.accesses, [&](const Access &access) {
    simt::AccessOpInterface op = access.op;
    if (&access == &draw || op.getBuffer() != own.getBuffer() || !isWrite(op) ||
        isa<simt::StoreOp>(op))
      return true;
    const Term premises = terms.all(getPremises(access.path, access.address));
    const Term overlaps = terms.within(terms.sub(access.address[0], counter),
                                       Interval::of(1 - getLength(op), getLength(own) - 1));
    const Term resetsOwn = terms.all({isLast(premises), terms.eq(counter, draw.address[0])});
    return inquiry.isImpossible(terms.all({premises, overlaps, terms.negate(resetsOwn)}));
  });
}

bool LastBlock::holdsInvariant() const {
  Launch &launch = inquiry.launch;
  auto inSameBlock = [&](Term term) {
    return launch.inOtherThread(term, [](Term variable) { return !variable->is(Role::ThreadId); });
  };
  auto differ = [&](ArrayRef<Term> ids, Move move) {
    return terms.negate(terms.eq(ids, llvm::map_to_vector(ids, move)));
  };
  const Term drawsTwice =
      terms.all({isDrawer, inSameBlock(isDrawer), differ(launch.thread, inSameBlock)});
  const Term groupsShareCounter =
      terms.all({terms.eq(draw.address[0], inOtherBlock(draw.address[0])),
                 differ(groupIds, [&](Term id) { return inOtherBlock(id); })});
  auto update = cast<simt::AtomicUpdateOp>(*simt::AccessOpInterface(draw.op));
  const bool counts =
      update.getKind() == LLVM::AtomicBinOp::uinc_wrap
          ? inquiry.isImpossible(terms.all({isDrawer, terms.lt(draw.operand, lastNumber)}))
          : isAtomicAddition(update) && draw.operand == terms.number(1);
  return counts && inquiry.isImpossible(drawsTwice) && inquiry.isImpossible(groupsShareCounter) &&
         isOnlyWriter();
}

Term LastBlock::orders(Distance distance, Occurrence first, Occurrence second) const {
  if (!crossesBlocks(distance))
    return terms.truth(false);
  auto comesAfter = [&](Occurrence late, Occurrence early) {
    return terms.all({isLast(late.premises), late.move(isAcquired(*late.access)),
                      early.move(isReleased(*early.access))});
  };
  // Two blocks of one group cannot both be the last.
  const Term areBothLast = terms.all({isLast(first.premises), isLast(second.premises)});
  return terms.all(
      {terms.eq(first.move(draw.address[0]), second.move(draw.address[0])),
       terms.any({areBothLast, comesAfter(first, second), comesAfter(second, first)})});
}

void LastBlock::assume(Occurrence first, Occurrence second) const {
  if (inquiry.policy.enforcesChecks)
    return;
  inquiry.assume({Assumption::Kind::CounterStartsAtZero, draw.op});
  // Accesses to the counter itself are in order without a fence.
  if (first.access == &draw || second.access == &draw)
    return;
  for (const Occurrence &each : {first, second})
    if (!isLast(each.premises)->isFalse() && isFenced(*each.access)->isFalse())
      inquiry.assume({Assumption::Kind::LastBlockNeedsNoFence, each.access->op});
}

Term LastBlock::isReleased(const Access &access) const {
  if (isDeferred(access))
    return terms.truth(false);
  Operation *own = findFenceAfter(access.op, releases);
  // CUDA's custom is for each thread to fence before the barrier, which PTX's model does not count.
  if (&access == &draw || (!inquiry.policy.enforcesChecks && isBefore(own, barrier)) ||
      isBefore(access.op, barrierBeforeFence))
    return terms.truth(true);
  // Without a barrier, only the thread that draws has waited for its own accesses.
  return isBefore(own, draw.op) || isBefore(access.op, fence) ? isDrawer : terms.truth(false);
}

Term LastBlock::follows(const Access &access, Operation *op) const {
  if (!isBefore(op, access.op))
    return terms.truth(false);
  const bool hasBarrier = llvm::any_of(getDominators(access.op), [&](Operation *earlier) {
    return prover::orders(earlier, InBlock) && isBefore(op, earlier);
  });
  return hasBarrier ? terms.truth(true) : isDrawer;
}

Term LastBlock::isFenced(const Access &access) const {
  Operation *own = acquires(draw.op, Distance::OtherBlock) ? static_cast<Operation *>(draw.op)
                                                           : findFenceAfter(draw.op, acquires);
  // A fence that all threads run counts for the one that draws, and so for those that wait for it.
  SmallVector<Term> cases{follows(access, own)};
  bool hasFence = false, hasBarrier = false;
  for (Operation *op : getDominators(access.op)) {
    if (!isBefore(draw.op, op))
      break;
    hasFence |= isa<simt::FenceOp>(op) && acquires(op, Distance::OtherBlock);
    if (hasFence)
      cases.push_back(hasBarrier || (prover::orders(op, InBlock) && !inquiry.policy.enforcesChecks)
                          ? terms.truth(true)
                          : isDrawer);
    else
      hasBarrier |= prover::orders(op, InBlock);
  }
  return terms.any(cases);
}

Term LastBlock::isAcquired(const Access &access) const {
  // Only a plain read can be served from a stale line of the block's own cache.
  const bool isCounter = simt::AccessOpInterface(access.op).getBuffer() ==
                             simt::AccessOpInterface(draw.op).getBuffer() &&
                         isStrong(access.op);
  return isCounter ||
                 (!inquiry.policy.enforcesChecks && (isWrite(access.op) || isStrong(access.op)))
             ? follows(access, draw.op)
             : isFenced(access);
}

Term LastBlock::isLast(Term premises) const {
  SmallVector<Term> cases;
  // A number that another thread of the block has passed on differs only in its operands.
  forEachSubterm(premises, [&](Term term) {
    if (term->kind == draw.result->kind && term->symbol == draw.result->symbol &&
        term->site == draw.result->site && (term->symbol || term->site))
      cases.push_back(terms.eq(term, lastNumber));
  });
  return terms.any(cases);
}

void addLastBlockRules(Inquiry &inquiry, OrderRules &rules) {
  for (const Access &access : inquiry.trace.accesses) {
    auto update = dyn_cast<simt::AtomicUpdateOp>(*simt::AccessOpInterface(access.op));
    if (!update || !access.result || !access.operand ||
        !startsAtZero(inquiry.policy, update.getBuffer()) ||
        !isAtomic(update, Distance::OtherBlock) || update->getParentOfType<LoopLikeOpInterface>() ||
        access.address[0]->level > Level::Block || access.address[0]->has(HasUnknown))
      continue;
    if (auto rule = std::make_unique<LastBlock>(inquiry, access); rule->holdsInvariant())
      rules.push_back(std::move(rule));
  }
}

} // namespace kernelc::prover
