// LLVM's limit for unrolling in full suits a CPU. On a GPU, a constant counter also turns divisions
// into shifts, addresses into offsets and arrays into registers.

#include "kernelc/Target/PTX.h"

#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace kernelc {
namespace {

constexpr uint64_t maxTrips = 32;
constexpr uint64_t maxInstructions = 1500;

struct MarkShortLoops : PassInfoMixin<MarkShortLoops> {
  static PreservedAnalyses run(Loop &loop, LoopAnalysisManager &,
                               LoopStandardAnalysisResults &analyses, LPMUpdater &) {
    const uint64_t trips = analyses.SE.getSmallConstantTripCount(&loop);
    uint64_t size = 0;
    for (const BasicBlock *block : loop.blocks())
      size += block->size();
    if (loop.isInnermost() && trips > 0 && trips <= maxTrips && trips * size <= maxInstructions &&
        hasUnrollTransformation(&loop) == TM_Unspecified)
      addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", trips);
    return PreservedAnalyses::all();
  }
};

} // namespace

void unrollShortLoops(PassBuilder &builder) {
  builder.registerLateLoopOptimizationsEPCallback(
      [](LoopPassManager &passes, OptimizationLevel) { passes.addPass(MarkShortLoops()); });
}

} // namespace kernelc
