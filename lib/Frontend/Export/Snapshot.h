// The files and flags of a compilation, in the forms of lib/Runtime/Cache/Fields.h.
#pragma once

#include "Lookups.h"
#include "llvm/ADT/MapVector.h"

namespace kernelc {

class SourceFiles {
public:
  SourceFiles(clang::CompilerInstance &compiler, const Lookups &lookups);

  /// Whether `loc` is in neither the system's headers nor ours.
  bool isUsers(clang::SourceLocation loc) const;
  std::string takeSnapshot() const;
  std::string listDependencies(bool withUsers, llvm::StringRef cudaPath) const;

private:
  void addLookups(const Lookups &lookups, llvm::DenseMap<const clang::FileEntry *, bool> isLibrary);
  bool isOurs(llvm::StringRef path) const;
  std::string makeAbsolute(llvm::StringRef path) const;
  std::vector<std::string> getFlags() const;

  clang::CompilerInstance &compiler;
  // Paths as Clang spelled them.
  /// The user's files, with their text.
  llvm::MapVector<llvm::StringRef, llvm::StringRef> users;
  /// Where nothing is, but a file or a folder of the user's would have been found.
  std::vector<llvm::StringRef> absent;
  /// All the others, found or not: mostly those in the system's folders and in ours.
  llvm::SetVector<llvm::StringRef> libraries;
  /// Whether one of `users` was found by something other than an #include.
  bool hasResources = false;
  /// The absolute path of the folder `kc/`.
  std::string ownHeaders;
};

/// A part of the installation that this plugin belongs to, such as "bin/kernelc".
std::string getInstalledPath(llvm::StringRef part);

} // namespace kernelc
