// The files and flags of a compilation, in the forms of lib/Runtime/Cache/Fields.h.
#pragma once

#include "clang/Frontend/CompilerInstance.h"
#include "llvm/ADT/MapVector.h"

namespace kernelc {

class SourceFiles {
public:
  SourceFiles(clang::CompilerInstance &compiler, llvm::ArrayRef<clang::FileEntryRef> skipped);

  /// Whether `loc` is in neither the system's headers nor ours.
  bool isUsers(clang::SourceLocation loc) const;
  std::string takeSnapshot() const;
  std::string listDependencies(bool withUsers, llvm::StringRef cudaPath) const;

private:
  bool isOurs(llvm::StringRef path) const;
  std::string makeAbsolute(llvm::StringRef path) const;
  std::vector<std::string> getFlags() const;

  clang::CompilerInstance &compiler;
  /// Paths as Clang spelled them; the user's have their text.
  llvm::MapVector<llvm::StringRef, llvm::StringRef> users;
  llvm::SetVector<llvm::StringRef> libraries;
  /// The absolute path of the folder `kc/`.
  std::string ownHeaders;
};

/// A part of the installation that this plugin belongs to, such as "bin/kernelc".
std::string getInstalledPath(llvm::StringRef part);

} // namespace kernelc
