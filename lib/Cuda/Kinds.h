// The kinds of message that `--fail-on` picks from.
#pragma once

#include "Verdict.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"

namespace kernelc::cuda {

/// Adds those of a list with commas.
llvm::Error parseKinds(llvm::StringRef list, llvm::StringSet<> &kinds);

bool isOfKind(const Message &message, const llvm::StringSet<> &kinds);

} // namespace kernelc::cuda
