// Functions that pass between kernelc's code and CUDA's. Free of MLIR's headers.
#pragma once

#include "kernelc/Support/KernelInfo.h"
#include "llvm/IR/Module.h"

namespace kernelc {

/// A function from a CUDA file has metadata of this kind, which holds the architecture that it was
/// compiled for.
inline constexpr llvm::StringLiteral cudaFunctionKind = "kc.cuda";

/// Moves the `__device__` functions of `device`, which Clang made of a CUDA file, into `module`,
/// which holds the code of <kc/device/cuda_builtins.h>. Gives the names of those that are visible.
std::vector<std::string> adoptCudaFunctions(llvm::Module &module,
                                            std::unique_ptr<llvm::Module> device);

/// Removes and gives the bitcode of the adopted files, as it was before their adoption.
std::vector<std::string> takeNativeCode(llvm::Module &module);

/// Mends the calls between adopted functions and others, whose calling conventions differ.
void bridgeCalls(llvm::Module &module);

/// A declaration with this name has the signature that `function` would have in CUDA.
inline std::string getCudaSignatureName(llvm::StringRef function) {
  return ("kc.signature." + function).str();
}

/// Leaves `functions` with CUDA's signatures and with all their calls inlined, ready for the PTX
/// back end. False after reporting what they cannot do in a kernel of nvcc.
bool exportDeviceFunctions(llvm::Module &module, llvm::ArrayRef<KernelInfo> functions,
                           SourceContext &sources);

} // namespace kernelc
