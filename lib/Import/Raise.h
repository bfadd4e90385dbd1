// From MLIR's LLVM dialect to `simt`, `arith` and `cf`.
#pragma once

#include "Importer.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kernelc::import {

/// Replaces `entry`, as `finishEntry` left it, by a `simt.kernel`.
mlir::LogicalResult raiseKernel(mlir::LLVM::LLVMFuncOp entry, const KernelInfo &info,
                                const ObjectTable &objects, const Importer &importer);

/// Translates `source`, of which only the `entries` are kept, and raises each of them.
mlir::OwningOpRef<mlir::ModuleOp>
raiseEntries(std::unique_ptr<llvm::Module> source, llvm::ArrayRef<llvm::Function *> entries,
             llvm::ArrayRef<KernelInfo> kernels, const std::deque<ObjectTable> &objects,
             const Importer &importer, mlir::MLIRContext &context);

/// Replaces `op` by its equal in `arith` or `cf`, if there is one.
void raiseArithmetic(mlir::RewriterBase &rewriter, mlir::Operation *op);

/// Replaces a marker that needs no buffer. Gives nothing if `call` is not one.
std::optional<mlir::LogicalResult> raiseLibraryMarker(mlir::RewriterBase &rewriter,
                                                      mlir::LLVM::CallOp call, Marker marker,
                                                      const Importer &importer);

/// Fails, and says nothing, unless `marker` is a well-formed collective.
mlir::LogicalResult raiseCollective(mlir::RewriterBase &rewriter, mlir::LLVM::CallOp call,
                                    Marker marker);

} // namespace kernelc::import
