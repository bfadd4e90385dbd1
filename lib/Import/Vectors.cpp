// A GPU has no instructions across the lanes of a vector, and libdevice takes only scalars.

#include "Importer.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace kernelc::import {

static Value *reduce(IRBuilderBase &builder, IntrinsicInst &call, unsigned lanes) {
  const Intrinsic::ID id = call.getIntrinsicID();
  const StringRef name = Intrinsic::getBaseName(id);
  const bool picks = name.contains("min") || name.contains("max");
  Value *result = call.arg_size() > 1 ? call.getArgOperand(0) : nullptr;
  for (const unsigned lane : seq(lanes)) {
    Value *next = builder.CreateExtractElement(call.getArgOperand(call.arg_size() - 1), lane);
    if (!result)
      result = next;
    else if (picks)
      result = builder.CreateBinaryIntrinsic(getMinMaxReductionIntrinsicOp(id), result, next);
    else
      result = builder.CreateBinOp(
          static_cast<Instruction::BinaryOps>(getArithmeticReductionInstruction(id)), result, next);
  }
  return result;
}

static Value *map(IRBuilderBase &builder, IntrinsicInst &call, unsigned lanes) {
  Value *result = Constant::getNullValue(call.getType());
  for (const unsigned lane : seq(lanes)) {
    const auto operands = map_to_vector(call.args(), [&](Value *operand) {
      return operand->getType()->isVectorTy() ? builder.CreateExtractElement(operand, lane)
                                              : operand;
    });
    CallInst *scalar =
        builder.CreateIntrinsic(call.getType()->getScalarType(), call.getIntrinsicID(), operands);
    result = builder.CreateInsertElement(result, scalar, lane);
    normaliseMath(*scalar);
  }
  return result;
}

bool splitLanes(IntrinsicInst &call) {
  const bool reduces =
      Intrinsic::getBaseName(call.getIntrinsicID()).starts_with("llvm.vector.reduce.");
  auto *type = dyn_cast<FixedVectorType>(
      reduces ? call.getArgOperand(call.arg_size() - 1)->getType() : call.getType());
  if (!type ||
      !(reduces || (type->isFPOrFPVectorTy() && isTriviallyVectorizable(call.getIntrinsicID()))))
    return false;
  IRBuilder<> builder(&call);
  call.replaceAllUsesWith((reduces ? reduce : map)(builder, call, type->getNumElements()));
  call.eraseFromParent();
  return true;
}

} // namespace kernelc::import
