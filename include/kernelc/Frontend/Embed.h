// Puts the compiled kernels into the host's module.
#pragma once

#include "kernelc/Frontend/Kernels.h"
#include "clang/Frontend/CompilerInstance.h"

namespace kernelc {

struct Embedding {
  std::vector<KernelInfo> kernels;
  /// The host module that `compileKernels` made.
  std::string bitcode;
};

/// Makes `embedding` the first thing that happens to the host's module. Clang reads its callbacks
/// late, so `embedding` may be filled until then.
void scheduleEmbedding(clang::CompilerInstance &compiler,
                       std::shared_ptr<const Embedding> embedding);

/// Tags a kernel with its number, by which the host's function is found. Names will not do: the two
/// code generators number closure types differently.
void tagKernel(clang::FunctionDecl &kernel, size_t number);

} // namespace kernelc
