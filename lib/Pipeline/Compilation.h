// The state of one run from extracted kernels to a product.
#pragma once

#include "Backend.h"
#include "Usage.h"
#include "kernelc/Pipeline/Passes.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/thread.h"

#include <list>
#include <semaphore>

namespace kernelc {

/// MLIR recurses through nested regions, and each early `return` nests the rest of its kernel.
inline constexpr unsigned passStackBytes = 256 << 20;

struct GPUTarget {
  Architecture architecture;
  /// Otherwise it is left to the driver to compile the PTX.
  bool wantsCubin;
};

/// The images of one group of kernels for one target, while a thread makes them.
struct GPUImages {
  unsigned group = 0;
  BackendJob job;
  std::vector<std::vector<EntryInfo>> entries;
  std::vector<FormUsage> usages;
  llvm::thread thread;

  ~GPUImages() {
    if (thread.joinable())
      thread.join();
  }
};

class Compilation {
public:
  Compilation(llvm::ArrayRef<KernelInfo> kernels, const CompileOptions &options,
              SourceContext &sources);
  std::optional<std::string> run(std::unique_ptr<llvm::Module> source);

  // Deferred.cpp
  /// For one kernel, which `imported` holds as bytecode.
  std::optional<DeferredInfo> checkForLater(llvm::StringRef imported);
  std::optional<std::string> resume(llvm::StringRef text, const llvm::Module &host);

private:
  using Module = mlir::OwningOpRef<mlir::ModuleOp>;
  using PassBuilder = llvm::function_ref<void(mlir::OpPassManager &)>;

  mlir::LogicalResult check();
  /// Checks the imported kernels side by side, and gives a host module without their images.
  std::optional<std::string> defer(const llvm::Triple &triple, const llvm::DataLayout &layout);
  std::string finishHostModule(llvm::Module &module, llvm::ArrayRef<KernelFacts> facts,
                               llvm::ArrayRef<SiteInfo> sites);

  mlir::LogicalResult runPasses(mlir::ModuleOp module, PassBuilder build, bool verifiesEach = true);
  /// A copy of the checked module, or of one group's kernels, after `build`. All copies share one
  /// list of sites.
  Module derive(bool isForHopper, std::optional<unsigned> group, PassBuilder build);
  /// Neighbouring kernels form groups, whose back ends run side by side. The groups do not depend
  /// on the machine, so neither does the product.
  unsigned countGroups() const;
  unsigned getGroup(size_t kernel) const { return kernel * countGroups() / kernels.size(); }
  std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module,
                                          std::unique_ptr<mlir::Pass> lowering,
                                          llvm::LLVMContext &llvmContext);
  std::vector<std::vector<EntryInfo>> describeEntries(mlir::ModuleOp module) const;
  PipelineNeeds findNeeds();
  std::vector<KernelFacts> describeKernels();
  std::vector<SiteInfo> describeSites();
  llvm::SmallVector<GPUTarget> getTargets() const;
  Architecture getEmittedArchitecture() const {
    return options.architectures.empty() ? hopper : options.architectures.front();
  }

  mlir::LogicalResult startGPUImages(GPUTarget target, unsigned group);
  /// Adds them to `images`, each cubin after its PTX.
  mlir::LogicalResult finishGPUImages();
  std::optional<std::string> emitForGPU();
  std::optional<std::string> emitHostModule(const llvm::Triple &triple,
                                            const llvm::DataLayout &layout);
  mlir::LogicalResult fail(const llvm::Twine &message, std::optional<Tag> tag = {});

  llvm::ArrayRef<KernelInfo> kernels;
  const CompileOptions &options;
  SourceContext &sources;
  Toolkit toolkit;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::LLVMContext hostContext;
  Module checked;
  std::vector<ImageInfo> images;
  /// The bitcode of the CUDA files whose functions the kernels call.
  std::vector<std::string> cudaFiles;
  bool lacksLibdevice = false;
  /// Only while there are images, since checks run side by side and the options are global.
  std::optional<PTXOptions> ptxOptions;
  std::counting_semaphore<> idleCores{llvm::hardware_concurrency().compute_thread_count()};
  /// The target that was started last comes first, with its groups in their order.
  std::list<GPUImages> started;
};

} // namespace kernelc
