// The order of the passes, for the compiler and for kernelc-opt.
#pragma once

#include "kernelc/Pipeline/Compile.h"
#include "mlir/Pass/PassManager.h"

namespace kernelc {

void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

/// From what Import gives to checked, structured kernels. Every verdict is reached here.
void buildCheckPipeline(mlir::OpPassManager &passes);

/// From checked kernels to the forms that a device runs, still in `simt`.
void buildGPUPipeline(mlir::OpPassManager &passes);
void buildCPUPipeline(mlir::OpPassManager &passes, const CompileOptions &options);

} // namespace kernelc
