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

#include "kernelc/Dialect/Simt/IR/SimtEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtAttributes.h.inc"

#include "kernelc/Dialect/Simt/IR/SimtDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtTypes.h.inc"

namespace kernelc::simt {

struct FaultResource : mlir::SideEffects::Resource::Base<FaultResource> {
  llvm::StringRef getName() final { return "Fault"; }
};

/// The bytes of one buffer that an op touches, in one thread.
struct MemoryRange {
  /// What shows that the op is done with the bytes.
  enum class Completion : uint8_t {
    Immediate,
    /// A `simt.async_wait` for its group.
    CopyGroup,
    /// The end of the phase of the mbarrier that it signals.
    MBarrier,
    /// A `simt.tensor_wait` for its group.
    StoreGroup,
    /// Only the kernel's end.
    Never,
  };

  mlir::TypedValue<BufferType> buffer;
  /// The first element. Empty if `offset` counts from the buffer's start.
  mlir::ValueRange indices = {};
  /// In bytes; null for 0.
  mlir::Value offset = {};
  /// At most this many.
  int64_t bytes = 0;
  /// If not empty, the bytes are not one run, but a box with these extents, cut to the buffer.
  llvm::ArrayRef<int32_t> box = {};
  bool reads = false, writes = false, isAtomic = false;
  Completion completion = Completion::Immediate;
};
using MemoryRanges = llvm::SmallVector<MemoryRange, 2>;

/// Whether `op` only informs a debugger. No verdict and no GPU code may depend on one.
inline bool isDebugOp(mlir::Operation *op) {
  return llvm::isa<mlir::LLVM::DbgValueOp, mlir::LLVM::DbgDeclareOp, mlir::LLVM::DbgLabelOp>(op);
}

/// The bytes that a scalar or a vector takes in memory.
int64_t getStoredBytes(mlir::Type type);

inline int getElementBytes(MatrixFormat format) {
  if (format == MatrixFormat::tf32)
    return 4;
  return format == MatrixFormat::f16 || format == MatrixFormat::bf16 ? 2 : 1;
}

// For the interfaces.
MemoryRange getElementRange(mlir::Operation *access);
mlir::LogicalResult verifyRanges(mlir::Operation *op);
mlir::LogicalResult verifyAccess(mlir::Operation *op);

} // namespace kernelc::simt

#include "kernelc/Dialect/Simt/IR/SimtInterfaces.h.inc"

#define GET_OP_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtOps.h.inc"

namespace kernelc::simt {

inline bool isCollective(mlir::Operation *op) { return llvm::isa<CollectiveOpInterface>(op); }

/// Nothing unless `op` is a collective.
inline std::optional<CollectiveScope> getCollectiveScope(mlir::Operation *op) {
  auto collective = llvm::dyn_cast<CollectiveOpInterface>(op);
  return collective ? std::optional(collective.getScope()) : std::nullopt;
}

inline bool isWarpCollective(mlir::Operation *op) {
  return getCollectiveScope(op) == CollectiveScope::warp;
}

/// Whether `op` is a collective of several warps. All of those are barriers.
inline bool spansWarps(mlir::Operation *op) {
  return getCollectiveScope(op) > CollectiveScope::warp;
}

/// Whether `op`, which may be null, is a `simt.barrier` of exactly this scope.
inline bool isBarrier(mlir::Operation *op, CollectiveScope scope) {
  auto barrier = llvm::dyn_cast_or_null<BarrierOp>(op);
  return barrier && barrier.getScope() == scope;
}

inline bool isUnsafe(mlir::Operation *op) {
  auto marked = llvm::dyn_cast<UnsafeOpInterface>(op);
  return marked && marked.getUnsafe();
}

/// Whether the two may be the very same view. Otherwise they share no byte.
bool mayAlias(mlir::Value buffer, mlir::Value other);
/// The outputs that `input` may be.
llvm::SmallVector<SliceOp, 1> getAliasedOutputs(SliceOp input);

/// A place in a shared array, as the number of bytes from its start.
mlir::Value createByteOffset(mlir::ImplicitLocOpBuilder &builder, mlir::Value shared,
                             mlir::ValueRange indices, mlir::Value offset);

/// The shared memory that each block gives the array.
int64_t getBlockBytes(SharedOp shared);

/// Whether `op` acts on a `kc::unsafe::Mbarrier`. Like inline PTX, it proves and orders nothing.
inline bool isUsersMBarrierOp(mlir::Operation *op) {
  return llvm::isa<MBarrierInitOp, MBarrierArriveOp, MBarrierWaitOp>(op) && isUnsafe(op);
}

} // namespace kernelc::simt
