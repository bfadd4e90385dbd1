// The order of the passes, for the compiler and for kernelc-opt.
#pragma once

#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Pipeline/Compile.h"
#include "mlir/Pass/PassManager.h"

#include "llvm/ADT/StringSet.h"

namespace kernelc {

inline constexpr Architecture oldestArchitecture{75, false};
/// As the tile compiler uses them, with asynchronous copies.
inline constexpr Architecture firstWithTensorCores{80, false};
using simt::hopper;

void registerDialects(mlir::DialectRegistry &registry);
/// Also the pipelines below, as `kernelc-check`, `kernelc-tiles`, `kernelc-gpu` and `kernelc-cpu`.
void registerPasses();

/// From what Import gives to checked, structured kernels. Every verdict is reached here.
void buildCheckPipeline(mlir::OpPassManager &passes, const CompileOptions &options);

/// Which forms tile kernels get. The general one alone shows whether a kernel can be compiled.
enum class TileForms : std::uint8_t { ForGPU, ForCPU, General };

/// What a module's kernels need of a pipeline.
struct PipelineNeeds {
  /// Without any, it leaves out the tile passes, each of which would verify the module again.
  bool hasTiles = true;
  /// The kernels of which only the fastest form is wanted.
  llvm::StringSet<> fastestOnly;
};

/// From tile kernels to `simt` alone. `architecture` is a name such as "sm_80".
void buildTilePipeline(mlir::OpPassManager &passes, llvm::StringRef architecture,
                       TileForms forms = TileForms::ForGPU, const PipelineNeeds &needs = {});

/// From checked kernels to the forms that a device runs, still in `simt`.
void buildGPUPipeline(mlir::OpPassManager &passes, llvm::StringRef architecture,
                      const PipelineNeeds &needs = {});
void buildCPUPipeline(mlir::OpPassManager &passes, const CompileOptions &options,
                      const PipelineNeeds &needs = {});

} // namespace kernelc
