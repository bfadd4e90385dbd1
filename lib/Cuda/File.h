// The check of one file.
#pragma once

#include "Settings.h"
#include "Verdict.h"

namespace kernelc::cuda {

/// For a process of its own, since it changes folder. Tells `progress` of each launch that is done,
/// and of how many there are.
FileReport
checkFile(const Unit &unit, const Settings &settings,
          llvm::function_ref<void(size_t done, size_t all, llvm::StringRef kernel)> progress);

} // namespace kernelc::cuda
