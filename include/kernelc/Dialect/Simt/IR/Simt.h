// The `simt` dialect: what one GPU thread does.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "kernelc/Dialect/Simt/IR/SimtDialect.h.inc"
#include "kernelc/Dialect/Simt/IR/SimtEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtTypes.h.inc"

namespace kernelc::simt {

struct FaultResource : mlir::SideEffects::Resource::Base<FaultResource> {
  llvm::StringRef getName() final { return "Fault"; }
};

template <typename Op>
class BlockCollective : public mlir::OpTrait::TraitBase<Op, BlockCollective> {};
template <typename Op>
class WarpCollective : public mlir::OpTrait::TraitBase<Op, WarpCollective> {};

inline bool isCollective(mlir::Operation *op) {
  return op->hasTrait<BlockCollective>() || op->hasTrait<WarpCollective>();
}

/// Whether `op` only informs a debugger. No verdict and no GPU code may depend on one.
inline bool isDebugOp(mlir::Operation *op) {
  return llvm::isa<mlir::LLVM::DbgValueOp, mlir::LLVM::DbgDeclareOp, mlir::LLVM::DbgLabelOp>(op);
}

/// The bytes that a scalar or a vector takes in memory.
int64_t getStoredBytes(mlir::Type type);

mlir::LogicalResult verifyAccess(mlir::Operation *op);

} // namespace kernelc::simt

#include "kernelc/Dialect/Simt/IR/SimtInterfaces.h.inc"

#define GET_OP_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtOps.h.inc"
