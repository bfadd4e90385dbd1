// The counters of a thread's asynchronous copies and rings. They become variables that no pointer
// of the user's can reach, and the prover is told their values wherever it may need them.
#include "Importer.h"

#include "kc/device/markers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace kernelc::import {

/// By ring, and for 0 those of the thread's own copies.
using Counters = MapVector<uint64_t, SmallVector<AllocaInst *>>;

static ArrayRef<AllocaInst *> getCounters(Counters &counters, uint64_t ring, Function &entry) {
  SmallVector<AllocaInst *> &own = counters[ring];
  const size_t count = 1 + (ring == 0 ? static_cast<size_t>(kc::detail::CopyCounter::completed)
                                      : static_cast<size_t>(kc::detail::RingCounter::drained));
  IRBuilder<> start(&entry.front().front());
  while (own.size() < count)
    start.CreateStore(start.getInt64(0), own.emplace_back(start.CreateAlloca(start.getInt64Ty())));
  return own;
}

static bool isInCycle(BasicBlock *block) {
  for (auto cycle = scc_begin(block); !cycle.isAtEnd(); ++cycle)
    if (is_contained(*cycle, block))
      return cycle.hasCycle();
  return false;
}

/// A `kc::Ring` has the number of its object. A CUDA kernel's rings are no objects, so their
/// counters give the stages.
static std::optional<uint64_t> findStages(const ObjectTable &objects, CallInst &counter,
                                          uint64_t ring) {
  if (counter.arg_size() > 2)
    return getConstantArgument(counter, 2);
  if (ring >= objects.size() || objects[ring].kind != Object::Kind::Shared ||
      objects[ring].rank != 2)
    return std::nullopt;
  return objects[ring].extents[1];
}

static bool needsProgress(Instruction &instruction) {
  if (const std::optional<Marker> marker = getMarker(&instruction))
    return countAccessedPointers(&instruction) > 0 ||
           is_contained({Marker::barrier, Marker::barrier_count, Marker::warp_barrier,
                         Marker::grid_barrier, Marker::cluster_barrier, Marker::subblock_barrier,
                         Marker::masked_barrier},
                        *marker);
  // A copy of a struct has yet to become loads and stores.
  if (isa<MemIntrinsic, AtomicRMWInst, AtomicCmpXchgInst>(instruction))
    return true;
  const Value *address = getLoadStorePointerOperand(&instruction);
  const Value *object = address ? getUnderlyingObject(address) : nullptr;
  const auto *global = dyn_cast_or_null<GlobalVariable>(object);
  return object && !isa<AllocaInst>(object) && !(global && global->isConstant());
}

static void state(BasicBlock &block, uint64_t ring, ArrayRef<AllocaInst *> counters,
                  uint64_t stages) {
  bool isStated = false;
  for (Instruction &instruction : block) {
    if (isa<StoreInst>(instruction) &&
        is_contained(counters, getLoadStorePointerOperand(&instruction)))
      isStated = false;
    if (!needsProgress(instruction) || std::exchange(isStated, true))
      continue;
    IRBuilder<> builder(&instruction);
    SmallVector<Value *> arguments;
    if (ring != 0)
      arguments = {builder.getInt32(ring), builder.getInt32(stages)};
    for (AllocaInst *counter : counters)
      arguments.push_back(builder.CreateLoad(builder.getInt64Ty(), counter));
    createMarker(builder, ring == 0 ? Marker::copy_progress : Marker::ring_progress,
                 builder.getVoidTy(), arguments);
  }
}

void stateProgress(Importer &importer, Function &entry, ObjectTable &objects) {
  Counters counters;
  DenseMap<uint64_t, uint64_t> stagesByRing;
  for (Instruction &instruction : make_early_inc_range(instructions(entry))) {
    if (asMarker(&instruction, Marker::copy_async))
      (void)getCounters(counters, 0, entry);
    CallInst *call = asMarker(&instruction, Marker::counter);
    if (!call)
      continue;
    const std::optional<uint64_t> ring = getConstantArgument(*call, 0),
                                  which = getConstantArgument(*call, 1);
    const std::optional<uint64_t> stages = ring ? findStages(objects, *call, *ring) : std::nullopt;
    if (!ring || !which || (*ring != 0 && !stages) ||
        *which >= getCounters(counters, *ring, entry).size())
      return importer.unsupported(*call, "a kernel cannot choose between rings at run time");
    // Its mbarriers would start anew while its counters went on.
    if (*ring != 0 && *which == static_cast<uint64_t>(kc::detail::RingCounter::produces) &&
        any_of(call->users(), IsaPred<StoreInst>) && isInCycle(call->getParent()))
      return importer.unsupported(*call, "a 'kc::Ring' cannot be declared in a loop");
    stagesByRing[*ring] = stages.value_or(0);
    call->replaceAllUsesWith(counters[*ring][*which]);
    call->eraseFromParent();
  }
  for (const auto &[ring, own] : counters)
    for (BasicBlock &block : entry)
      state(block, ring, own, stagesByRing.lookup(ring));
}

} // namespace kernelc::import
