// The errors of a compilation, by Clang's own numbers for them.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace kernelc::cuda {

struct ClangError {
  enum class Kind : std::uint8_t { SharedInitialiser, NeedsRelocatableCode, ErrorDirective, Other };

  /// Where in `text`, which is the file's, the error stands.
  size_t findOffset(llvm::StringRef text) const;

  Kind kind;
  std::string path;
  /// From 1. A column is a character, and not a byte.
  int64_t line, column;
};

/// From what Clang prints under `-fdiagnostics-format=sarif`.
std::vector<ClangError> readClangErrors(llvm::StringRef output);

} // namespace kernelc::cuda
