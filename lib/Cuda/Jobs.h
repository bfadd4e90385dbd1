// Runs work in processes of its own, so that a crash or a runaway costs only that one job.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace kernelc::cuda {

struct JobResult {
  /// What the work returned, or else what its process printed.
  std::string text;
  /// Empty if it ended well; otherwise such as "took more than 30 s".
  std::string failure;
  /// Of CPU time, with that of its own children.
  double seconds = 0;
};

struct JobLimits {
  unsigned parallel = 1;
  /// Of CPU time, which unlike the clock does not depend on the machine's load. 0 for no limits.
  unsigned seconds = 0;
};

/// Calls `work` for each number below `count` in a copy of this process, and `done` in this one as
/// they finish.
void runJobs(size_t count, JobLimits limits, llvm::StringRef scratch,
             llvm::function_ref<std::string(size_t)> work,
             llvm::function_ref<void(size_t, JobResult)> done);

} // namespace kernelc::cuda
