// Describes a file's kernels and host functions for Python. kernelc/_manifest.py has the format.
#pragma once

#include "Snapshot.h"
#include "Tables.h"
#include "kernelc/Frontend/Kernels.h"
#include "clang/Sema/Sema.h"
#include "llvm/Support/JSON.h"

namespace kernelc {

class Manifest {
public:
  /// Adds to `entries` what the descriptions refer to.
  Manifest(clang::Sema &sema, std::vector<ExportTables::Entry> &entries)
      : sema(sema), ast(sema.getASTContext()), entries(entries) {}

  void addModule(llvm::ArrayRef<clang::Decl *> decls, llvm::ArrayRef<Kernel> kernels,
                 const SourceFiles &files);
  void addKernel(const Kernel &kernel, size_t number, const clang::NamedDecl &name);

  bool hasTemplates() const { return !templates.empty(); }
  const llvm::json::Array &getItems() const { return items; }

private:
  void visit(clang::Decl &decl, const SourceFiles &files);
  void addTemplate(clang::FunctionTemplateDecl &generic, const clang::NamedDecl &name);
  void addFunction(const clang::FunctionDecl &function);
  llvm::json::Object describe(llvm::StringRef kind, const clang::FunctionDecl &function,
                              const clang::NamedDecl &name) const;
  llvm::json::Object describeParam(const clang::ParmVarDecl &param) const;
  llvm::json::Object describeType(clang::QualType type) const;
  llvm::json::Object describeArray(clang::QualType element, int64_t rank, bool writes) const;
  void markDeducedNumbers(const clang::FunctionTemplateDecl &generic,
                          const clang::FunctionDecl &function, llvm::json::Array &params) const;
  void addFields(const clang::CXXRecordDecl &record, int64_t offset,
                 llvm::json::Array &fields) const;

  clang::Sema &sema;
  clang::ASTContext &ast;
  std::vector<ExportTables::Entry> &entries;
  llvm::json::Array items;
  /// Each template, and a declaration that gives it its name.
  llvm::MapVector<const clang::Decl *, const clang::NamedDecl *> templates;
};

/// The text of a `.pyi` file.
std::string writeStubs(const llvm::json::Array &items);

} // namespace kernelc
