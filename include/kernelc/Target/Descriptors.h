// The tables of <kc/abi.h>, as constants in the module that joins the host's.
#pragma once

#include "kernelc/Support/Architecture.h"
#include "kernelc/Support/KernelInfo.h"
#include "llvm/IR/Module.h"

namespace kernelc {

/// Where a debugger finds a shared array.
struct SharedArrayInfo {
  uint32_t handle;
  int64_t offset, elementBytes;
  /// Empty if the launch sizes it.
  llvm::SmallVector<int64_t, 2> extents;
};

/// A `kc::abi::Entry`. In the CPU image, `symbol` is a function of the module.
struct EntryInfo {
  std::string symbol;
  uint64_t dense = 0;
  uint64_t aligned = 0;
  uint32_t threads = 0;
  uint32_t sharedBytes = 0;
  uint32_t dynamicSharedBytes = 0;
  uint32_t localBytes = 0;
  bool cooperative = false;
  bool takesShared = false;
  bool sanitized = false;
  uint32_t persistent = 0;
  int32_t pairedAxis = -1;
  llvm::SmallVector<kc::abi::TensorMap, 4> tensorMaps;
  uint32_t clusterBlocks = 1;
  bool waitsForGrid = false;
  kc::abi::Form form = kc::abi::Form::general;
  bool takesGrid = false;
  llvm::SmallVector<uint64_t, 4> waitPoints;
  uint32_t workspaceBytes = 0;
  std::vector<uint32_t> precomputed;
  std::vector<kc::abi::Step> steps;
  std::string report;
  std::vector<SharedArrayInfo> sharedArrays;
};

struct ImageInfo {
  kc::abi::Format format = kc::abi::Format::cpu;
  Architecture architecture;
  std::string code;
  /// For each kernel, its forms.
  std::vector<std::vector<EntryInfo>> entries;
  /// The only group whose kernels it has, if it has not all.
  std::optional<unsigned> group = std::nullopt;
};

struct SiteInfo {
  std::string kernel, file, what;
  uint32_t line;
  kc::abi::Fault fault;
};

/// A `kc::abi::Deferred`.
struct DeferredInfo {
  std::string compiler, code;
  std::vector<Frame> places;
};

/// What compiling has found out about a kernel.
struct KernelFacts {
  /// A function of the module, or empty.
  std::string launchCheck;
  bool wholeWarps = false;
  /// By slice, its `kc::abi::SliceParam::may_alias`.
  llvm::SmallDenseMap<size_t, uint64_t> aliases;
  std::optional<DeferredInfo> deferred;
  /// The kernels of a group share a `kc::abi::Module`.
  unsigned group = 0;
};

/// Defines a descriptor for each kernel, and makes all else in `module` internal.
void addDescriptors(llvm::Module &module, llvm::ArrayRef<KernelInfo> kernels,
                    llvm::ArrayRef<KernelFacts> facts, llvm::ArrayRef<ImageInfo> images,
                    llvm::ArrayRef<SiteInfo> sites);

/// Comments for the end of emitted PTX: each kernel's parameters, and what its entries need.
std::string describeLaunches(llvm::ArrayRef<KernelInfo> kernels, const ImageInfo &image);

/// Gives each variable a stack slot, so that a debugger finds it anywhere in its scope.
void pinDebugVariables(llvm::Module &module, llvm::ArrayRef<KernelInfo> kernels);

/// Adds the variables from which gdb's script learns the thread, the block and what a handle names.
void addDebugTables(llvm::Module &module, llvm::ArrayRef<KernelInfo> kernels,
                    const ImageInfo &image);

} // namespace kernelc
