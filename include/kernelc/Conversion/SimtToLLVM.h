// What the two back ends of `simt` share: addresses, accesses, checks and arithmetic.
#pragma once

#include "kernelc/Analysis/Resources.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace kernelc {

/// Replaces one kernel by an `llvm.func`. A back end fills in what differs.
class KernelLowering {
public:
  explicit KernelLowering(simt::KernelOp kernel);
  virtual ~KernelLowering() = default;

  mlir::FailureOr<mlir::LLVM::LLVMFuncOp> run();

protected:
  /// Creates the function with its entry block, and leaves the builder in that.
  virtual mlir::LLVM::LLVMFuncOp createFunction() = 0;
  virtual mlir::Value getParamAddress(unsigned param) = 0;
  virtual mlir::Value getSharedMemory() = 0;
  /// Where block `rank` of the cluster has what this one has at `address`.
  virtual mlir::Value getInBlock(mlir::Value address, mlir::Value rank) = 0;
  /// As an i32.
  virtual mlir::Value getLane() = 0;
  /// The address of the launch's `kc::abi::Workspace`.
  virtual mlir::Value getWorkspace() = 0;
  /// The address of the results of `simt.precompute`.
  virtual mlir::Value getPrecomputed() = 0;
  /// For a whole warp: releases its stores by setting `flag` to `key`; or waits for that, acquires,
  /// and clears the flag.
  virtual void raiseFlag(mlir::Operation *op, mlir::Value flag, mlir::Value key) = 0;
  virtual void takeFlag(mlir::Operation *op, mlir::Value flag, mlir::Value key) = 0;
  /// For a `simt.distinct` store of 16 bytes.
  virtual void createWideStore(simt::AtomicStoreOp store, mlir::Value address) = 0;
  virtual unsigned getGlobalAddressSpace() const { return 0; }
  virtual llvm::StringRef getSyncScope(simt::Scope scope) const { return ""; }
  virtual std::string getMathFunction(llvm::StringRef name) const { return name.str(); }
  /// Ends the current block. `site` is an i32; the others are i64.
  virtual void createFailure(mlir::Value site, mlir::Value index, mlir::Value extent) = 0;
  /// The checks that are to fail by `createFailureInPlace`.
  virtual llvm::DenseSet<mlir::Operation *> findChecksInPlace() { return {}; }
  /// Like `createFailure`, but the block seems to go on.
  virtual void createFailureInPlace(mlir::Value site, mlir::Value index, mlir::Value extent) {}
  virtual void createReturn() { mlir::LLVM::ReturnOp::create(builder, loc, mlir::ValueRange()); }
  /// Replaces an id, a collective or any other op that has no common lowering.
  virtual mlir::LogicalResult lowerTargetOp(mlir::Operation *op) = 0;
  /// The same, for the ops of LibraryOps.td.
  virtual mlir::LogicalResult lowerLibraryOp(mlir::Operation *op) = 0;
  /// Sees each op just before it is lowered.
  virtual void instrument(mlir::Operation *op) {}

  mlir::Value constant(int64_t value, unsigned width = 64);
  mlir::Value offsetBy(mlir::Value pointer, mlir::Value bytes);
  mlir::Value offsetBy(mlir::Value pointer, int64_t bytes) {
    return offsetBy(pointer, constant(bytes));
  }
  mlir::Value load(mlir::Type type, mlir::Value pointer, int64_t offset);
  mlir::Value getAddress(mlir::Value buffer, mlir::ValueRange indices, mlir::Value offset);
  mlir::LLVM::LLVMPointerType getPointerType(unsigned addressSpace = 0);
  /// Calls a function, which it declares if need be. `result` may be null.
  mlir::LLVM::CallOp call(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments);
  /// The address of an array of bytes, which it adds to the module under `name` if that is new.
  mlir::Value getGlobal(llvm::StringRef name, int64_t bytes, unsigned alignment,
                        unsigned addressSpace,
                        llvm::function_ref<void(mlir::LLVM::GlobalOp)> define);
  /// The low and the high half of an i128.
  std::array<mlir::Value, 2> splitHalves(mlir::Value wide);
  /// Where a slice's elements start. Later accesses see a change to it.
  mlir::Value &getStart(mlir::Value slice) { return buffers[slice].start; }
  /// The generic address of a C string.
  mlir::Value getString(llvm::StringRef text);

  simt::KernelOp kernel;
  mlir::ModuleOp module;
  const KernelResources resources;
  mlir::IRRewriter builder;
  /// Of the op at hand.
  mlir::Location loc;
  mlir::LLVM::LLVMFuncOp function;

private:
  struct Buffer {
    mlir::Value start;
    llvm::SmallVector<mlir::Value, 4> extents;
    /// In bytes.
    llvm::SmallVector<mlir::Value, 4> strides;
    mlir::LLVM::AliasScopeAttr scope;
  };

  void lowerBuffer(simt::BufferOpInterface op);
  Buffer lowerSlice(simt::SliceOp slice);
  mlir::Value lowerTable(simt::TableOp table);
  mlir::Value lowerAlignmentTest(simt::IsAlignedRunOp test);
  void lowerAccess(simt::AccessOpInterface access);
  void lowerChecks(llvm::ArrayRef<simt::CheckOp> checks, bool failsInPlace);
  void lowerAllChecks();
  mlir::LogicalResult lowerOp(mlir::Operation *op);

  // Workspace.cpp
  /// The record's address, and the launch's key.
  std::pair<mlir::Value, mlir::Value> getRecord(mlir::Value number);
  mlir::Value getLanesPart(mlir::Value record);
  void lowerSend(simt::SendSumsOp send);
  void lowerReceive(simt::ReceiveSumsOp receive);

  llvm::DenseMap<mlir::Value, Buffer> buffers;
  /// The buffers that have a scope: those that may change.
  llvm::SmallVector<mlir::Value> scoped;
  mlir::LLVM::AliasScopeDomainAttr domain;
  mlir::Block *failureBlock = nullptr;
};

/// Turns structured control flow into branches, which `KernelLowering` needs.
mlir::LogicalResult lowerToBranches(mlir::ModuleOp module);

/// Lowers the `arith`, `cf` and `ub` ops that `KernelLowering` leaves.
mlir::LogicalResult finishLowering(mlir::ModuleOp module);

/// Removes lines and variables from `op` and all in it.
void dropDebugInfo(mlir::Operation *op);

/// In SIMT kernels, makes each conversion of a float to an integer saturate. The prover takes it
/// for a function of its operand, which LLVM's poison is not. `forGPU` picks the hardware's own
/// instruction where there is one.
void saturateConversions(mlir::ModuleOp module, bool forGPU);

} // namespace kernelc
