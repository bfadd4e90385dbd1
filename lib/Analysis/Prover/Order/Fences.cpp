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
        const bool reaches =
            distance != Distance::OtherBlock || atomic.getScope() != simt::Scope::block;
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

bool isStrong(Operation *op) {
  return isAtomic(op, Distance::SameBlock) || simt::hasMark<simt::UncachedMark>(op);
}

} // namespace kernelc::prover
