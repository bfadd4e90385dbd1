// Lowers one kernel for a GPU.
#pragma once

#include "kernelc/Conversion/SimtToLLVM.h"

namespace kernelc {

/// "{$4, $5, $6}"
std::string listOperands(size_t first, size_t count);

class GPULowering final : public KernelLowering {
public:
  using KernelLowering::KernelLowering;

private:
  static constexpr unsigned globalSpace = 1;
  static constexpr unsigned sharedSpace = 3;

  mlir::LLVM::LLVMFuncOp createFunction() override;
  mlir::Value getParamAddress(unsigned param) override { return function.getArgument(param); }
  mlir::Value getSharedMemory() override;
  mlir::Value getInBlock(mlir::Value address, mlir::Value rank) override;
  mlir::Value getLane() override;
  mlir::Value getWorkspace() override;
  mlir::Value getPrecomputed() override { return function.getArguments().back(); }
  void raiseFlag(mlir::Operation *op, mlir::Value flag, mlir::Value key) override;
  void takeFlag(mlir::Operation *op, mlir::Value flag, mlir::Value key) override;
  void createWideStore(simt::AtomicStoreOp store, mlir::Value address) override;
  unsigned getGlobalAddressSpace() const override { return globalSpace; }
  llvm::StringRef getSyncScope(simt::Scope scope) const override;
  std::string getMathFunction(llvm::StringRef name) const override {
    return ("__nv_" + name).str();
  }
  void createFailure(mlir::Value site, mlir::Value index, mlir::Value extent) override;
  llvm::DenseSet<mlir::Operation *> findChecksInPlace() override;
  void createFailureInPlace(mlir::Value site, mlir::Value index, mlir::Value extent) override;
  void createReport(mlir::Value site, mlir::Value index, mlir::Value extent,
                    llvm::StringRef ending);
  mlir::LogicalResult lowerTargetOp(mlir::Operation *op) override;
  mlir::LogicalResult lowerLibraryOp(mlir::Operation *op) override;

  /// Inline PTX with side effects. `result` may be null.
  mlir::Value createAssembly(mlir::Type result, llvm::StringRef text, llvm::StringRef constraints,
                             mlir::ValueRange operands);
  template <typename X, typename Y, typename Z> void lowerId(mlir::Operation *op, simt::Axis axis);
  mlir::LogicalResult lowerMatrixOp(mlir::Operation *op);
  mlir::LogicalResult lowerHopperOp(mlir::Operation *op);
  /// Inline PTX with several results, each tied to the operand at its position if `tied`.
  void replaceWithAssembly(mlir::Operation *op, llvm::StringRef text, mlir::ValueRange operands,
                           bool tied = false);
  /// As the i32 that PTX wants.
  mlir::Value getSharedAddress(mlir::Value buffer, mlir::Value offset);
  mlir::Value getTensorMap(mlir::Operation *copy);
  /// Has the TMA unit read its maps while the block sets itself up.
  void prefetchTensorMaps(mlir::ValueRange maps);
  void lowerAwait(simt::AwaitEarlierOp wait);
  void lowerWarpgroupMma(simt::WarpgroupMmaOp mma);
  /// Replaces `op` by an intrinsic with the same results.
  void replaceWithIntrinsic(mlir::Operation *op, const llvm::Twine &name,
                            mlir::ValueRange arguments);
  void lowerAsyncCopy(simt::AsyncCopyOp copy);
  void lowerDoubleMma(simt::DoubleMmaOp mma);
  void lowerPair(simt::PairOp pair);
  void lowerAtomicRun(simt::AtomicRunOp run);

  // Collectives.cpp
  mlir::LogicalResult lowerCollective(mlir::Operation *op);
  /// The first lane of this one's run, and the mask of the lanes that `collective` waits for.
  mlir::Value getFirstLane(mlir::Operation *collective);
  mlir::Value getLanes(simt::CollectiveOpInterface collective);
  /// The bits of this lane's run, moved down.
  mlir::Value keepOwnRun(mlir::Operation *collective, mlir::Value bits);
  void createGridBarrier();
  mlir::Value lowerMatch(simt::MatchOp match);
  mlir::Value lowerReduction(simt::ReduceOp reduce);
  mlir::LogicalResult lowerBarrier(simt::BarrierOp barrier);
  void lowerShuffle(simt::ShuffleOp shuffle);
  void lowerApproximation(simt::ApproximateOp op);
  void lowerPrint(simt::PrintOp print);
};

/// Lets ptxas use more registers, if the kernel gains by that and its author has set no budget.
void freeRegisters(simt::KernelOp kernel);

} // namespace kernelc
