// An mbarrier at which all the threads of a block arrive, and then wait, is a barrier of the block.
//
// Invariant: the count is the block's size, and each thread waits for the phase in which it has
// arrived before it arrives anywhere again. So a phase ends just when all threads have arrived, and
// its waits are one barrier. An access between a thread's arrival and its wait is ordered with
// neither side of that barrier, and so is repeated after it.

#include "MbarrierLifetimes.h"

#include "Regions.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {
namespace {

using enum MbarrierStep;

struct Mbarrier {
  SmallVector<const MbarrierCall *> findSteps(MbarrierStep step) const {
    return filter_to_vector(steps, [&](const MbarrierCall *each) { return each->step == step; });
  }
  bool isWait(const Instruction &instruction) const {
    return any_of(steps, [&](const MbarrierCall *each) {
      return each->call == &instruction && each->isWait();
    });
  }
  bool hasCopies() const { return !findSteps(TrackCopies).empty() || !findSteps(CopyBulk).empty(); }

  SmallVector<const MbarrierCall *> steps;
  /// The accesses between an arrival and its wait.
  SetVector<Instruction *> between;
  /// Each thread's count of the phases that it has waited for.
  AllocaInst *phase = nullptr;
  /// How many of its groups of copies must land before the present phase ends.
  AllocaInst *tracked = nullptr;
  /// The bytes of its bulk copies, less those that it has told the mbarrier to expect.
  AllocaInst *unexpected = nullptr;
};

} // namespace

static bool synchronises(Instruction &instruction) {
  const std::optional<Marker> marker = import::getMarker(&instruction);
  return getStep(instruction) || isa<FenceInst, ReturnInst>(instruction) ||
         (marker &&
          is_contained({Marker::barrier, Marker::barrier_count, Marker::grid_barrier,
                        Marker::subblock_barrier, Marker::masked_barrier, Marker::counter},
                       *marker));
}

static bool isPrivate(const Value *address) {
  const Value *object = getUnderlyingObject(address);
  const auto *global = dyn_cast<GlobalVariable>(object);
  return isa<AllocaInst>(object) || (global && global->isConstant());
}

/// Adds the accesses up to the thread's wait. Each must run at most once on the way.
static bool followArrival(CallInst &arrival, Mbarrier &own) {
  bool holds = true;
  walkFrom(arrival, [&](Instruction &each) {
    if (!holds || own.isWait(each))
      return false;
    if (synchronises(each))
      return holds = false;
    auto *copy = dyn_cast<MemIntrinsic>(&each);
    const Use *address = getAddress(each);
    bool isRepeated = copy && !all_of(copy->args(), [](Value *argument) {
                        return !argument->getType()->isPointerTy() || isPrivate(argument);
                      });
    if (address && !isPrivate(*address)) {
      own.between.insert(&each);
      walkFrom(each, [&](Instruction &later) {
        isRepeated |= &later == &each;
        return !own.isWait(later);
      });
    }
    return holds = !isRepeated;
  });
  return holds;
}

/// Whether it is set up once, for what may be the whole block, and no wait can run without an
/// arrival since the last one.
static bool isPaired(const Subject &subject, const Mbarrier &own) {
  const auto inits = own.findSteps(Init);
  if (inits.size() != 1)
    return false;
  const int64_t threads = subject.getBlockThreads();
  const auto *count = dyn_cast<ConstantInt>(inits[0]->getOperand());
  bool holds = !count || (threads == 0 ? !count->isOne() : count->getSExtValue() == threads);
  walkFrom(*inits[0]->call, [&](Instruction &later) { return holds &= &later != inits[0]->call; });
  SmallVector<Instruction *> starts{&subject.entry.front().front()};
  for (const MbarrierCall *each : own.steps)
    if (each->isWait())
      starts.push_back(each->call);
  for (Instruction *start : starts)
    walkFrom(*start, [&](Instruction &each) {
      holds &= !own.isWait(each);
      return getStep(each) != Arrive;
    });
  return holds;
}

