#include "Translator.h"

using namespace llvm;

namespace kernelc::cuda {

Value *Translator::operator()(Value *value) {
  if (const auto known = made.find(value); known != made.end())
    return known->second;
  IRBuilder<> builder(&function.front().front());
  if (auto *phi = dyn_cast<PHINode>(value)) {
    builder.SetInsertPoint(phi);
    PHINode *merged = builder.CreatePHI(type, phi->getNumIncomingValues());
    made[value] = merged;
    for (const auto [incoming, from] : zip(phi->incoming_values(), phi->blocks())) {
      Value *own = (*this)(incoming);
      if (!own)
        return made[value] = nullptr;
      merged->addIncoming(own, from);
    }
    return merged;
  }
  if (auto *instruction = dyn_cast<Instruction>(value))
    builder.SetInsertPoint(instruction->getNextNode());
  Value *result = nullptr;
  if (auto *select = dyn_cast<SelectInst>(value)) {
    Value *then = (*this)(select->getTrueValue()), *otherwise = (*this)(select->getFalseValue());
    if (then && otherwise)
      result = builder.CreateSelect(select->getCondition(), then, otherwise);
  } else {
    result = step(builder, value);
  }
  return made[value] = result;
}

} // namespace kernelc::cuda
