#include "kernelc/Pipeline/Passes.h"

#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMIRToLLVMTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;

namespace kernelc {

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect, DLTIDialect, scf::SCFDialect,
                  simt::SimtDialect, ub::UBDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectImport(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void registerPasses() {
  simt::registerSimtPasses();
  registerKernelcConversionPasses();
}

void buildCheckPipeline(OpPassManager &passes) {
  passes.addNestedPass<simt::KernelOp>(simt::createStructurePass());
  passes.addPass(simt::createVerifyLimitsPass());
  passes.addPass(simt::createOutlineLaunchCheckPass());
  passes.addNestedPass<simt::KernelOp>(simt::createDropAssumptionsPass());
}

static void addOptimizations(OpPassManager &passes) {
  OpPassManager &kernels = passes.nest<simt::KernelOp>();
  kernels.addPass(simt::createStripDebugPass());
  kernels.addPass(simt::createUnrollPass());
  kernels.addPass(simt::createMergeGuardsPass());
  kernels.addPass(simt::createGroupChecksPass());
}

void buildGPUPipeline(OpPassManager &passes) {
  addOptimizations(passes);
  passes.addPass(simt::createNumberSitesPass());
  passes.addPass(simt::createSpecializeSlicesPass());
}

void buildCPUPipeline(OpPassManager &passes, const CompileOptions &options) {
  // The CPU gains little from these, but then tests without a GPU run what a GPU would.
  if (!options.debugInfo)
    addOptimizations(passes);
  passes.addPass(simt::createNumberSitesPass());
}

} // namespace kernelc
