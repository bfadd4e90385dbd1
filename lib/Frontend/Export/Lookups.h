// Every path that Clang looks for: by `#include`, `#embed`, `__has_include` or anything else.
#pragma once

#include "clang/Frontend/CompilerInstance.h"

#include <set>

namespace kernelc {

struct Lookups {
  /// Records from now on.
  static std::shared_ptr<const Lookups> record(clang::CompilerInstance &compiler);

  /// As Clang spelled them. A path that it did not find may be a file's or a folder's.
  std::set<std::string> foundFiles, notFound;
};

} // namespace kernelc
