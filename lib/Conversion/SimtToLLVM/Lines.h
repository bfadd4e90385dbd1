// Line tables for code that has no debugging information of its own.
#pragma once

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kernelc {

/// Each instruction gets the line that an error about it would name, so the time spent inside
/// <kc/...> or the standard library counts for the user's call.
class LineTable {
public:
  explicit LineTable(mlir::LLVM::DIEmissionKind kind) : kind(kind) {}

  /// Reduces a lowered kernel's debugging information to those lines, in a scope of its own.
  void keepOnlyLines(mlir::LLVM::LLVMFuncOp function);

private:
  mlir::LLVM::DIEmissionKind kind;
  mlir::LLVM::DICompileUnitAttr unit;
};

} // namespace kernelc
