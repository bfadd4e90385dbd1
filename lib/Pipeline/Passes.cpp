#include "kernelc/Pipeline/Passes.h"

#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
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
                  simt::SimtDialect, tile::TileDialect, ub::UBDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectImport(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void registerPasses() {
  simt::registerSimtPasses();
  tile::registerTilePasses();
  registerKernelcConversionPasses();
}

void buildCheckPipeline(OpPassManager &passes, const CompileOptions &options) {
  passes.addNestedPass<simt::KernelOp>(simt::createStructurePass());
  passes.addPass(tile::createRaiseMarkersPass());
  passes.addPass(simt::createVerifyLimitsPass());
  passes.addPass(simt::createOutlineLaunchCheckPass());
  if (options.prove)
    passes.addPass(simt::createProvePass({options.report, options.forbidKernelChecks}));
  passes.addNestedPass<simt::KernelOp>(simt::createDropAssumptionsPass());
}

static void addOptimizations(OpPassManager &passes) {
  OpPassManager &kernels = passes.nest<simt::KernelOp>();
  kernels.addPass(simt::createStripDebugPass());
  kernels.addPass(simt::createJoinConditionsPass());
  kernels.addPass(simt::createUnrollPass());
  kernels.addPass(simt::createHoistLoadsPass());
  // Interleaving would part a loop's first access from its guarded neighbours.
  kernels.addPass(simt::createMergeGuardsPass());
  kernels.addPass(simt::createInterleavePass());
  kernels.addPass(simt::createGroupChecksPass());
}

void buildTilePipeline(OpPassManager &passes, Architecture architecture) {
  const bool hasTensorCores = architecture >= firstWithTensorCores;
  // Hopper and the large Blackwells have 227 KiB, but code for any other may meet a GPU with 99.
  const int64_t ringKiB =
      architecture.number / 10 == 9 || architecture.number / 10 == 10 ? 160 : 96;
  passes.addPass(tile::createUnifyScalarsPass());
  passes.addPass(tile::createSpecializePass());
  if (architecture == hopper)
    passes.addPass(tile::createAddHopperFormPass());
  passes.addPass(tile::createOverlapProductsPass());
  passes.addPass(tile::createPersistPass());
  passes.addPass(tile::createSplitRolesPass());
  if (hasTensorCores)
    passes.addPass(tile::createPipelinePass({ringKiB * 1024}));
  passes.addPass(createTileToSimtPass({hasTensorCores}));
  passes.addPass(tile::createInsertBarriersPass());
  passes.addPass(tile::createLowerRingsPass());
  passes.addPass(simt::createVerifyLimitsPass());
}

void buildGPUPipeline(OpPassManager &passes, Architecture architecture) {
  addOptimizations(passes);
  buildTilePipeline(passes, architecture);
  passes.addPass(simt::createNumberSitesPass());
  passes.addPass(simt::createSpecializeSlicesPass());
}

void buildCPUPipeline(OpPassManager &passes, const CompileOptions &options) {
  // The CPU gains little from these, but then tests without a GPU run what a GPU would.
  if (!options.debugInfo)
    addOptimizations(passes);
  buildTilePipeline(passes, hopper);
  passes.addPass(simt::createNumberSitesPass());
}

} // namespace kernelc
