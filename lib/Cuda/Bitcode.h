// A CUDA file's device code, for kernelc's kernels to call.
#pragma once

#include "Settings.h"

namespace kernelc::cuda {

struct BitcodeFiles {
  std::string bitcode;
  /// Where a rule for `make` goes, if anywhere, and what the rule makes.
  std::string depfile, target;
};

llvm::Error writeBitcode(const Unit &unit, const Settings &settings, const BitcodeFiles &files);

} // namespace kernelc::cuda
