// The order of the passes, for the compiler and for kernelc-opt.
#pragma once

#include "kernelc/Pipeline/Compile.h"
#include "mlir/Pass/PassManager.h"

namespace kernelc {

inline constexpr Architecture oldestArchitecture{75, false};
/// As the tile compiler uses them, with asynchronous copies.
inline constexpr Architecture firstWithTensorCores{80, false};
inline constexpr Architecture hopper{90, true};

void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

/// From what Import gives to checked, structured kernels. Every verdict is reached here.
void buildCheckPipeline(mlir::OpPassManager &passes, const CompileOptions &options);

/// From tile kernels to `simt` alone.
void buildTilePipeline(mlir::OpPassManager &passes, Architecture architecture);

/// From checked kernels to the forms that a device runs, still in `simt`.
void buildGPUPipeline(mlir::OpPassManager &passes, Architecture architecture);
void buildCPUPipeline(mlir::OpPassManager &passes, const CompileOptions &options);

} // namespace kernelc
