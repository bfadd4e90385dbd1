#pragma once

#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

namespace kernelc::cuda {

/// The error does not name the file.
llvm::Expected<llvm::json::Value> readJson(llvm::StringRef path);

/// JSON holds only UTF-8, and a path or a line of source may hold any bytes.
inline std::string toUTF8(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

} // namespace kernelc::cuda
