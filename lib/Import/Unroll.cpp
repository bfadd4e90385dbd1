// Unrolls the loops over arrays of handles, since SROA needs constant subscripts.

#include "Importer.h"
#include "Veils.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

namespace kernelc::import {

/// Unrolls one loop, outermost first so that an inner one's trip count can become constant.
static bool unrollOneLoop(Function &function,
                          function_ref<bool(Instruction &, BasicBlock &)> wanted) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  AssumptionCache assumptions(function);
  const TargetLibraryInfoImpl libraryImpl(function.getParent()->getTargetTriple());
  TargetLibraryInfo library(libraryImpl);
  ScalarEvolution evolution(function, library, assumptions, dominators, loops);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    uint64_t size = 0;
    bool isWanted = false;
    for (BasicBlock *block : loop->blocks())
      for (Instruction &instruction : *block) {
        ++size;
        isWanted = isWanted || wanted(instruction, *loop->getHeader());
      }
    const unsigned trips = isWanted ? evolution.getSmallConstantTripCount(loop) : 0;
    if (trips == 0 || function.getInstructionCount() + trips * size > maxInstructions)
      continue;
    simplifyLoop(loop, &dominators, &loops, &evolution, &assumptions, nullptr, false);
    formLCSSARecursively(*loop->getOutermostLoop(), dominators, &loops, &evolution);
    Veils veils(*function.getParent());
    veils.hideLoopExits(loops, loop);
    UnrollLoopOptions options{};
    options.Count = trips;
    options.Force = true;
    const TargetTransformInfo target(function.getDataLayout());
    OptimizationRemarkEmitter remarks(&function);
    if (UnrollLoop(loop, options, &loops, &evolution, &dominators, &assumptions, &target, &remarks,
                   /*PreserveLCSSA=*/true) != LoopUnrollResult::Unmodified)
      return true;
  }
  return false;
}

bool unrollLoops(Importer &importer, Function &function,
                 function_ref<bool(Instruction &, BasicBlock &)> wanted) {
  bool changed = false;
  for (; unrollOneLoop(function, wanted); changed = true)
    simplify(importer, function);
  return changed;
}

} // namespace kernelc::import
