// Compiles the kernels that an earlier run has left: those that call into other files, and those
// that were deferred.
#pragma once

#include "kernelc/Frontend/Embed.h"
#include "kernelc/Pipeline/Compile.h"

namespace kernelc {

/// Takes the units in the file at `path`. The `product` is a host module or nothing.
void finishKernels(clang::ASTContext &ast, llvm::StringRef path, Product product,
                   Embedding &embedding);

/// The file at `path` has fields: a `kc::abi::Deferred`'s code, and each place's file, line and
/// column.
void finishDeferred(clang::ASTContext &ast, llvm::StringRef path, const CompileOptions &options,
                    Embedding &embedding);

} // namespace kernelc
