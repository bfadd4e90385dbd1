// The lowerings that MLIR provides.

#include "kernelc/Conversion/SimtToLLVM.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;

namespace kernelc {

static ConversionConfig withoutRollback() {
  ConversionConfig config;
  config.allowPatternRollback = false;
  return config;
}

static std::string getSaturatingIntrinsic(Operation *conversion, bool forGPU) {
  const Type from = conversion->getOperand(0).getType(), to = conversion->getResult(0).getType();
  const bool isSigned = isa<arith::FPToSIOp>(conversion);
  if (forGPU && (from.isF32() || from.isF64()) && (to.isInteger(32) || to.isInteger(64)))
    return std::string("llvm.nvvm.") + (from.isF32() ? "f2" : "d2") + (isSigned ? "" : "u") +
           (to.isInteger(32) ? "i" : "ll") + ".rz";
  return isSigned ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
}

/// LLVM's intrinsics do not reach integers of over 64 bits on every target.
static void saturateBySelecting(Operation *conversion) {
  const Value real = conversion->getOperand(0), converted = conversion->getResult(0);
  const auto uses = llvm::to_vector(llvm::make_pointer_range(converted.getUses()));
  ImplicitLocOpBuilder builder(conversion->getLoc(), conversion->getNextNode());
  const bool isSigned = isa<arith::FPToSIOp>(conversion);
  const unsigned width = getElementTypeOrSelf(converted).getIntOrFloatBitWidth();
  auto constant = [&](Type type, TypedAttr element) -> Value {
    auto vector = dyn_cast<VectorType>(type);
    return arith::ConstantOp::create(builder,
                                     vector ? SplatElementsAttr::get(vector, element) : element);
  };
  Value result = converted;
  auto replaceWhere = [&](arith::CmpFPredicate predicate, const APInt &limit) {
    const auto realType = cast<FloatType>(getElementTypeOrSelf(real));
    // The first float at or past the limit, which may be an infinity.
    APFloat bound(realType.getFloatSemantics());
    bound.convertFromAPInt(limit, isSigned,
                           isSigned && limit.isNegative() ? APFloat::rmTowardNegative
                                                          : APFloat::rmTowardPositive);
    const Value applies = arith::CmpFOp::create(
        builder, predicate, real, constant(real.getType(), FloatAttr::get(realType, bound)));
    const Value saturated =
        constant(converted.getType(), IntegerAttr::get(getElementTypeOrSelf(converted), limit));
    result = arith::SelectOp::create(builder, applies, saturated, result);
  };
  replaceWhere(arith::CmpFPredicate::OLE, llvm::APSInt::getMinValue(width, !isSigned));
  replaceWhere(arith::CmpFPredicate::OGE, llvm::APSInt::getMaxValue(width, !isSigned));
  replaceWhere(arith::CmpFPredicate::UNO, APInt::getZero(width));
  for (OpOperand *use : uses)
    use->set(result);
}

void saturateConversions(ModuleOp module, bool forGPU) {
  for (simt::KernelOp kernel : module.getOps<simt::KernelOp>()) {
    if (kernel.getTile())
      continue;
    kernel.walk([&](Operation *op) {
      if (!isa<arith::FPToSIOp, arith::FPToUIOp>(op))
        return;
      if (getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() > 64)
        return saturateBySelecting(op);
      IRRewriter rewriter(op);
      rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
          op, op->getResult(0).getType(),
          rewriter.getStringAttr(getSaturatingIntrinsic(op, forGPU)), op->getOperands());
    });
  }
}

LogicalResult lowerToBranches(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addIllegalDialect<scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(patterns), withoutRollback());
}

LogicalResult finishLowering(ModuleOp module) {
  // Structuring hands poison to paths that ignore it, but nested conditions have since been joined
  // by `and`, through which LLVM would spread it to a branch.
  module.walk([](ub::PoisonOp poison) {
    if (poison.getType().isIntOrFloat())
      IRRewriter(poison).replaceOpWithNewOp<LLVM::ZeroOp>(poison, poison.getType());
  });
  const LLVMTypeConverter converter(module.getContext());
  RewritePatternSet patterns(module.getContext());
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*module.getContext());
  target.addIllegalDialect<arith::ArithDialect, cf::ControlFlowDialect, ub::UBDialect>();
  return applyPartialConversion(module, target, std::move(patterns), withoutRollback());
}

void dropDebugInfo(Operation *root) {
  const Location nowhere = UnknownLoc::get(root->getContext());
  root->walk([&](Operation *op) {
    if (simt::isDebugOp(op))
      return op->erase();
    op->setLoc(nowhere);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          argument.setLoc(nowhere);
  });
}

} // namespace kernelc
