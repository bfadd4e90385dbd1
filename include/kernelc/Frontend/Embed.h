// Puts the compiled kernels into the host's module.
#pragma once

#include "kernelc/Frontend/Kernels.h"
#include "clang/Frontend/CompilerInstance.h"

namespace kernelc {

struct Embedding {
  std::vector<KernelInfo> kernels;
  /// The host modules that `compileKernels` made.
  std::vector<std::string> bitcodes;
  /// What `writeUnit` gave, if this file needs it.
  std::string unit;
  /// The functions of other files that its kernels call.
  std::vector<std::string> foreignCallees;
  /// The `__device__` functions in its unit, for which the host needs stubs.
  std::vector<std::string> cudaFunctions;
  /// Whether `kernels` are those of other objects, whose stubs are there.
  bool finishesOthers = false;
};

/// Makes `embedding` the first thing that happens to the host's module. Clang reads its callbacks
/// late, so `embedding` may be filled until then.
void scheduleEmbedding(clang::CompilerInstance &compiler,
                       std::shared_ptr<const Embedding> embedding);

/// Tags a kernel with its number, by which the host's function is found. Names will not do: the two
/// code generators number closure types differently.
void tagKernel(clang::FunctionDecl &kernel, size_t number);

} // namespace kernelc
