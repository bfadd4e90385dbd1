// `std::vector<int> sizes = {128, 256}` copies a list to the heap, where its numbers would be lost.

#include "Host.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace kernelc::cuda {

/// The name and parameters of the member of libstdc++'s vector that `user` calls, or nothing.
static std::string getMember(const User *user) {
  const auto *call = dyn_cast<CallBase>(user);
  const StringRef symbol = call ? call->getCalledOperand()->getName() : "";
  if (!symbol.starts_with("_ZNSt6vectorI") && !symbol.starts_with("_ZNKSt6vectorI"))
    return "";
  return StringRef(demangle(symbol)).split(">::").second.str();
}

static bool keepsStorage(StringRef member) {
  return is_contained(
      {"begin", "end", "size", "empty", "operator[]", "front", "back", "data", "~vector"},
      member.split('(').first);
}

/// Whether `address` is only filled just ahead of `constructor`, so that its list serves no other
/// vector.
static bool isOnlyFor(Value &address, CallBase &constructor) {
  return all_of(address.uses(), [&](Use &use) {
    auto *user = cast<Instruction>(use.getUser());
    if (isa<GetElementPtrInst>(user))
      return isOnlyFor(*user, constructor);
    const bool fills = isa<MemCpyInst>(user) ? use.getOperandNo() == 0
                                             : isa<StoreInst>(user) && use.getOperandNo() == 1;
    return user == &constructor || (fills && user->getParent() == constructor.getParent() &&
                                    user->comesBefore(&constructor));
  });
}

static void erase(CallBase &call) {
  (isa<InvokeInst>(call) ? changeToCall(cast<InvokeInst>(&call)) : &call)->eraseFromParent();
}

/// A constructor takes the vector, the list's start and length, and an allocator.
static void keepInList(CallBase &constructor) {
  auto *vector = dyn_cast<AllocaInst>(constructor.getArgOperand(0));
  auto *list = dyn_cast<AllocaInst>(constructor.getArgOperand(1)->stripPointerCasts());
  auto *type = list ? dyn_cast<ArrayType>(list->getAllocatedType()) : nullptr;
  if (!vector || !type || !type->getElementType()->isIntOrPtrTy() ||
      type->getElementType()->isIntegerTy(8) || !isOnlyFor(*list, constructor) ||
      import::getConstantArgument(constructor, 2) != type->getNumElements() ||
      !all_of(vector->users(),
              [&](User *user) { return user == &constructor || keepsStorage(getMember(user)); }))
    return;
  // A vector is its start, its end, and the end of its room.
  IRBuilder<> builder(&constructor);
  Value *end = builder.CreateConstInBoundsGEP1_64(type, list, 1);
  for (const unsigned member : {0, 1, 2})
    builder.CreateStore(member == 0 ? list : end,
                        builder.CreateConstGEP1_64(builder.getPtrTy(), vector, member));
  erase(constructor);
  for (User *user : to_vector(vector->users()))
    if (StringRef(getMember(user)).starts_with("~"))
      erase(*cast<CallBase>(user));
}

void keepVectorsInLists(Function &function) {
  SmallVector<CallBase *> constructors;
  for (Instruction &instruction : instructions(function))
    if (StringRef(getMember(&instruction)).starts_with("vector(std::initializer_list<") &&
        cast<CallBase>(instruction).arg_size() == 4)
      constructors.push_back(cast<CallBase>(&instruction));
  for (CallBase *constructor : constructors)
    keepInList(*constructor);
}

} // namespace kernelc::cuda