/// An access that the thread has skipped is repeated through a null pointer, which does nothing.
static void repeatAfterWaits(Subject &subject, const Mbarrier &own) {
  for (Instruction *access : own.between) {
    Value *address = *getAddress(*access);
    AllocaInst *saved = createVariable(subject.entry, address->getType());
    IRBuilder<>(access).CreateStore(address, saved);
    for (const MbarrierCall *wait :
         make_filter_range(own.steps, std::mem_fn(&MbarrierCall::isWait))) {
      Machine machine(subject, *wait->call->getNextNode());
      Instruction *again = access->clone();
      for (Use &operand : again->operands())
        operand = &operand == getAddress(*again)
                      ? machine.CreateLoad(address->getType(), saved)
                      : machine.convert(machine.unknown(machine.getInt64Ty()), operand->getType());
      machine.SetCurrentDebugLocation(access->getDebugLoc());
      machine.Insert(again);
      if (isa<LoadInst>(again))
        machine.CreateIntrinsic(machine.getVoidTy(), Intrinsic::fake_use, again);
      machine.CreateStore(Constant::getNullValue(address->getType()), saved);
    }
  }
}

static Value *lowerStep(Subject &subject, const MbarrierCall &call, const Mbarrier &own) {
  Machine machine(subject, *call.call);
  Type *word = machine.getInt64Ty();
  Value *operand = call.getOperand(), *phase = machine.CreateLoad(word, own.phase);
  auto expectEqual = [&](Value *left, Value *right, StringRef what) {
    machine.expect(machine.CreateICmpEQ(left, right), what);
  };
  auto addUnexpected = [&](Value *bytes) {
    machine.CreateStore(machine.CreateNSWAdd(machine.CreateLoad(word, own.unexpected), bytes),
                        own.unexpected);
  };
  if (!call.isWait())
    call.touch(machine);
  if (call.step == Init) {
    expectEqual(operand, countBlockThreads(machine),
                "this mbarrier's count is the number of threads in the block");
  } else if (call.step == ExpectBytes) {
    addUnexpected(machine.CreateNSWNeg(operand));
  } else if (call.step == CopyBulk || call.step == TrackCopies) {
    if (call.step == CopyBulk) {
      call.startBulkCopy(machine);
      addUnexpected(operand);
    }
    machine.CreateStore(machine.commitCopies(), own.tracked);
  } else if (call.step == Arrive) {
    expectEqual(operand, machine.getInt64(1), "each thread arrives here for itself alone");
    expectEqual(machine.CreateLoad(word, own.unexpected), machine.getInt64(0),
                "the mbarrier expects just the bytes of this thread's bulk copies");
    machine.CreateStore(machine.getInt64(0), own.unexpected);
    return phase;
  } else if (call.isWait()) {
    expectEqual(operand, call.step == WaitParity ? machine.CreateAnd(phase, 1) : phase,
                "this waits for the phase in which the thread has arrived");
    if (own.tracked)
      machine.completeCopies(machine.CreateLoad(word, own.tracked));
    machine.barrier();
    machine.CreateStore(machine.CreateNSWAdd(phase, machine.getInt64(1)), own.phase);
  }
  return machine.getInt64(1);
}

bool lowerToBarriers(Subject &subject, ArrayRef<MbarrierCall> calls) {
  MapVector<std::pair<GlobalVariable *, Value *>, Mbarrier> byPlace;
  for (const MbarrierCall &call : calls) {
    if (!isa<ConstantInt>(call.offset))
      return false;
    byPlace[{call.variable, call.offset}].steps.push_back(&call);
  }
  auto mbarriers = make_second_range(byPlace);
  // A wait for a group covers all earlier copies, but a bulk copy is tracked only for itself.
  if (any_of(calls, [](const MbarrierCall &each) { return each.step == CopyBulk; }) &&
      (count_if(mbarriers, std::mem_fn(&Mbarrier::hasCopies)) > 1 ||
       !findCopies(subject.entry).empty()))
    return false;
  for (Mbarrier &own : mbarriers)
    if (!isPaired(subject, own) || !all_of(own.findSteps(Arrive), [&](const MbarrierCall *arrival) {
          return followArrival(*arrival->call, own);
        }))
      return false;

  for (const Mbarrier &own : mbarriers) {
    const MbarrierCall &first = *own.steps.front();
    if (isSetUpFirst(subject, to_vector(make_pointee_range(own.steps))))
      checkLifetimes(subject, calls, first, cast<ConstantInt>(first.offset)->getSExtValue());
  }
  for (Mbarrier &own : mbarriers) {
    Type *word = Type::getInt64Ty(subject.entry.getContext());
    own.phase = createVariable(subject.entry, word);
    own.unexpected = createVariable(subject.entry, word);
    if (own.hasCopies())
      own.tracked = createVariable(subject.entry, word);
    repeatAfterWaits(subject, own);
    for (const MbarrierCall *each : own.steps) {
      each->call->replaceAllUsesWith(lowerStep(subject, *each, own));
      each->call->eraseFromParent();
    }
  }
  return true;
}

} // namespace kernelc::cuda
