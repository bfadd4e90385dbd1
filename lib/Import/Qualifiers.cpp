// The markers that take a pointer and give it back, saying something about the accesses through it.

#include "Importer.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc::import {

/// An access is unsafe only if its pointer certainly comes from an `unsafe_at`.
template <typename Access> static bool markIfUnsafe(Instruction &instruction) {
  auto *access = dyn_cast<Access>(&instruction);
  if (!access)
    return false;
  SmallVector<const Value *> sources;
  getUnderlyingObjects(access->getPointerOperand(), sources, /*LI=*/nullptr, /*MaxLookup=*/0);
  access->setVolatile(!sources.empty() && all_of(sources, [](const Value *source) {
    return getMarker(source) == Marker::unsafe;
  }));
  return true;
}

static void applyScope(Importer &importer, CallInst &call) {
  const std::optional<uint64_t> scope = getConstantArgument(call, 1);
  if (!scope || *scope >= std::size(scopeNames))
    return importer.unsupported(call, "the scope of an atomic operation must be a constant");
  const SyncScope::ID id = call.getContext().getOrInsertSyncScopeID(scopeNames[*scope]);
  for (User *user : call.users())
    if (auto *access = cast<Instruction>(user); access->isAtomic())
      setAtomicSyncScopeID(access, id);
}

static Value *createRawPointer(Importer &importer, CallInst &call, ObjectTable &objects) {
  const SmallVector<unsigned> candidates = checkHandle(importer, call, objects);
  if (candidates.empty())
    return Constant::getNullValue(call.getType());
  IRBuilder<> builder(&call);
  return selectByObject(builder, call.getArgOperand(0), candidates, [&](unsigned number) {
    return objects.createAddress(builder, objects.getRawView(number));
  });
}

void resolveQualifiers(Importer &importer, Function &entry, ObjectTable &objects) {
  for (Instruction &instruction : instructions(entry)) {
    if (CallInst *call = asMarker(&instruction, Marker::scoped))
      applyScope(importer, *call);
  }
  auto replaceAll = [&](Marker marker, function_ref<Value *(CallInst &)> replacement) {
    for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
      if (CallInst *call = asMarker(&instruction, marker)) {
        call->replaceAllUsesWith(replacement(*call));
        call->eraseFromParent();
      }
    }
  };
  auto getPointer = [](CallInst &call) { return call.getArgOperand(0); };
  replaceAll(Marker::scoped, getPointer);
  for (Instruction &instruction : instructions(entry))
    (void)(markIfUnsafe<LoadInst>(instruction) || markIfUnsafe<StoreInst>(instruction) ||
           markIfUnsafe<AtomicRMWInst>(instruction) ||
           markIfUnsafe<AtomicCmpXchgInst>(instruction));
  replaceAll(Marker::unsafe, getPointer);
  replaceAll(Marker::raw,
             [&](CallInst &call) { return createRawPointer(importer, call, objects); });
}

} // namespace kernelc::import
