// Mbarriers that are used in turn become the counters of a ring, which the prover's rule orders.
//
// Invariant, which the checks here make true: the count is the number of threads that may arrive.
// Each arrives for the items in order, and for one only when it knows that the item which had the
// mbarrier before is complete. So an item is complete just when all of them have arrived for it and
// its copies have landed. Each thread waits for the items in order too, so a parity cannot pass for
// that of an earlier phase. A wait that never ends orders nothing wrongly, and is not looked for.

#include "MbarrierLifetimes.h"
#include "RingShapes.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using kc::detail::RingCounter;

namespace kernelc::cuda {
namespace {

using enum MbarrierStep;

struct Ring : RingShape {
  /// The prover's `committed` counts a thread's arrivals, and for a copy is its item. `drained`
  /// counts the items that are known through the link.
  Value *arrived = nullptr, *waited = nullptr, *drained = nullptr;
  /// The bytes that the thread has had `owedItem` expect, less those of its bulk copies.
  Value *owed = nullptr, *owedItem = nullptr;
  /// One more than the item of the `cp.async`s that are yet to be tracked, or 0. Like `owed`, it
  /// is null in a ring without such copies, which spares the prover a variable in each loop.
  Value *untracked = nullptr;
  SyncScope::ID scope = 0;
};

/// Emits at one place, for one ring.
class RingMachine : public Machine {
public:
  RingMachine(Subject &subject, Instruction &before, const Ring &ring)
      : Machine(subject, before), ring(ring) {}

  Value *get(Value *variable) { return variable ? CreateLoad(getInt64Ty(), variable) : number(0); }
  Value *number(int64_t value) { return ConstantInt::getSigned(getInt64Ty(), value); }
  Value *plus(Value *value, int64_t amount) { return CreateNSWAdd(value, number(amount)); }
  Value *rank();
  Value *isArriver();
  void checkCount(const MbarrierCall &init);
  /// The first item for which the thread has not arrived, of those with the mbarrier at `offset`.
  Value *findOpenItem(Value *offset);
  void checkPlace(Value *item, Value *offset, StringRef what);
  void checkOpen(Value *item);
  void checkTracked(Value *item);
  /// Makes the accesses in `copies` those of `item`. They lie between here and `end`.
  void assignCopies(ArrayRef<Instruction *> copies, Value *item, Instruction &end);

