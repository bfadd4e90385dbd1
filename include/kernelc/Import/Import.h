// From the LLVM IR that Clang generates for kernels to the dialects.
#pragma once

#include "kernelc/Support/KernelInfo.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/IR/Module.h"

#include <memory>

namespace kernelc {

/// An attribute of a kernel with `kc::may_alias`: for each slice, a bit for each output that it may
/// be. The launch must know that even of a slice whose op goes unused.
inline constexpr llvm::StringLiteral aliasesAttrName = "kernelc.aliases";

/// Gives a module with one `simt.kernel` for each of `kernels`, still in unstructured control flow,
/// or null after reporting what a GPU cannot run. `source` must be unoptimised and have line
/// tables.
mlir::OwningOpRef<mlir::ModuleOp> importKernels(std::unique_ptr<llvm::Module> source,
                                                llvm::ArrayRef<KernelInfo> kernels,
                                                SourceContext &sources, mlir::MLIRContext &context);

} // namespace kernelc
