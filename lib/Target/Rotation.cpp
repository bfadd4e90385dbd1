// LLVM moves an operation through a phi into the loop's header, and later rotates only loops whose
// header is small. A loop that carries many values thus keeps its test at the top. Work that its
// body shares with the code after it then rises into the header too, ahead of the products that
// were to hide it.

#include "kernelc/Target/PTX.h"

#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"

using namespace llvm;

namespace kernelc {
namespace {

/// The most instructions in a header that LLVM rotates.
constexpr size_t maxHeaderSize = 16;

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

} // namespace kernelc
