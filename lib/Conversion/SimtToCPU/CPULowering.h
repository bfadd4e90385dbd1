// Lowers one kernel, or one launch check, for the host.
#pragma once

#include "kernelc/Conversion/SimtToLLVM.h"

namespace kernelc {

class CPULowering final : public KernelLowering {
public:
  explicit CPULowering(simt::KernelOp kernel)
      : KernelLowering(kernel), isLaunchCheck(kernel.getLaunchCheck().has_value()) {}

  /// Marks an atomic before which other threads may need a turn.
  static constexpr llvm::StringLiteral pollAttrName = "simt.polls";

private:
  mlir::LLVM::LLVMFuncOp createFunction() override;
  mlir::Value getParamAddress(unsigned param) override;
  mlir::Value getSharedMemory() override;
  void createFailure(mlir::Value site, mlir::Value index, mlir::Value extent) override;
  void createReturn() override;
  mlir::LogicalResult lowerTargetOp(mlir::Operation *op) override;
  mlir::LogicalResult lowerLibraryOp(mlir::Operation *op) override;
  void instrument(mlir::Operation *op) override;
  /// In a sanitized kernel, reports that `op` touches `bytes` at `address` in `buffer`. `flags` are
  /// from `kc::abi::touch`. An op that is more than one plain access calls this as it is lowered.
  void reportAccess(mlir::Operation *op, mlir::Value buffer, mlir::Value address, int64_t bytes,
                    uint32_t flags, mlir::ValueRange indices = {});

  /// A `kc::abi::Thread`, or in a launch check the `kc::abi::Shape` that it starts with.
  mlir::Value getThread() { return function.getArgument(1); }
  mlir::Value getSite(mlir::Operation *op);
  mlir::Value loadId(mlir::Type type, size_t array, simt::Axis axis);
  mlir::Value getLane();
  /// Waits for the warp, and gives the address of each lane's `values`, packed in lane order.
  mlir::Value gather(mlir::Operation *op, mlir::ValueRange values);
  mlir::LogicalResult lowerMatrixOp(mlir::Operation *op);
  void lowerLoadMatrix(simt::LoadMatrixOp op);
  void lowerMma(simt::MmaOp op);
  mlir::Value lowerShuffle(simt::ShuffleOp shuffle);
  mlir::Value lowerBallot(simt::BallotOp ballot);
  mlir::Value lowerApproximation(simt::ApproximateOp op);
  void lowerPrint(simt::PrintOp print);

  const bool isLaunchCheck;
  mlir::Value gatherBuffer;
};

} // namespace kernelc
