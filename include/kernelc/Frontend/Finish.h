// Proves and compiles the kernels that call into other files.
#pragma once

#include "kernelc/Frontend/Embed.h"
#include "kernelc/Pipeline/Compile.h"

namespace kernelc {

/// Takes the units in the file at `path`. The `product` is a host module or nothing.
void finishKernels(clang::ASTContext &ast, llvm::StringRef path, Product product,
                   Embedding &embedding);

} // namespace kernelc
