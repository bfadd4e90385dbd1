// Shared libraries that kernelc has built, kept on disk.
#pragma once

#include "Files.h"

#include <functional>
#include <vector>

namespace kc::detail {

struct Recipe {
  /// Completes "cannot compile ...".
  std::string what;
  /// All that the library depends on, but for the files that the compiler reads from the disk.
  std::vector<std::string> key;
  /// The `kernelc` to prefer.
  Path compiler;
  /// Where it runs, and what relative paths start from. If empty, the scratch folder.
  Path folder;
  /// Whether CPATH and its kin apply. A snapshot's flags have the folders that they gave.
  bool reads_include_variables;
  /// The name of the library while it is being built.
  std::string output;
  /// Gives the arguments of `kernelc build`, and may write files to the scratch folder.
  std::function<std::vector<std::string>(const Path &scratch)> prepare;
};

/// The path of an intact and current library, which is built if the cache has none. The file at
/// that path never changes, but may be deleted at any time. Throws `Errc::compile`.
Path cached_library(const Recipe &recipe);

struct CachedModule {
  Path library;
  /// Each path that it read or looked for in the user's folders of system headers, and its stamp.
  std::string headers;
};

/// A Python module. Paths in `flags` start from `folder`.
CachedModule cached_module(const Path &source, const Path &folder,
                           const std::vector<std::string> &flags, const Path &compiler);

/// A private folder in the cache for files other than libraries. Equal `key`s give the same one.
Path cached_folder(const std::vector<std::string> &key);

/// A snapshot holds no system headers, so a kernel that is specialised after one has changed would
/// disagree with the rest of its module. `what` is as in a `Recipe`.
void refuse_changed_headers(std::string_view headers, const std::string &what);

} // namespace kc::detail
