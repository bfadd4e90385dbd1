// Loops that carry a whole tile in registers.

#include "kernelc/Target/PTX.h"

#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc {
namespace {

/// The most instructions in a header that LLVM rotates.
constexpr size_t maxHeaderSize = 16;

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

/// The phi that products in place turn into `sum`, if there is one.
static PHINode *findRunningSum(Value *sum) {
  bool hasProduct = false;
  while (auto *part = dyn_cast<ExtractValueInst>(sum)) {
    auto *call = dyn_cast<CallInst>(part->getAggregateOperand());
    const unsigned position = part->getIndices().front();
    if (!call || !call->isInlineAsm() || position >= call->arg_size())
      return nullptr;
    sum = call->getArgOperand(position);
    hasProduct = true;
  }
  return hasProduct ? dyn_cast<PHINode>(sum) : nullptr;
}

static Use *findZero(PHINode &phi) {
  Use *zero =
      find_if(phi.incoming_values(), [](Value *each) { return match(each, m_PosZeroFP()); });
  return zero != phi.op_end() && phi.getType()->isFloatTy() ? zero : nullptr;
}

/// The back end gives each phi its own copy of a constant, and sets both before the branch.
static void shareZero(PHINode &result, const DominatorTree &dominators) {
  Use *skipped = findZero(result);
  for (Value *finished : result.incoming_values()) {
    PHINode *running = skipped ? findRunningSum(finished) : nullptr;
    Use *first = running && running != &result ? findZero(*running) : nullptr;
    if (!first)
      continue;
    IRBuilder<> builder(dominators
                            .findNearestCommonDominator(result.getIncomingBlock(*skipped),
                                                        running->getIncomingBlock(*first))
                            ->getTerminator());
    Value *zero =
        builder.CreateCall(InlineAsm::get(FunctionType::get(result.getType(), false),
                                          "mov.b32 $0, 0;", "=f", /*hasSideEffects=*/true));
    skipped->set(zero);
    return first->set(zero);
  }
}

void zeroSumsOnce(Module &module) {
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    const DominatorTree dominators(function);
    for (BasicBlock &block : function)
      for (PHINode &phi : block.phis())
        shareZero(phi, dominators);
  }
}

} // namespace kernelc
