// Indices, pointers and reductions that pass through a small local array are worth following.

#include "Steps.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc::cuda {

static constexpr uint64_t maxElements = 16;
static constexpr size_t maxAccesses = 64;

/// The loads and stores of `entry` that reach `address`. False if anything else uses it there.
static bool findAccesses(Function &entry, Value &address, SmallVector<Instruction *> &accesses) {
  return all_of(address.uses(), [&](Use &use) {
    User *user = use.getUser();
    auto *instruction = dyn_cast<Instruction>(user);
    if (instruction && instruction->getFunction() != &entry)
      return true;
    if (isa<GEPOperator, AddrSpaceCastOperator>(user))
      return findAccesses(entry, *user, accesses);
    if (getLoadStorePointerOperand(user) != &address ||
        (isa<StoreInst>(user) && use.getOperandNo() == 0))
      return false;
    accesses.push_back(instruction);
    return true;
  });
}

static Value *createOffset(IRBuilderBase &builder, Value *address, const DataLayout &layout) {
  auto *step = dyn_cast<GEPOperator>(address->stripPointerCasts());
  return step ? builder.CreateAdd(emitGEPOffset(&builder, layout, step, /*NoAssumptions=*/true),
                                  createOffset(builder, step->getPointerOperand(), layout))
              : builder.getInt64(0);
}

/// Whether `access` stores what was computed from a shuffle. All lanes may then hold one value.
static bool storesShuffled(Instruction *access) {
  constexpr size_t maxSearched = 32;
  SmallSetVector<Value *, maxSearched> sources;
  if (auto *store = dyn_cast<StoreInst>(access))
    sources.insert(store->getValueOperand());
  for (size_t next = 0; next < std::min(sources.size(), maxSearched); ++next) {
    auto *step = dyn_cast<Instruction>(sources[next]);
    if (step && import::asMarker(step, import::Marker::masked_shuffle))
      return true;
    if (step && !isa<LoadInst>(step))
      sources.insert_range(step->operand_values());
  }
  return false;
}

/// Gives each access a constant offset, so that SROA can take the array apart.
static bool expandSubscripts(Function &entry, Value &array, uint64_t size) {
  const DataLayout &layout = entry.getDataLayout();
  SmallVector<Instruction *> accesses;
  if (!findAccesses(entry, array, accesses) || accesses.size() > maxAccesses)
    return false;
  const bool holdsReductions = any_of(accesses, storesShuffled);
  erase_if(accesses, [&](Instruction *access) {
    APInt offset(64, 0);
    return getLoadStorePointerOperand(access)->stripAndAccumulateConstantOffsets(layout, offset,
                                                                                 true) == &array;
  });
  if (accesses.empty() || !all_of(accesses, [&](Instruction *access) {
        Type *type = getLoadStoreType(access);
        const uint64_t bytes = layout.getTypeStoreSize(type);
        const bool matters = type->isIntegerTy() || (type->isFloatingPointTy() && holdsReductions &&
                                                     size <= maxUninitialised * bytes);
        // The prover reads a constant table of integers by itself.
        return (type->isPointerTy() || (matters && isa<AllocaInst>(array))) && size >= bytes &&
               size / bytes <= maxElements && getLoadStoreAlignment(access) >= bytes;
      }))
    return false;

  for (Instruction *access : accesses) {
    IRBuilder<> builder(access);
    Type *type = getLoadStoreType(access);
    const uint64_t bytes = layout.getTypeStoreSize(type);
    Value *offset = createOffset(builder, getLoadStorePointerOperand(access), layout);
    Value *loaded = nullptr;
    for (uint64_t at = 0; at + bytes <= size; at += bytes) {
      Value *place = builder.CreatePtrAdd(&array, builder.getInt64(at));
      Value *old = builder.CreateLoad(type, place);
      Value *isHere = builder.CreateICmpEQ(offset, builder.getInt64(at));
      if (auto *store = dyn_cast<StoreInst>(access))
        builder.CreateStore(builder.CreateSelect(isHere, store->getValueOperand(), old), place);
      else
        loaded = loaded ? builder.CreateSelect(isHere, old, loaded) : old;
    }
    if (loaded)
      access->replaceAllUsesWith(loaded);
    access->eraseFromParent();
  }
  return true;
}

static bool holdsPointers(Type *type) {
  return type->isPointerTy() || any_of(type->subtypes(), holdsPointers);
}

/// Whether `instruction` subscripts an array inside an object, such as one of CUB's collectives.
/// The object's other members would be lost among the array's elements.
static bool subscriptsObject(Instruction &instruction, BasicBlock &header) {
  auto *step = dyn_cast<GetElementPtrInst>(&instruction);
  auto *object = step ? dyn_cast<AllocaInst>(getUnderlyingObject(step)) : nullptr;
  return object && !step->hasAllConstantIndices() && object->getAllocatedType()->isStructTy() &&
         holdsPointers(object->getAllocatedType());
}

void promoteSmallArrays(Subject &subject) {
  import::unrollLoops(subject.importer, subject.entry, subscriptsObject);
  const DataLayout &layout = subject.entry.getDataLayout();
  bool changed = false;
  for (Instruction &instruction : subject.entry.front())
    if (auto *array = dyn_cast<AllocaInst>(&instruction))
      if (const std::optional<TypeSize> size = array->getAllocationSize(layout))
        changed |= expandSubscripts(subject.entry, *array, *size);
  for (GlobalVariable &table : subject.entry.getParent()->globals())
    if (table.isConstant() && table.hasDefinitiveInitializer())
      changed |=
          expandSubscripts(subject.entry, table, layout.getTypeAllocSize(table.getValueType()));
  if (changed)
    import::simplify(subject.importer, subject.entry);
}

} // namespace kernelc::cuda