  Value *arrive(const MbarrierCall &call, ArrayRef<Ring> rings);
  void wait(const MbarrierCall &call, ArrayRef<Ring> rings);
  void transfer(const MbarrierCall &call);

private:
  const Ring &ring;
};

} // namespace

Value *RingMachine::rank() {
  Value *total = specialRegister("tid.z", getInt64Ty());
  for (const std::string axis : {"y", "x"})
    total = CreateNSWAdd(CreateNSWMul(total, specialRegister("ntid." + axis, getInt64Ty())),
                         specialRegister("tid." + axis, getInt64Ty()));
  return total;
}

Value *RingMachine::isArriver() {
  Value *own = rank();
  return CreateAnd(CreateICmpSGE(own, number(ring.firstArriver)),
                   CreateICmpSLE(own, number(ring.lastArriver)));
}

void RingMachine::checkCount(const MbarrierCall &init) {
  Value *threads = countBlockThreads(*this), *end = number(ring.lastArriver + 1);
  Value *arrivers =
      plus(CreateSelect(CreateICmpSLT(threads, end), threads, end), -ring.firstArriver);
  Value *holds = CreateICmpEQ(init.getOperand(), arrivers);
  if (ring.lastArriver < ring.firstArriver)
    holds = CreateICmpSGT(init.getOperand(), number(0));
  for (const int64_t stage : seq(ring.stages))
    expect(CreateOr(CreateICmpNE(init.offset, number(ring.getOffset(stage))), holds),
           "this mbarrier's count is the number of threads that arrive at it");
  if (ring.link)
    expect(CreateICmpSLT(number(ring.link->messenger), threads),
           "the block has a thread that waits at this mbarrier");
}

Value *RingMachine::findOpenItem(Value *offset) {
  Value *next = get(ring.arrived);
  Value *ahead = CreateNSWSub(CreateSDiv(plus(offset, -ring.firstByte), number(ring.stride)),
                              CreateSRem(next, number(ring.stages)));
  return CreateNSWAdd(next, CreateSelect(CreateIsNeg(ahead), plus(ahead, ring.stages), ahead));
}

void RingMachine::checkPlace(Value *item, Value *offset, StringRef what) {
  Value *place = CreateNSWMul(CreateSRem(item, number(ring.stages)), number(ring.stride));
  expect(CreateICmpEQ(offset, plus(place, ring.firstByte)), what);
}

void RingMachine::checkOpen(Value *item) {
  expect(isArriver(), "this thread is among those that arrive at the mbarrier");
  Value *before = plus(item, -ring.stages);
  expect(CreateOr({CreateIsNeg(before), CreateICmpSLT(before, get(ring.waited)),
                   CreateICmpSLT(before, get(ring.drained))}),
         "the thread knows here that the mbarrier's previous phase is over");
}

/// No `cp.async` may be left untracked but those of `item`, which may be null.
void RingMachine::checkTracked(Value *item) {
  Value *left = get(ring.untracked), *holds = CreateIsNull(left);
  expect(item ? CreateOr(holds, CreateICmpEQ(left, plus(item, 1))) : holds,
         "the thread's earlier copies are tracked by their own mbarrier");
}

void RingMachine::assignCopies(ArrayRef<Instruction *> copies, Value *item, Instruction &end) {
  for (Instruction *copy : copies)
    setAtomicSyncScopeID(copy, ring.scope);
  Value *next = get(ring.arrived);
  CreateStore(item, ring.arrived);
  IRBuilder<>(&end).CreateStore(next, ring.arrived);
}

Value *RingMachine::arrive(const MbarrierCall &call, ArrayRef<Ring> rings) {
  Value *item = get(ring.arrived);
  expect(CreateICmpEQ(call.getOperand(), number(1)), "each thread arrives here for itself alone");
  checkPlace(item, call.offset, "the thread arrives at these mbarriers in turn");
  checkOpen(item);
  checkTracked(nullptr);
  if (ring.untracked)
    CreateStore(number(0), ring.untracked);
  expect(CreateIsNotNeg(get(ring.owed)),
         "the mbarrier expects all the bytes of this thread's bulk copies");
  for (const Ring &other : rings)
    if (other.link && &rings[other.link->through] == &ring)
      expect(CreateOr({CreateICmpNE(rank(), number(other.link->messenger)),
                       CreateICmpSLT(item, number(other.link->lag)),
                       CreateICmpSLT(plus(item, -other.link->lag), get(other.waited))}),
             "the thread has waited for the stage that it hands back here");
  CreateStore(plus(item, 1), ring.arrived);
  return item;
}

void RingMachine::wait(const MbarrierCall &call, ArrayRef<Ring> rings) {
  Value *item = get(ring.waited);
  // Two rounds on, the place and the parity are the same, and no item is negative.
  Value *alike = plus(item, ring.startsEarly ? 2 * ring.stages : 0);
  checkPlace(alike, call.offset, "the thread waits at these mbarriers in turn");
  Value *parity = CreateSRem(CreateSDiv(alike, number(ring.stages)), number(2));
  expect(CreateICmpEQ(call.getOperand(), call.step == WaitParity ? parity : item),
         "this waits for the mbarrier's next phase");
  Value *waited = plus(item, 1);
  CreateStore(waited, ring.waited);
  for (const Ring &other : rings)
    if (other.link && &rings[other.link->through] == &ring)
      CreateStore(plus(waited, -other.link->lag), other.drained);
}

/// A bulk copy may follow the arrival, as long as its bytes are still expected.
void RingMachine::transfer(const MbarrierCall &call) {
  Value *owed = get(ring.owed), *bytes = call.getOperand();
  Value *item = CreateSelect(CreateIsNull(owed), findOpenItem(call.offset), get(ring.owedItem));
  checkPlace(item, call.offset,
             "the bytes that one mbarrier expects are copied before the next is used");
  checkOpen(item);
  Value *isInTime = CreateICmpSGE(item, get(ring.arrived));
  expect(call.step == CopyBulk ? CreateOr(isInTime, CreateICmpSLE(bytes, owed)) : isInTime,
         "the mbarrier expects just the bytes of this thread's bulk copies");
  CreateStore(call.step == CopyBulk ? CreateNSWSub(owed, bytes) : CreateNSWAdd(owed, bytes),
              ring.owed);
  CreateStore(item, ring.owedItem);
  if (call.step != CopyBulk)
    return;
  Instruction *start = call.call->getPrevNode();
  call.startBulkCopy(*this);
  SmallVector<Instruction *> copies;
  walkFrom(*start, [&](Instruction &each) {
    if (each.isAtomic())
      copies.push_back(&each);
    return &each != call.call;
  });
  SetInsertPoint(start->getNextNode());
  assignCopies(copies, item, *call.call);
}

/// `value` once more before `place`, or null if it needs what is not known there.
static Value *recompute(Value *value, Instruction &place, const DominatorTree &dominators) {
  if (dominators.dominates(value, &place))
    return value;
  auto *step = cast<Instruction>(value);
  if (!isa<BinaryOperator, CastInst, ICmpInst, SelectInst>(step) ||
      !isSafeToSpeculativelyExecute(step))
    return nullptr;
  const auto operands = map_to_vector(step->operand_values(), [&](Value *operand) {
    return recompute(operand, place, dominators);
  });
  if (is_contained(operands, nullptr))
    return nullptr;
  Instruction *again = step->clone();
  for (auto [use, operand] : zip(again->operands(), operands))
    use = operand;
  again->insertBefore(place.getIterator());
  return again;
}

/// Gives each `cp.async` the item of the nearest step that tracks copies, which then checks that.
static void assignTrackedCopies(Subject &subject, ArrayRef<Ring> rings) {
  const DominatorTree dominators(subject.entry);
  DenseMap<Instruction *, std::pair<const Ring *, Value *>> trackers;
  for (const Ring &ring : rings)
    for (const MbarrierCall *call : ring.steps)
      if (call->step == TrackCopies)
        trackers[call->call] = {&ring, call->offset};
  for (Instruction *copy : findCopies(subject.entry)) {
    const Ring *ring = nullptr;
    Value *offset = nullptr;
    walkFrom(*copy, [&](Instruction &each) {
      if (!ring)
        std::tie(ring, offset) = trackers.lookup(&each);
      return !ring;
    });
    if (!ring)
      continue;
    offset = recompute(offset, *copy, dominators);
    RingMachine machine(subject, *copy, *ring);
    Value *item = offset ? machine.findOpenItem(offset) : machine.get(ring->arrived);
    machine.expect(machine.CreateAnd(machine.isArriver(),
                                     machine.CreateICmpSGE(item, machine.get(ring->arrived))),
                   "the thread that starts this copy has yet to arrive for it");
    machine.checkTracked(item);
    machine.CreateStore(machine.plus(item, 1), ring->untracked);
    machine.assignCopies(copy, item, *copy->getNextNode());
  }
}

static void createCounters(Subject &subject, Ring &ring, uint64_t number) {
  Type *word = Type::getInt64Ty(subject.entry.getContext());
  RingMachine machine(subject, *subject.entry.front().getFirstNonPHIOrDbgOrAlloca(), ring);
  auto getCounter = [&](RingCounter which) {
    return machine.counter(number, static_cast<uint32_t>(which), ring.stages);
  };
  machine.CreateStore(machine.CreateZExt(machine.isArriver(), word),
                      getCounter(RingCounter::produces));
  ring.arrived = getCounter(RingCounter::committed);
  ring.waited = getCounter(RingCounter::waited);
  ring.drained = getCounter(RingCounter::drained);
  machine.CreateStore(machine.number(ring.startsEarly ? -ring.stages : 0), ring.waited);
  auto has = [&](MbarrierStep step) {
    return any_of(ring.steps, [&](const MbarrierCall *call) { return call->step == step; });
  };
  if (has(CopyBulk) || has(ExpectBytes))
    for (Value **variable : {&ring.owed, &ring.owedItem})
      *variable = createVariable(subject.entry, word);
  if (has(TrackCopies))
    ring.untracked = createVariable(subject.entry, word);
  // The raising of a copy reads its ring from the name of its scope.
  ring.scope = subject.entry.getContext().getOrInsertSyncScopeID(std::to_string(number));
}

static Value *lowerStep(Subject &subject, const MbarrierCall &call, const Ring &ring,
                        ArrayRef<Ring> rings) {
  RingMachine machine(subject, *call.call, ring);
  if (call.step == Arrive)
    return machine.arrive(call, rings);
  if (call.isWait()) {
    machine.wait(call, rings);
  } else if (call.step == TrackCopies) {
    Value *item = machine.findOpenItem(call.offset);
    machine.checkPlace(item, call.offset, "the copies are tracked by an mbarrier of this ring");
    machine.checkOpen(item);
    machine.checkTracked(item);
    machine.CreateStore(machine.number(0), ring.untracked);
  } else {
    machine.transfer(call);
  }
  return machine.number(1);
}

void lowerToRings(Subject &subject, ArrayRef<MbarrierCall> calls) {
  const std::optional<std::vector<RingShape>> shapes =
      isSetUpFirst(subject, calls) ? guessRings(subject, calls) : std::nullopt;
  if (!shapes)
    return;
  for (const RingShape &shape : *shapes)
    checkLifetimes(
        subject, calls, *shape.steps.front(),
        map_to_vector(seq(shape.stages), [&](int64_t stage) { return shape.getOffset(stage); }));
  std::vector<Ring> rings;
  for (const RingShape &shape : *shapes) {
    rings.push_back({shape});
    createCounters(subject, rings.back(), rings.size());
  }
  assignTrackedCopies(subject, rings);
  for (const MbarrierCall &call : calls) {
    Machine machine(subject, *call.call);
    call.touch(machine);
    for (const Ring &ring : rings) {
      if (call.step == Init && call.variable == ring.steps.front()->variable)
        RingMachine(subject, *call.call, ring).checkCount(call);
      if (is_contained(ring.steps, &call))
        call.call->replaceAllUsesWith(lowerStep(subject, call, ring, rings));
    }
  }
  for (const MbarrierCall &call : calls)
    call.call->eraseFromParent();
}

} // namespace kernelc::cuda
