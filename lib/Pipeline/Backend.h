// From LLVM IR to a GPU's images. It takes most of a compilation's time, and needs nothing of the
// rest, so each target gets a thread.
#pragma once

#include "kernelc/Support/Tag.h"
#include "kernelc/Support/Toolkit.h"
#include "kernelc/Target/PTX.h"

#include <optional>

namespace kernelc {

struct BackendJob {
  Architecture architecture;
  bool contract;
  /// Stop at optimised LLVM IR.
  bool wantsIR;
  /// Otherwise it is left to the driver to compile the PTX.
  bool wantsCubin;
  /// Whether ptxas gains from threads, which cost it an eighth more work.
  bool hasIdleCores;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;

  /// PTX or IR.
  std::string text;
  std::optional<Cubin> cubin;
  /// What ptxas said, if there is no cubin because it lacks the target.
  std::string assemblerRefusal;
  std::string error;
  std::optional<Tag> tag;

  void run(const Toolkit &toolkit);
};

} // namespace kernelc
