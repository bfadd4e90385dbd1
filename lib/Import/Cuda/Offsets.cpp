#include "Offsets.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;

namespace kernelc::cuda {

/// The operands of `address` from which it may have its variable. Inline PTX takes an
/// address as an integer.
static SmallVector<Value *> getSources(Value *address) {
  auto *step = dyn_cast<Operator>(address);
  if (!step)
    return {};
  if (isa<GEPOperator>(step) || Instruction::isCast(step->getOpcode()))
    return {step->getOperand(0)};
  if (isa<PHINode, SelectInst>(step) || step->getOpcode() == Instruction::Add)
    return to_vector(drop_begin(step->operand_values(), isa<SelectInst>(step)));
  return {};
}

GlobalVariable *findVariable(Value *address) {
  SmallSetVector<Value *, 8> parts;
  parts.insert(address);
  for (size_t next = 0; next < parts.size(); ++next)
    parts.insert_range(getSources(parts[next]));
  const auto variables = filter_to_vector(parts, IsaPred<GlobalVariable>);
  if (variables.size() != 1)
    return nullptr;
  // Every `extern __shared__` array starts at the same place.
  auto *variable = cast<GlobalVariable>(variables[0]);
  auto isDynamic = [](const GlobalVariable &each) {
    return each.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED && each.isDeclaration();
  };
  return isDynamic(*variable) ? &*find_if(variable->getParent()->globals(), isDynamic) : variable;
}

static Value *createOffset(IRBuilderBase &builder, Value *address, Translator &offsets) {
  if (isa<GlobalVariable>(address))
    return builder.getInt64(0);
  const SmallVector<Value *> sources = getSources(address);
  if (sources.empty() ||
      (address->getType()->isIntegerTy() && address->getType()->getIntegerBitWidth() < 32))
    return nullptr;
  const bool isSum = Operator::getOpcode(address) == Instruction::Add;
  const unsigned side = isSum && !findVariable(sources[0]);
  Value *offset = offsets(sources[side]);
  if (!offset || (!isSum && !isa<GEPOperator>(address)))
    return offset;
  Value *bytes = isSum ? sources[1 - side]
                       : emitGEPOffset(&builder, builder.GetInsertBlock()->getDataLayout(),
                                       cast<User>(address));
  return builder.CreateNSWAdd(offset, builder.CreateSExtOrTrunc(bytes, builder.getInt64Ty()));
}

Offsets::Offsets(Function &entry)
    : Translator(entry, Type::getInt64Ty(entry.getContext()),
                 [this](IRBuilderBase &builder, Value *address) {
                   return createOffset(builder, address, *this);
                 }) {}

} // namespace kernelc::cuda
