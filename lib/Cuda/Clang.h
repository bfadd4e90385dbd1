// Has Clang's CUDA mode turn a file into LLVM IR.
#pragma once

#include "Settings.h"

namespace kernelc::cuda {

struct Compiled {
  std::unique_ptr<llvm::Module> device;
  /// Null if the host code has nothing to tell, or if it did not compile.
  std::unique_ptr<llvm::Module> host;
  /// Why it did not.
  std::string hostFailure;
  /// Why the code under `__NVCC__` was left out, if so.
  std::string nvccFailure;
  /// The file, and the headers that it reads other than the system's.
  std::vector<std::string> userFiles;
};

/// In the unit's folder. The error has Clang's messages.
llvm::Expected<Compiled> compile(const Unit &unit, const Settings &settings,
                                 llvm::LLVMContext &context, bool withHost = true);

/// Only the host code, of a file in any language. Its debug information has only lines, unless
/// `hasTypes`.
llvm::Expected<std::unique_ptr<llvm::Module>> compileHost(const Unit &unit,
                                                          const Settings &settings,
                                                          llvm::LLVMContext &context,
                                                          bool hasTypes = false);

/// Finds the CUDA Toolkit's headers, and makes them ready for `compile`.
llvm::Error findHeaders(llvm::StringRef cudaPath, Settings &settings);

} // namespace kernelc::cuda
