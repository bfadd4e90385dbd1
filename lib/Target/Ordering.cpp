// LLVM's NVPTX back end drops the ordering and the scope of an `atomicrmw`: it always emits a
// relaxed instruction at device scope.

#include "kernelc/Target/PTX.h"

#include "llvm/CodeGen/AtomicExpandUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc {

static void createExchange(IRBuilderBase &builder, Value *address, Value *expected, Value *value,
                           Align alignment, AtomicOrdering ordering, SyncScope::ID scope,
                           Value *&succeeded, Value *&old, Instruction *) {
  Type *bits = builder.getIntNTy(value->getType()->getPrimitiveSizeInBits());
  Value *pair = builder.CreateAtomicCmpXchg(address, builder.CreateBitCast(expected, bits),
                                            builder.CreateBitCast(value, bits), alignment, ordering,
                                            AtomicOrdering::Monotonic, scope);
  succeeded = builder.CreateExtractValue(pair, 1);
  old = builder.CreateBitCast(builder.CreateExtractValue(pair, 0), value->getType());
}

static void fenceUpdate(AtomicRMWInst &update) {
  const AtomicOrdering ordering = update.getOrdering();
  const SyncScope::ID scope = update.getSyncScopeID();
  IRBuilder<> builder(&update);
  if (isReleaseOrStronger(ordering))
    builder.CreateFence(
        ordering == AtomicOrdering::SequentiallyConsistent ? ordering : AtomicOrdering::Release,
        scope);
  builder.SetInsertPoint(update.getNextNode());
  if (isAcquireOrStronger(ordering))
    builder.CreateFence(AtomicOrdering::Acquire, scope);
  update.setOrdering(AtomicOrdering::Monotonic);
  // A compare-and-swap does keep its scope.
  if (scope == SyncScope::System)
    expandAtomicRMWToCmpXchg(&update, createExchange);
}

void makeOrderingExplicit(Module &module) {
  SmallVector<AtomicRMWInst *> updates;
  for (Function &function : module) {
    for (Instruction &instruction : instructions(function)) {
      if (auto *update = dyn_cast<AtomicRMWInst>(&instruction))
        updates.push_back(update);
      // Assembly that touches memory may hold a barrier, and MLIR cannot say so.
      if (auto *call = dyn_cast<CallInst>(&instruction))
        if (auto *text = dyn_cast<InlineAsm>(call->getCalledOperand());
            text && StringRef(text->getConstraintString()).contains("~{memory}"))
          call->setConvergent();
    }
  }
  for (AtomicRMWInst *update : updates)
    fenceUpdate(*update);
}

} // namespace kernelc
