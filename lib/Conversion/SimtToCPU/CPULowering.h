// Lowers one kernel, or one launch check, for the host.
#pragma once

#include "kernelc/Conversion/SimtToLLVM.h"

namespace kernelc {

/// Replaces each `simt.pair` and `simt.atomic_run` by ops on its elements.
void expandVectorOps(mlir::ModuleOp module);

class CPULowering final : public KernelLowering {
public:
  /// Before each of the atomics in `polls`, other threads may need a turn.
  CPULowering(simt::KernelOp kernel, llvm::DenseSet<mlir::Operation *> &polls)
      : KernelLowering(kernel), isLaunchCheck(kernel.getLaunchCheck().has_value()), polls(polls) {}

private:
  mlir::LLVM::LLVMFuncOp createFunction() override;
  mlir::Value getParamAddress(unsigned param) override;
  mlir::Value getSharedMemory() override;
  void createFailure(mlir::Value site, mlir::Value index, mlir::Value extent) override;
  void createReturn() override;
  mlir::Value getInBlock(mlir::Value address, mlir::Value rank) override;
  mlir::Value getWorkspace() override;
  mlir::Value getPrecomputed() override;
  void raiseFlag(mlir::Operation *op, mlir::Value flag, mlir::Value key) override;
  void takeFlag(mlir::Operation *op, mlir::Value flag, mlir::Value key) override;
  void createWideStore(simt::AtomicStoreOp store, mlir::Value address) override;
  mlir::LogicalResult lowerTargetOp(mlir::Operation *op) override;
  mlir::LogicalResult lowerLibraryOp(mlir::Operation *op) override;
  void instrument(mlir::Operation *op) override;
  /// In a sanitized kernel, reports that a warp releases or acquires through a flag of the
  /// workspace.
  void reportHandOver(mlir::Operation *op, mlir::Value flag, bool releases);
  /// In a sanitized kernel, reports that `op` touches `bytes` at `address` in `buffer`. `flags` are
  /// from `kc::abi::touch`. An op that is more than one plain access calls this as it is lowered.
  void reportAccess(mlir::Operation *op, mlir::Value buffer, mlir::Value address, int64_t bytes,
                    uint32_t flags, mlir::ValueRange indices = {});

  /// A `kc::abi::Thread`, or in a launch check the `kc::abi::Shape` that it starts with.
  mlir::Value getThread() { return function.getArgument(1); }
  mlir::Value getSite(mlir::Operation *op);
  mlir::Value loadId(mlir::Type type, size_t array, simt::Axis axis);
  mlir::Value getLane() override;
  /// Waits for the warp, and gives the address of each lane's `values`, packed in lane order.
  mlir::Value gather(mlir::Operation *op, mlir::ValueRange values);
  mlir::LogicalResult lowerMatrixOp(mlir::Operation *op);
  mlir::LogicalResult lowerHopperOp(mlir::Operation *op);
  /// Stores `values` one after another, `first` bytes into a buffer that such calls share.
  mlir::Value pass(mlir::ValueRange values, int64_t first = 0);
  /// Replaces `op` by what the runtime has left at the start of that buffer.
  void replaceWithPassed(mlir::Operation *op);
  void lowerWarpgroupMma(simt::WarpgroupMmaOp op);
  void lowerStoreMatrix(simt::StoreMatrixOp op);
  /// The `kc::abi::Scalar` of an operand of the tensor cores, as an i32.
  mlir::Value getFormat(simt::MatrixFormat format);
  void lowerLoadMatrix(simt::LoadMatrixOp op);
  /// For a product whose last four operands are its sum. `formats` go to `function` before that.
  void lowerMma(mlir::Operation *op, llvm::StringRef function, mlir::ValueRange formats);
  mlir::Value lowerShuffle(simt::ShuffleOp shuffle);
  mlir::Value lowerBallot(simt::BallotOp ballot);
  mlir::Value lowerMatch(simt::MatchOp match);
  mlir::Value lowerReduction(simt::ReduceOp reduce);
  /// What the lanes of this one's run pass to `op`, as a vector.
  mlir::Value gatherRun(mlir::Operation *op, mlir::Value value);
  mlir::Value getName(mlir::Value buffer);
  mlir::Value lowerApproximation(simt::ApproximateOp op);
  void lowerPrint(simt::PrintOp print);

  const bool isLaunchCheck;
  llvm::DenseSet<mlir::Operation *> &polls;
  mlir::Value gatherBuffer;
  mlir::LLVM::AllocaOp passBuffer;
  int64_t passBytes = 0;
};

} // namespace kernelc
