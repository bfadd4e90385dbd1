#include "Order/Fences.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using Ordering = LLVM::AtomicOrdering;

namespace kernelc::prover {

bool isBefore(Operation *a, Operation *b) {
  if (!a || !b)
    return false;
  while (!a->getParentOp()->isProperAncestor(b))
    a = a->getParentOp();
  Operation *beside = a->getBlock()->findAncestorOpInBlock(*b);
  return beside && a->isBeforeInBlock(beside);
}

SmallVector<Operation *> getDominators(Operation *op) {
  SmallVector<Operation *> dominators;
  for (; !isa<simt::KernelOp>(op); op = op->getParentOp())
    for (Operation *earlier = op->getPrevNode(); earlier; earlier = earlier->getPrevNode())
      dominators.push_back(earlier);
  return dominators;
}

/// `not_atomic` unless the op's scope takes in threads at `distance`.
static Ordering getOrdering(Operation *op, Distance distance) {
  return llvm::TypeSwitch<Operation *, Ordering>(op)
      .Case<simt::FenceOp, simt::AtomicLoadOp, simt::AtomicStoreOp, simt::AtomicUpdateOp,
            simt::AtomicCasOp>([&](auto atomic) {
        const bool reaches = !crossesBlocks(distance) || atomic.getScope() != simt::Scope::block;
        return reaches ? atomic.getOrdering() : Ordering::not_atomic;
      })
      .Default(Ordering::not_atomic);
}

bool releases(Operation *op, Distance distance) {
  return llvm::is_contained({Ordering::release, Ordering::acq_rel, Ordering::seq_cst},
                            getOrdering(op, distance));
}

bool acquires(Operation *op, Distance distance) {
  return llvm::is_contained({Ordering::acquire, Ordering::acq_rel, Ordering::seq_cst},
                            getOrdering(op, distance));
}

bool isAtomic(Operation *op, Distance distance) {
  return !isa<simt::FenceOp>(op) && getOrdering(op, distance) != Ordering::not_atomic;
}

Operation *findFenceAfter(Operation *access, bool (*accepts)(Operation *, Distance),
                          Distance distance) {
  for (Operation *outer = access; !isa<simt::KernelOp>(outer); outer = outer->getParentOp())
    for (Operation *op = outer->getNextNode(); op; op = op->getNextNode())
      if (isa<simt::FenceOp>(op) && accepts(op, distance))
        return op;
  return nullptr;
}

Term isEarlier(Terms &terms, const Moment &a, const Moment &b) {
  Term earlier = terms.truth(a.position < b.position);
  for (size_t loop = llvm::mismatch(a.loops, b.loops).first - a.loops.begin(); loop-- > 0;) {
    const Term mine = a.iteration[loop], theirs = b.iteration[loop];
    earlier = terms.any({terms.lt(mine, theirs), terms.all({terms.eq(mine, theirs), earlier})});
  }
  return earlier;
}

bool isStrong(Operation *op) {
  return isAtomic(op, Distance::SameBlock) || simt::hasMark<simt::UncachedMark>(op);
}

} // namespace kernelc::prover
