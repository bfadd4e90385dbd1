// What C++'s names are in Python.
#pragma once

#include "clang/AST/Decl.h"
#include "llvm/Support/JSON.h"

namespace kernelc {

/// The names that lead to `decl`. None for what stands in a template or a function.
llvm::json::Array getPath(const clang::NamedDecl &decl);
/// The same as Python's identifiers, which no other declaration of each scope has.
llvm::json::Array getPythonPath(const clang::NamedDecl &decl);

/// Makes the "name" of each parameter or field, which may be empty, a distinct Python identifier.
void renameForPython(llvm::json::Array &siblings);

} // namespace kernelc
