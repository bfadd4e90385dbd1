// Rewrites what only nvcc takes, so that Clang takes it too. Every line keeps its number.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <string>

namespace kernelc::cuda {

/// Mends launches, inline PTX and `#pragma unroll`. What Clang takes already keeps its meaning.
std::string rewriteNvccSyntax(const std::string &text);

/// nvcc runs no constructor of a `__shared__` object. Tells Clang so, for the variables whose names
/// start at `offsets`.
std::string skipSharedConstructors(const std::string &text, llvm::ArrayRef<size_t> offsets);

} // namespace kernelc::cuda
