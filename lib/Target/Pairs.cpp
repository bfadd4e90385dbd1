// A 16-bit value that stands alone takes a whole register. So a packed tile that is taken apart for
// a select needs twice the registers from there on.

#include "kernelc/Target/PTX.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc {

static bool selectAlike(Value *low, Value *high) {
  auto *first = dyn_cast<SelectInst>(low), *second = dyn_cast<SelectInst>(high);
  return first && second && first->getCondition() == second->getCondition() && first->hasOneUse() &&
         second->hasOneUse();
}

static Value *createPair(IRBuilder<> &builder, Type *type, Value *low, Value *high) {
  if (Value *pair = nullptr; match(low, m_ExtractElt(m_Value(pair), m_Zero())) &&
                             match(high, m_ExtractElt(m_Specific(pair), m_One())) &&
                             pair->getType() == type)
    return pair;
  if (!selectAlike(low, high))
    return builder.CreateInsertElement(builder.CreateInsertElement(type, low, uint64_t{0}), high,
                                       1);
  auto *first = cast<SelectInst>(low), *second = cast<SelectInst>(high);
  Value *ifTrue = createPair(builder, type, first->getTrueValue(), second->getTrueValue());
  Value *ifFalse = createPair(builder, type, first->getFalseValue(), second->getFalseValue());
  return builder.CreateSelect(first->getCondition(), ifTrue, ifFalse);
}

void selectPairs(Module &module) {
  SmallVector<WeakTrackingVH> replaced;
  for (Function &function : module) {
    for (Instruction &pair : instructions(function)) {
      auto *type = dyn_cast<FixedVectorType>(pair.getType());
      if (!type || type->getScalarSizeInBits() != 16)
        continue;
      if (auto *select = dyn_cast<SelectInst>(&pair))
        if (Value *both = getSplatValue(select->getCondition()))
          select->setCondition(both);
      Value *low = nullptr, *high = nullptr;
      if (type->getNumElements() != 2 ||
          !match(&pair, m_InsertElt(m_InsertElt(m_Value(), m_Value(low), m_Zero()), m_Value(high),
                                    m_One())) ||
          !selectAlike(low, high))
        continue;
      IRBuilder<> builder(&pair);
      pair.replaceAllUsesWith(createPair(builder, type, low, high));
      replaced.push_back(&pair);
    }
  }
  RecursivelyDeleteTriviallyDeadInstructions(replaced);
}

} // namespace kernelc
