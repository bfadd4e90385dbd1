// The front end's part in calls between kernelc's code and CUDA's.
#pragma once

#include "kernelc/Frontend/Embed.h"
#include "kernelc/Pipeline/Compile.h"

namespace kernelc {

/// Gives `embedding` a unit with the `__device__` functions in the bitcode file `path`. `builtIns`
/// is the code of <kc/device/cuda_builtins.h>.
void adoptCudaFile(clang::ASTContext &ast, llvm::StringRef path, llvm::Module &builtIns,
                   const CompileOptions &options, Embedding &embedding);

/// Declares the signature that each of `functions` has in CUDA, beside its definition in `module`.
std::vector<KernelInfo> declareCudaSignatures(llvm::ArrayRef<const clang::FunctionDecl *> functions,
                                              llvm::Module &module);

} // namespace kernelc
