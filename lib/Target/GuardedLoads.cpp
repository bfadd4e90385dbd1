// A narrow element that is loaded behind a guard, or else is padding, gets widened next. LLVM would
// move that into the guard, to fold it for the padding. A thread then waits for each such load
// before it starts the next, so the optimiser is not shown what becomes of the element.

#include "kernelc/Target/PTX.h"

#include "llvm/IR/IRBuilder.h"

using namespace llvm;

namespace kernelc {

static constexpr StringLiteral veilPrefix = "kc.veil.";

static bool joinsLoadAndPadding(const PHINode &join) {
  return join.getType()->isIntegerTy() && join.getType()->getIntegerBitWidth() < 32 &&
         join.getNumIncomingValues() == 2 && any_of(join.incoming_values(), IsaPred<LoadInst>) &&
         any_of(join.incoming_values(), IsaPred<Constant>);
}

void veilGuardedLoads(Module &module) {
  for (Function &function : module)
    for (BasicBlock &block : function)
      for (PHINode &join : block.phis()) {
        if (!joinsLoadAndPadding(join))
          continue;
        Type *type = join.getType();
        auto *veil = cast<Function>(
            module
                .getOrInsertFunction((veilPrefix + Twine(type->getIntegerBitWidth())).str(), type,
                                     type)
                .getCallee());
        veil->setDoesNotAccessMemory();
        veil->setDoesNotThrow();
        veil->setWillReturn();
        veil->setSpeculatable();
        CallInst *veiled = IRBuilder<>(&block, block.getFirstInsertionPt()).CreateCall(veil, &join);
        join.replaceUsesWithIf(veiled, [&](Use &use) { return use.getUser() != veiled; });
      }
}

void unveilGuardedLoads(Module &module) {
  for (Function &veil : make_early_inc_range(module)) {
    if (!veil.getName().starts_with(veilPrefix))
      continue;
    for (User *user : make_early_inc_range(veil.users())) {
      auto *call = cast<CallInst>(user);
      call->replaceAllUsesWith(call->getArgOperand(0));
      call->eraseFromParent();
    }
    veil.eraseFromParent();
  }
}

} // namespace kernelc
