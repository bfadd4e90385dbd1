// Finds the parts of the CUDA Toolkit that the compiler uses.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace kernelc {

struct Toolkit {
  /// Paths, each empty when that part is missing.
  std::string ptxas, libdevice;

  /// Looks in `cudaPath` alone if there is one. Otherwise each part comes from the first of these
  /// that has it: CUDA_HOME, CUDA_PATH, the toolkit whose ptxas is on PATH, /usr/local/cuda, the
  /// active conda environment, and the distribution's packages. Runs no process.
  static Toolkit find(llvm::StringRef cudaPath = "");
  /// The path of another of the toolkit's programs, from the same places; empty if there is none.
  static std::string findProgram(llvm::StringRef name, llvm::StringRef cudaPath = "");
  /// The folder of `cuda_runtime.h`, likewise.
  static std::string findHeaders(llvm::StringRef cudaPath = "");
};

} // namespace kernelc
