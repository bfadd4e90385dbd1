// The way from extracted kernels to what joins the host's object file. Free of MLIR's headers.
#pragma once

#include "kernelc/Support/Architecture.h"
#include "kernelc/Support/KernelInfo.h"
#include "llvm/ADT/ArrayRef.h"

#include <memory>

namespace llvm {
class Module;
} // namespace llvm

namespace kernelc {

enum class Product : std::uint8_t {
  /// Only diagnostics.
  Nothing,
  /// Bitcode with the kernels' descriptors, images and CPU code.
  HostModule,
  Tile,
  Simt,
  LLVM,
  PTX,
  Cubin,
  /// PTX of the `[[kc::device]]` functions, for nvcc to link.
  DeviceFunctions,
};

struct CompileOptions {
  Product product = Product::HostModule;
  /// Empty for the default set.
  std::vector<Architecture> architectures;
  bool cpu = true, gpu = true;
  /// Where the CUDA Toolkit is; empty to search for it.
  std::string cudaPath;
  /// Give the CPU's code lines and variables.
  bool debugInfo = false;
  /// Give the GPU's code lines.
  bool gpuLines = false;
  /// Let a product and a sum become one FMA on a GPU.
  bool contract = true;
  /// Compile for the CPU alone, with calls of the runtime's sanitizer.
  bool sanitize = false;
  /// Otherwise a kernel that may race is compiled all the same.
  bool prove = true;
  /// Print what was proved of each kernel.
  bool report = false;
  /// Refuse a kernel in which a bounds or overflow check remains.
  bool forbidKernelChecks = false;
  /// If not empty, a host module's kernels are only checked, and this `kernelc` compiles each when
  /// it is first launched.
  std::string deferTo;
  /// The code is for one device that is at hand, and so needs no PTX for newer ones.
  bool isForOneDevice = false;
  bool fastestFormOnly = false;
};

/// Gives the product, or nothing after reporting an error.
std::optional<std::string> compileKernels(std::unique_ptr<llvm::Module> source,
                                          llvm::ArrayRef<KernelInfo> kernels,
                                          const CompileOptions &options, SourceContext &sources);

/// Compiles the `code` of a `kc::abi::Deferred` into a host module for `host`'s target, and fills
/// in `kernel`. Of `options`, it takes the device and the forms. For a line, diagnostics have the
/// number of a place.
std::optional<std::string> compileDeferred(llvm::StringRef code, const llvm::Module &host,
                                           const CompileOptions &options, SourceContext &sources,
                                           KernelInfo &kernel);

/// Gives `Product::DeviceFunctions`. `source` declares each function's CUDA signature.
std::optional<std::string> compileDeviceFunctions(std::unique_ptr<llvm::Module> source,
                                                  llvm::ArrayRef<KernelInfo> functions,
                                                  const CompileOptions &options,
                                                  SourceContext &sources);

} // namespace kernelc
