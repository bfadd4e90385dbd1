// Checks the host's use of tensors; docs/ownership.md has the rules.
#pragma once

#include "clang/AST/ASTContext.h"

namespace kernelc {

/// Reports launches whose output overlaps another argument, uses of what was given away, and
/// kernels and plain functions taken for each other. `decls` are the file's top-level declarations,
/// instantiations included.
void checkOwnership(clang::ASTContext &ast, llvm::ArrayRef<clang::Decl *> decls);

/// Reports a pointer, a reference or `this` at any depth of `param`, which is called `name`.
bool checkHostPointers(const clang::FunctionDecl &kernel, const clang::ParmVarDecl &param,
                       const std::string &name);

} // namespace kernelc
