// LLVM deletes a loop without effects only if it is sure to end, and optimises what follows the
// others by their exit tests. ptxas would delete those too.

#include "kernelc/Target/PTX.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"

using namespace llvm;

namespace kernelc {

static bool isDead(const Loop &loop) {
  auto isInside = [&](const User *user) { return loop.contains(cast<Instruction>(user)); };
  return all_of(loop.blocks(), [&](const BasicBlock *block) {
    return all_of(*block, [&](const Instruction &instruction) {
      const bool hasEffect = instruction.mayWriteToMemory() && !isAssumeLikeIntrinsic(&instruction);
      return !hasEffect && all_of(instruction.users(), isInside);
    });
  });
}

void keepEndlessLoops(Module &module) {
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    const DominatorTree dominators(function);
    const LoopInfo loops(dominators);
    // Inner loops first, since an effect in one keeps those around it too.
    for (const SmallVector<Loop *, 4> preorder = loops.getLoopsInPreorder();
         const Loop *loop : reverse(preorder)) {
      if (!isDead(*loop))
        continue;
      // Only a profiler notices this event.
      IRBuilder<> builder(loop->getHeader()->getTerminator());
      builder.CreateCall(InlineAsm::get(FunctionType::get(builder.getVoidTy(), /*isVarArg=*/false),
                                        "pmevent 0;", "", /*hasSideEffects=*/true));
    }
  }
}

} // namespace kernelc
