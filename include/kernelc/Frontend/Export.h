// Makes the tables of <kc/exports.h>: for a Python module, for a file that launches specialised
// kernels, and for the library of one such kernel.
#pragma once

#include "kernelc/Frontend/Kernels.h"
#include "clang/Frontend/CompilerInstance.h"

namespace kernelc {

struct ExportTables;
struct Lookups;

class Exporter {
public:
  explicit Exporter(clang::CompilerInstance &compiler);

  /// Whether it reads the plugin's argument of this name.
  static bool takesArgument(llvm::StringRef name);

  /// The tables name the kernels' descriptors, so this precedes `scheduleEmbedding`.
  void scheduleTables();
  /// Follows it.
  void schedulePruning();

  /// Sees each top-level declaration before the host's code generator does.
  void notice(clang::Decl &decl);
  /// For a specialisation, leaves only its kernel in `kernels`.
  void finish(llvm::ArrayRef<clang::Decl *> decls, std::vector<Kernel> &kernels);

  /// In place of `finish`, for the library of a deferred kernel.
  void finishDeferred();

private:
  std::optional<llvm::StringRef> getArgument(llvm::StringRef name) const;
  void noticeSite(clang::CXXMethodDecl &origin);
  void finishSpecialization(std::vector<Kernel> &kernels);
  void appendTo(llvm::StringRef argument, llvm::StringRef text);

  clang::CompilerInstance &compiler;
  std::shared_ptr<ExportTables> tables;
  std::shared_ptr<const Lookups> lookups;
  /// How many sites have had each fingerprint.
  llvm::StringMap<unsigned> fingerprints;
  /// The function that calls the kernel to specialise.
  const clang::FunctionDecl *caller = nullptr;
};

} // namespace kernelc
