// `cp.async` becomes an unordered load and store, and two counters say when those are over.

#include "Machine.h"
#include "Regions.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {

static void createCounters(Subject &subject) {
  if (subject.committedCopies)
    return;
  IRBuilder<> start(&subject.entry.front().front());
  for (AllocaInst **counter : {&subject.committedCopies, &subject.completedCopies}) {
    *counter = start.CreateAlloca(start.getInt64Ty());
    start.CreateStore(start.getInt64(0), *counter);
  }
}

void Machine::startCopy(Value *target, Value *source, unsigned bytes, Value *isRead) {
  createCounters(subject);
  Type *type = getIntNTy(8 * bytes);
  auto read = [&] {
    LoadInst *half = load(type, source);
    half->setAlignment(Align(bytes));
    half->setAtomic(AtomicOrdering::Unordered);
  };
  isRead ? when(isRead, read) : read();
  CreateAlignedStore(unknown(type), target, Align(bytes))->setAtomic(AtomicOrdering::Unordered);
}

void Machine::commitCopies() {
  createCounters(subject);
  CreateStore(CreateNSWAdd(CreateLoad(getInt64Ty(), subject.committedCopies), getInt64(1)),
              subject.committedCopies);
}

void Machine::waitForCopies(Value *pending) {
  createCounters(subject);
  CreateStore(CreateNSWSub(CreateLoad(getInt64Ty(), subject.committedCopies),
                           CreateZExt(pending, getInt64Ty())),
              subject.completedCopies);
}

static bool needsProgress(Instruction &instruction) {
  if (const std::optional<Marker> marker = import::getMarker(&instruction))
    return is_contained({Marker::barrier, Marker::barrier_count, Marker::grid_barrier,
                         Marker::subblock_barrier, Marker::masked_barrier},
                        *marker);
  const Use *address = getAddress(instruction);
  const Value *object = address ? getUnderlyingObject(*address) : nullptr;
  const auto *global = dyn_cast_or_null<GlobalVariable>(object);
  return object && !isa<AllocaInst>(object) && !(global && global->isConstant());
}

void stateCopyProgress(Subject &subject) {
  if (!subject.committedCopies)
    return;
  for (BasicBlock &block : subject.entry) {
    bool isStated = false;
    for (Instruction &instruction : block) {
      const Value *address = getLoadStorePointerOperand(&instruction);
      if (isa<StoreInst>(instruction) &&
          (address == subject.committedCopies || address == subject.completedCopies))
        isStated = false;
      // A copy of a struct has yet to become loads and stores.
      if (!(needsProgress(instruction) || isa<MemIntrinsic>(instruction)) ||
          std::exchange(isStated, true))
        continue;
      IRBuilder<> builder(&instruction);
      auto read = [&](AllocaInst *counter) {
        return builder.CreateLoad(builder.getInt64Ty(), counter);
      };
      import::createMarker(builder, Marker::copy_progress, builder.getVoidTy(),
                           {read(subject.committedCopies), read(subject.completedCopies)});
    }
  }
}

} // namespace kernelc::cuda
