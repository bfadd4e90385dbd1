// Loops that carry a whole tile in registers.

#include "kernelc/Target/PTX.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace kernelc {
namespace {

/// The most instructions in a header that LLVM rotates.
constexpr size_t maxHeaderSize = 16;
/// Fewer constants are set in less time than a branch takes.
constexpr int64_t leastZeroed = 32;

/// LLVM moves an operation through a phi into the header, and then finds that too large to rotate.
/// With the test at the top, work that the body shares with the code after the loop rises into the
/// header too, ahead of the products that were to hide it.
struct RotateWideLoop : PassInfoMixin<RotateWideLoop> {
  static PreservedAnalyses run(Loop &loop, LoopAnalysisManager &manager,
                               LoopStandardAnalysisResults &analyses, LPMUpdater &updater) {
    return range_size(loop.getHeader()->phis()) > maxHeaderSize
               ? LoopRotatePass().run(loop, manager, analyses, updater)
               : PreservedAnalyses::all();
  }
};

} // namespace

void rotateWideLoopsFirst(PassBuilder &builder) {
  builder.registerPipelineStartEPCallback([](ModulePassManager &passes, OptimizationLevel) {
    passes.addPass(
        createModuleToFunctionPassAdaptor(createFunctionToLoopPassAdaptor(RotateWideLoop())));
  });
}

/// The back end sets a phi's register before the branch, whichever way that goes.
void keepZeroingOnItsPath(Module &module) {
  SmallVector<std::pair<BasicBlock *, BasicBlock *>> edges;
  for (Function &function : module)
    for (BasicBlock &block : function)
      for (BasicBlock *from : predecessors(&block))
        if (isa<BranchInst>(from->getTerminator()) && !from->getUniqueSuccessor() &&
            count_if(block.phis(), [&](const PHINode &phi) {
              return isa<ConstantFP, ConstantInt>(phi.getIncomingValueForBlock(from));
            }) >= leastZeroed)
          edges.emplace_back(from, &block);
  for (auto [from, to] : edges) {
    // An empty block would be merged away again.
    IRBuilder<> builder(SplitEdge(from, to)->getTerminator());
    builder.CreateCall(InlineAsm::get(FunctionType::get(builder.getVoidTy(), false), "", "",
                                      /*hasSideEffects=*/true));
  }
}

} // namespace kernelc
