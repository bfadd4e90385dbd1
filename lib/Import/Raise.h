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

/// The operands that every access has.
struct Address {
  /// For a pointer whose object marker has become a `simt.address`.
  Address(mlir::OpBuilder &builder, mlir::Value pointer);

  /// By default, all the threads that can reach the memory.
  simt::Scope getScope() const;
  template <typename Atomic> simt::Scope getScope(Atomic op) const {
    return simt::symbolizeScope(op.getSyncscope().value_or("")).value_or(getScope());
  }

  mlir::Value buffer;
  llvm::SmallVector<mlir::Value> indices;
  mlir::Value offset;
};

/// Replaces a marker that accesses memory through a pointer. Fails, and says nothing, unless it is
/// well formed.
mlir::LogicalResult raiseTransfer(mlir::RewriterBase &rewriter, mlir::LLVM::CallOp call,
                                  Marker marker,
                                  llvm::function_ref<mlir::Value(unsigned)> getBuffer);

/// The words of a `kc::detail::Words`, and the reverse.
llvm::SmallVector<mlir::Value> splitWords(mlir::OpBuilder &builder, mlir::Value words,
                                          unsigned count);
mlir::Value joinWords(mlir::OpBuilder &builder, mlir::ValueRange words);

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
