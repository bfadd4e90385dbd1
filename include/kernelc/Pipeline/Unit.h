// The part of a file that is compiled only once the whole program is at hand.
#pragma once

#include "kernelc/Pipeline/Compile.h"
#include "llvm/Support/Error.h"

namespace llvm {
class LLVMContext;
} // namespace llvm

namespace kernelc {

struct Unit {
  /// Of its functions, only the kernels and those with `[[kc::device]]` are visible.
  std::unique_ptr<llvm::Module> code;
  /// Those that call into other files.
  std::vector<KernelInfo> kernels;
  CompileOptions options;
  /// As `SourceContext::isLibraryFile`.
  std::vector<std::string> libraryFiles;
};

/// The `[[kc::device]]` functions that `kernel` may call, and that `module` only declares.
std::vector<std::string> findForeignCallees(const llvm::Module &module, const KernelInfo &kernel);

/// Gives the unit as bytes, and names its kernels' descriptors after it.
std::string writeUnit(const llvm::Module &module, llvm::MutableArrayRef<KernelInfo> kernels,
                      const CompileOptions &options, SourceContext &sources);

/// All the units in a file of any format.
llvm::Expected<std::vector<Unit>> readUnits(llvm::StringRef file, llvm::LLVMContext &context);

/// The code of `unit`, with all that it needs of `units`.
std::unique_ptr<llvm::Module> linkUnit(const Unit &unit, llvm::ArrayRef<Unit> units);

} // namespace kernelc
