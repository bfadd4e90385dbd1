#include "kernelc/Pipeline/Passes.h"

#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Pass/PassRegistry.h"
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

void buildCheckPipeline(OpPassManager &passes, const CompileOptions &options) {
  passes.addNestedPass<simt::KernelOp>(simt::createStructurePass());
  passes.addPass(tile::createRaiseMarkersPass());
  passes.addPass(simt::createVerifyLimitsPass());
  passes.addPass(simt::createOutlineLaunchCheckPass());
  if (options.prove)
    passes.addPass(
        simt::createProvePass({options.report, options.forbidKernelChecks, options.sanitize}));
  passes.addNestedPass<simt::KernelOp>(simt::createFormTransfersPass());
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

namespace {

/// Leaves only the first form of each of some kernels, with the general form's warnings.
struct DropSlowerForms : PassWrapper<DropSlowerForms, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DropSlowerForms)

  explicit DropSlowerForms(llvm::StringSet<> kernels) : kernels(std::move(kernels)) {}

  void runOnOperation() override {
    llvm::StringMap<simt::KernelOp> fastest;
    for (simt::KernelOp form :
         llvm::make_early_inc_range(getOperation().getOps<simt::KernelOp>())) {
      const StringRef kernel = form.getFormOf().value_or(form.getSymName());
      if (form.getLaunchCheck() || !kernels.contains(kernel) ||
          fastest.try_emplace(kernel, form).second)
        continue;
      const SmallVector<tile::NoteAttr> known = tile::getNotes(fastest[kernel]);
      for (const tile::NoteAttr note : tile::getNotes(form))
        if (!llvm::is_contained(known, note))
          tile::addNote(fastest[kernel], note.getText(), note.getPlace());
      form.erase();
    }
  }

  llvm::StringSet<> kernels;
};

} // namespace

static void dropSlowerForms(OpPassManager &passes, const PipelineNeeds &needs) {
  if (!needs.fastestOnly.empty())
    passes.addPass(std::make_unique<DropSlowerForms>(needs.fastestOnly));
}

void buildTilePipeline(OpPassManager &passes, StringRef architecture, TileForms forms,
                       const PipelineNeeds &needs) {
  passes.addPass(simt::createAttachTargetPass({architecture.str()}));
  passes.addPass(tile::createFindGroupsPass());
  passes.addPass(tile::createUnifyScalarsPass());
  passes.addPass(tile::createCountLoopsPass());
  passes.addPass(tile::createFormClustersPass());
  passes.addPass(tile::createJoinReadsPass());
  passes.addPass(tile::createFindRunsPass());
  passes.addPass(tile::createNarrowFloatsPass());
  passes.addPass(tile::createSpecializePass(
      {/*dense=*/forms != TileForms::General, /*unaligned=*/forms == TileForms::ForGPU}));
  passes.addPass(tile::createAddTMAFormPass());
  passes.addPass(tile::createChooseCopiesPass());
  dropSlowerForms(passes, needs);
  passes.addPass(tile::createGroupLoadsPass());
  passes.addPass(tile::createAssignLayoutsPass());
  passes.addPass(tile::createSchedulePass());
  passes.addPass(tile::createPersistPass());
  passes.addPass(tile::createRelayScalarsPass());
  passes.addPass(tile::createPlanMemoryPass());
  passes.addPass(tile::createValidatePass());
  passes.addPass(tile::createSplitRolesPass());
  passes.addPass(tile::createPipelinePass());
  passes.addPass(createTileToSimtPass());
  passes.addPass(tile::createInsertBarriersPass());
  passes.addPass(tile::createLowerRolesPass());
  passes.addPass(tile::createPrecomputePass());
  passes.addPass(simt::createVerifyLimitsPass());
}

static void addTargetPasses(OpPassManager &passes, StringRef architecture, TileForms forms,
                            const PipelineNeeds &needs) {
  if (needs.hasTiles)
    return buildTilePipeline(passes, architecture, forms, needs);
  passes.addPass(simt::createAttachTargetPass({architecture.str()}));
  passes.addPass(simt::createVerifyLimitsPass());
}

void buildGPUPipeline(OpPassManager &passes, StringRef architecture, const PipelineNeeds &needs) {
  addOptimizations(passes);
  addTargetPasses(passes, architecture, TileForms::ForGPU, needs);
  passes.addPass(simt::createNumberSitesPass());
  passes.addPass(simt::createSpecializeSlicesPass());
  dropSlowerForms(passes, needs);
  passes.addPass(simt::createStartEarlyPass());
}

void buildCPUPipeline(OpPassManager &passes, const CompileOptions &options,
                      const PipelineNeeds &needs) {
  // The CPU gains little from these, but then tests without a GPU run what a GPU would.
  if (!options.debugInfo)
    addOptimizations(passes);
  addTargetPasses(passes, hopper.name(), TileForms::ForCPU, needs);
  passes.addPass(simt::createNumberSitesPass());
}

namespace {

struct CheckOptions : PassPipelineOptions<CheckOptions> {
  Option<bool> prove{*this, "prove", llvm::cl::desc("Run the prover"), llvm::cl::init(true)};
  Option<bool> report{*this, "report", llvm::cl::desc("Print what was proved")};
};

struct GPUOptions : PassPipelineOptions<GPUOptions> {
  Option<std::string> arch{*this, "arch", llvm::cl::desc("A name such as sm_80"),
                           llvm::cl::init(hopper.name())};
};

} // namespace

void registerPasses() {
  simt::registerSimtPasses();
  tile::registerTilePasses();
  registerKernelcConversionPasses();
  const PassPipelineRegistration<CheckOptions> check(
      "kernelc-check", "From what Import gives to checked, structured kernels",
      [](OpPassManager &passes, const CheckOptions &given) {
        CompileOptions options;
        options.prove = given.prove;
        options.report = given.report;
        buildCheckPipeline(passes, options);
      });
  const PassPipelineRegistration<GPUOptions> tiles(
      "kernelc-tiles", "From checked tile kernels to simt alone",
      [](OpPassManager &passes, const GPUOptions &given) {
        buildTilePipeline(passes, given.arch);
      });
  const PassPipelineRegistration<GPUOptions> gpu(
      "kernelc-gpu", "From checked kernels to the forms that a GPU runs",
      [](OpPassManager &passes, const GPUOptions &given) { buildGPUPipeline(passes, given.arch); });
  const PassPipelineRegistration<> cpu(
      "kernelc-cpu", "From checked kernels to the forms that the CPU device runs",
      [](OpPassManager &passes) { buildCPUPipeline(passes, CompileOptions()); });
}

} // namespace kernelc
