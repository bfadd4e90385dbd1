#include "Order/LastBlock.h"

using namespace mlir;

namespace kernelc::prover {

/// In the order of the text. Neither may hold the other. False if either is null.
static bool isBefore(Operation *a, Operation *b) {
  if (!a || !b)
    return false;
  while (!a->getParentOp()->isProperAncestor(b))
    a = a->getParentOp();
  Operation *beside = a->getBlock()->findAncestorOpInBlock(*b);
  return beside && a->isBeforeInBlock(beside);
}

static bool fencesDevice(Operation *op) {
  auto fence = dyn_cast<simt::FenceOp>(op);
  return fence && fence.getScope() != simt::Scope::block;
}

/// The first fence that every thread reaches once it has run `access`, or null.
static Operation *findFenceAfter(Operation *access) {
  for (Operation *outer = access; !isa<simt::KernelOp>(outer); outer = outer->getParentOp())
    for (Operation *op = outer->getNextNode(); op; op = op->getNextNode())
      if (fencesDevice(op))
        return op;
  return nullptr;
}

LastBlock::LastBlock(Inquiry &inquiry, const Access &draw) : inquiry(&inquiry), draw(&draw) {
  Terms &terms = inquiry.terms;
  const auto &[x, y, z] = inquiry.launch.gridSize;
  lastNumber = terms.add(terms.mul(x, terms.mul(y, z)), -1);
  for (Operation *outer = draw.op; outer != inquiry.kernel; outer = outer->getParentOp()) {
    for (Operation *op = outer->getPrevNode(); op; op = op->getPrevNode()) {
      if (!fence && fencesDevice(op))
        fence = op;
      if (!barrier && prover::orders(op, InBlock))
        barrier = op;
      if (!barrierBeforeFence && fence && prover::orders(op, InBlock))
        barrierBeforeFence = op;
    }
  }
}

/// A plain store to the counter needs no test here, since it races with a draw unless it is after
/// them all.
bool LastBlock::isOnlyWriter() const {
  Terms &terms = inquiry->terms;
  simt::AccessOpInterface own = draw->op;
  auto getLength = [](simt::AccessOpInterface op) {
    return llvm::divideCeilSigned(simt::getStoredBytes(op.getAccessedType()),
                                  op.getBuffer().getType().getElementBytes());
  };
  return llvm::all_of(inquiry->trace.accesses, [&](const Access &access) {
    simt::AccessOpInterface op = access.op;
    if (&access == draw || op.getBuffer() != own.getBuffer() || !isWrite(op) ||
        isa<simt::StoreOp>(op))
      return true;
    const Term premises = terms.all(getPremises(access.path, access.address));
    const Term overlaps = terms.within(terms.sub(access.address[0], draw->address[0]),
                                       Interval::of(1 - getLength(op), getLength(own) - 1));
    return inquiry->isImpossible(terms.all({premises, overlaps, terms.negate(isLast(premises))}));
  });
}

std::unique_ptr<OrderRule> LastBlock::recognise(Inquiry &inquiry, const Access &access) {
  Terms &terms = inquiry.terms;
  Launch &launch = inquiry.launch;
  auto update = dyn_cast<simt::AtomicUpdateOp>(*simt::AccessOpInterface(access.op));
  if (!update || !access.result || !access.operand || !update.getBuffer().getType().isSlice() ||
      update.getScope() == simt::Scope::block || update->getParentOfType<LoopLikeOpInterface>() ||
      !access.address[0]->isKnownAtLaunch())
    return nullptr;
  const LastBlock found(inquiry, access);
  const Term guards = terms.all(getConditions(access.path.guards));
  auto inSecond = [&](Term term) {
    return launch.inOtherThread(
        term, [](Term variable) { return !variable->is(Symbol::Role::ThreadId); });
  };
  const Term areTwo =
      terms.negate(terms.eq(launch.thread, llvm::map_to_vector(launch.thread, inSecond)));
  const bool counts =
      update.getKind() == LLVM::AtomicBinOp::uinc_wrap
          ? inquiry.isImpossible(terms.all({guards, terms.lt(access.operand, found.lastNumber)}))
          : isAtomicAddition(update) && access.operand == terms.number(1);
  if (!counts || !inquiry.isImpossible(terms.all({guards, inSecond(guards), areTwo})) ||
      !found.isOnlyWriter())
    return nullptr;
  return std::make_unique<LastBlock>(found);
}

Term LastBlock::orders(Distance distance, Occurrence first, Occurrence second,
                       MoveToSecond inSecond) const {
  Terms &terms = inquiry->terms;
  if (distance != Distance::OtherBlock)
    return terms.truth(false);
  const Term isFirstLast = isLast(first.premises), isSecondLast = inSecond(isLast(second.premises));
  return terms.any(
      {terms.all({isFirstLast, terms.any({isSecondLast, inSecond(isReleased(*second.access))})}),
       terms.all({isSecondLast, isReleased(*first.access)})});
}

Term LastBlock::isReleased(const Access &access) const {
  Terms &terms = inquiry->terms;
  Operation *own = findFenceAfter(access.op);
  if (&access == draw || isBefore(own, barrier) || isBefore(access.op, barrierBeforeFence))
    return terms.truth(true);
  // Without a barrier, only the thread that draws has waited for its own accesses.
  return isBefore(own, draw->op) || isBefore(access.op, fence)
             ? terms.all(getConditions(draw->path.guards))
             : terms.truth(false);
}

Term LastBlock::isLast(Term premises) const {
  SmallVector<Term> cases;
  // A number that another thread of the block has passed on differs only in its operands.
  forEachSubterm(premises, [&](Term term) {
    if (term->kind == draw->result->kind && term->symbol == draw->result->symbol &&
        term->site == draw->result->site && (term->symbol || term->site))
      cases.push_back(inquiry->terms.eq(term, lastNumber));
  });
  return inquiry->terms.any(cases);
}

} // namespace kernelc::prover
