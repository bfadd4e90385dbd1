// A file's tokens, before the preprocessor has seen them.
#pragma once

#include "clang/Basic/TokenKinds.h"
#include "llvm/ADT/StringSet.h"

#include <vector>

namespace kernelc::cuda {

struct Token {
  /// A keyword counts as a `raw_identifier`.
  clang::tok::TokenKind kind;
  /// Lies in the text that was split.
  llvm::StringRef spelling;
  bool startsLine;
};

/// The last is the end of the file.
std::vector<Token> splitTokens(const std::string &text);

/// Those of `identifiers` that the file has outside its comments and strings.
llvm::StringSet<> findIdentifiers(llvm::StringRef path, const llvm::StringSet<> &identifiers);

/// Those of `texts` that are a whole string literal in the file.
llvm::StringSet<> findStrings(llvm::StringRef path, const llvm::StringSet<> &texts);

/// Whether the file has `identifier` ahead of a list of parameters and a body.
bool mayDefine(llvm::StringRef path, llvm::StringRef identifier);

} // namespace kernelc::cuda
