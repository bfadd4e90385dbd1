// A bf16 is the upper half of a float. The back end first splits a register's two halves and then
// shifts each, where one mask would do for the upper.

#include "kernelc/Target/PTX.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc {

/// Whether LLVM will do `user` in 16 bits, as long as it sees the conversions around it.
static bool staysNarrow(User *user) {
  return isa<BinaryOperator>(user) && user->hasOneUse() && isa<FPTruncInst>(user->user_back()) &&
         all_of(user->operand_values(), IsaPred<FPExtInst, ConstantFP>);
}

static void widenInPlace(FPExtInst &widening) {
  Value *vector = nullptr;
  uint64_t position = 0;
  const auto element = m_ExtractElt(m_Value(vector), m_ConstantInt(position));
  if (!widening.getSrcTy()->isBFloatTy() || !widening.getType()->isFloatTy() ||
      !match(widening.getOperand(0), m_CombineOr(element, m_BitCast(element))))
    return;
  const unsigned size = cast<FixedVectorType>(vector->getType())->getNumElements();
  if (size % 2 != 0 || all_of(widening.users(), staysNarrow))
    return;
  IRBuilder<> builder(&widening);
  Value *pair = builder.CreateExtractElement(
      builder.CreateBitCast(vector, FixedVectorType::get(builder.getInt32Ty(), size / 2)),
      position / 2);
  Value *bits =
      position % 2 == 0 ? builder.CreateShl(pair, 16) : builder.CreateAnd(pair, 0xffff0000U);
  widening.replaceAllUsesWith(builder.CreateBitCast(bits, widening.getType()));
  widening.eraseFromParent();
}

void widenPackedHalves(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : make_early_inc_range(instructions(function)))
      if (auto *widening = dyn_cast<FPExtInst>(&instruction))
        widenInPlace(*widening);
}

} // namespace kernelc
