// Definitions that keep the linker from taking what a wheel must do without.

#include "llvm/Plugins/PassPlugin.h"

// NOLINTBEGIN(readability-identifier-naming): LLVM's names.

// Clang and lld set up each of LLVM's targets. CMake lists all but the host's and NVPTX.
#define KERNELC_ABSENT(target)                                                                     \
  extern "C" void LLVMInitialize##target##TargetInfo() {}                                          \
  extern "C" void LLVMInitialize##target##Target() {}                                              \
  extern "C" void LLVMInitialize##target##TargetMC() {}                                            \
  extern "C" void LLVMInitialize##target##AsmPrinter() {}                                          \
  extern "C" void LLVMInitialize##target##AsmParser() {}
#include "AbsentTargets.def"

/// Debian's Clang has this loop optimiser built in, but runs it only on request.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}

// NOLINTEND(readability-identifier-naming)
