// A program's own global variables, of which some fields only ever hold a constant or two.

#include "Host.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace kernelc::cuda {

/// The variable that `load` reads at `offset`, if only this module can change it.
static GlobalVariable *getOwnVariable(LoadInst &load, APInt &offset) {
  auto *variable =
      dyn_cast<GlobalVariable>(load.getPointerOperand()->stripAndAccumulateConstantOffsets(
          load.getDataLayout(), offset, true));
  return variable && variable->hasLocalLinkage() && variable->hasDefinitiveInitializer() &&
                 load.isSimple() && load.getType()->isIntegerTy()
             ? variable
             : nullptr;
}

SmallVector<Function *> findSetters(ArrayRef<Function *> readers) {
  SetVector<Value *> addresses;
  for (Function *reader : readers)
    for (Instruction &instruction : instructions(reader))
      if (APInt offset(64, 0); isa<LoadInst>(instruction))
        if (GlobalVariable *variable = getOwnVariable(cast<LoadInst>(instruction), offset))
          addresses.insert(variable);
  SetVector<Function *> setters;
  for (size_t next = 0; next < addresses.size(); ++next)
    for (User *user : addresses[next]->users())
      if (isa<GEPOperator>(user))
        addresses.insert(user);
      else if (auto *call = dyn_cast<CallBase>(user))
        setters.insert(call->getFunction());
  return setters.takeVector();
}

/// Adds the constants that are stored into a field of `type` through `address`, which is `start`
/// bytes past the field's own. False if anything else may change the field.
static bool findStored(Value &address, int64_t start, Type *type, const DataLayout &layout,
                       SmallSetVector<ConstantInt *, 2> &stored) {
  auto getSize = [&](Type *each) { return static_cast<int64_t>(layout.getTypeStoreSize(each)); };
  return all_of(address.uses(), [&](Use &use) {
    User *user = use.getUser();
    if (APInt step(64, 0); isa<GEPOperator>(user))
      return cast<GEPOperator>(user)->accumulateConstantOffset(layout, step) &&
             findStored(*user, start + step.getSExtValue(), type, layout, stored);
    auto *store = dyn_cast<StoreInst>(user);
    if (!store || use.getOperandNo() != 1)
      return isa<LoadInst>(user) || (isa<MemTransferInst>(user) && use.getOperandNo() == 1);
    if (start >= getSize(type) || start + getSize(store->getAccessType()) <= 0)
      return true;
    auto *constant = dyn_cast<ConstantInt>(store->getValueOperand());
    if (start != 0 || !constant || constant->getType() != type)
      return false;
    stored.insert(constant);
    return true;
  });
}

void foldSettledFields(Function &reader) {
  const DataLayout &layout = reader.getDataLayout();
  for (Instruction &instruction : make_early_inc_range(instructions(reader))) {
    auto *load = dyn_cast<LoadInst>(&instruction);
    APInt offset(64, 0);
    GlobalVariable *variable = load ? getOwnVariable(*load, offset) : nullptr;
    auto *first = variable ? dyn_cast_or_null<ConstantInt>(ConstantFoldLoadFromConst(
                                 variable->getInitializer(), load->getType(), offset, layout))
                           : nullptr;
    if (!first)
      continue;
    SmallSetVector<ConstantInt *, 2> values;
    values.insert(first);
    if (!findStored(*variable, -offset.getSExtValue(), load->getType(), layout, values) ||
        values.size() > 2)
      continue;
    // A variable with a constructor starts as 0.
    IRBuilder<> builder(load->getNextNode());
    Value *isFirst = builder.CreateICmpEQ(load, first);
    load->replaceUsesWithIf(builder.CreateSelect(isFirst, first, values.back()),
                            [&](Use &use) { return use.getUser() != isFirst; });
  }
}

} // namespace kernelc::cuda
