// Changes to a file's text that make Clang take what nvcc does. Every line keeps its number.
#pragma once

#include "llvm/ADT/StringMap.h"

#include <string>

namespace kernelc::cuda {

/// Mends in `texts`, by path, the errors among Clang's `messages` that it knows. A file that is not
/// there yet is read first. False if nothing has changed.
bool patchErrors(llvm::StringRef messages, llvm::StringMap<std::string> &texts);

} // namespace kernelc::cuda
