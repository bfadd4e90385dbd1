// A file's host code, reduced to what it says of the launches.
#pragma once

#include "Steps.h"

namespace kernelc::cuda {

/// A call whose arguments are six extents, as in `Launch`, and then each field of each parameter.
struct LaunchSite {
  Kernel *kernel;
  /// Null where the kernel's address goes somewhere that is not followed.
  llvm::CallBase *call;
  /// The call that gave the extents, which is another one after `<<<...>>>`. May be null.
  llvm::CallBase *configuration;
};

/// Inlines the functions that launch kernels into their callers, and folds what is constant.
std::vector<LaunchSite> exposeLaunches(Program &program, llvm::Module &host,
                                       SourceContext &sources);

/// The device's names of the variables that the host code mentions.
llvm::StringSet<> findUsedVariables(llvm::Module &host);

} // namespace kernelc::cuda
