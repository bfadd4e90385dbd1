// Invariant: the count is the block's size, and each thread waits for the phase in which it has
// arrived before it arrives anywhere again. So a phase ends just when all threads have arrived, and
// its waits are one barrier. An access between a thread's arrival and its wait is ordered with
// neither side of that barrier, and so is repeated after it.

#include "Mbarriers.h"

#include "Regions.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {
namespace {

using enum MbarrierStep;

constexpr StringLiteral stepName = "kc.mbarrier";
enum StepOperand : std::uint8_t { KindOperand, AddressOperand, ValueOperand };

/// A shared variable, and the offset in it.
using Place = std::pair<GlobalVariable *, int64_t>;

struct Mbarrier {
  SmallVector<CallInst *> steps;
  /// Each thread's count of the phases that it has waited for.
  AllocaInst *phase = nullptr;
  /// How many of its groups of copies must land before the present phase ends.
  AllocaInst *tracked = nullptr;
  /// The bytes of its bulk copies, less those that it has told the mbarrier to expect.
  AllocaInst *unexpected = nullptr;
};

class MbarrierLowering {
public:
  explicit MbarrierLowering(Subject &subject) : subject(subject) {}
  void run();

private:
  bool fail(const Instruction &where, const Twine &what) const {
    subject.giveUp(where, what);
    return false;
  }
  bool findSteps();
  bool followArrival(CallInst &arrival, const Mbarrier &own, SetVector<Instruction *> &between);
  bool isPaired(const Mbarrier &own);
  AllocaInst *createVariable(Type *type);
  void repeatAfterWaits(const Mbarrier &own, ArrayRef<Instruction *> accesses);
  Value *lowerStep(CallInst &call, Place place, const Mbarrier &own);

  Subject &subject;
  MapVector<Place, Mbarrier> mbarriers;
};

} // namespace

Value *createMbarrierStep(Machine &machine, MbarrierStep step, Value *address, Value *operand) {
  Type *word = machine.getInt64Ty();
  FunctionCallee callee = machine.subject.entry.getParent()->getOrInsertFunction(
      stepName, word, machine.getInt32Ty(), machine.getPtrTy(), word);
  cast<Function>(callee.getCallee())->setConvergent();
  return machine.CreateCall(callee, {machine.getInt32(static_cast<uint32_t>(step)),
                                     machine.CreateAddrSpaceCast(address, machine.getPtrTy()),
                                     machine.convert(operand, word)});
}

static std::optional<MbarrierStep> getStep(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  if (!call || call->getCalledOperand()->getName() != stepName)
    return std::nullopt;
  return static_cast<MbarrierStep>(import::getConstantArgument(*call, KindOperand).value_or(0));
}

static bool isWait(const Instruction &instruction) {
  return getStep(instruction) >= Test && getStep(instruction) <= WaitParity;
}

/// Inline PTX takes an address as an integer. The variable is null unless the place is fixed.
static Place findPlace(Value *address, const DataLayout &layout) {
  APInt offset(64, 0);
  while (auto *step = dyn_cast<Operator>(address)) {
    auto *element = dyn_cast<GEPOperator>(step);
    auto *added = step->getOpcode() == Instruction::Add ? dyn_cast<ConstantInt>(step->getOperand(1))
                                                        : nullptr;
    APInt bytes(element ? layout.getIndexSizeInBits(element->getPointerAddressSpace()) : 64, 0);
    if (!added && !Instruction::isCast(step->getOpcode()) &&
        !(element && element->accumulateConstantOffset(layout, bytes)))
      break;
    offset += (added ? added->getValue() : bytes).sextOrTrunc(64);
    address = step->getOperand(0);
  }
  auto *variable = dyn_cast<GlobalVariable>(address);
  return {variable && variable->getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED ? variable
                                                                                   : nullptr,
          offset.getSExtValue()};
}

bool MbarrierLowering::findSteps() {
  SmallVector<CallInst *> steps;
  for (Instruction &instruction : instructions(subject.entry))
    if (getStep(instruction))
      steps.push_back(cast<CallInst>(&instruction));
  for (CallInst *call : steps) {
    const Place place = findPlace(call->getArgOperand(AddressOperand), call->getDataLayout());
    if (!place.first)
      return fail(*call, "an mbarrier that is not at a fixed place in shared memory");
    if ((getStep(*call) == Test || getStep(*call) == TestParity) && !isPolledToSuccess(*call))
      return fail(*call, "a test of an mbarrier that is not just repeated until it succeeds");
    // Their groups would be numbered differently.
    if (getStep(*call) == TrackCopies && subject.waitsForGroups)
      return fail(*call, "copies that are waited for both in groups and through an mbarrier");
    mbarriers[place].steps.push_back(call);
  }
  return true;
}

/// Calls `visit` for what may run after `start`, as far as it says to go on.
static void walkFrom(Instruction &start, function_ref<bool(Instruction &)> visit) {
  SetVector<Instruction *> reached;
  auto goOn = [&](Instruction &from) {
    if (!from.isTerminator())
      reached.insert(from.getNextNode());
    else
      for (BasicBlock *next : successors(&from))
        reached.insert(&next->front());
  };
  goOn(start);
  for (size_t next = 0; next < reached.size(); ++next)
    if (visit(*reached[next]))
      goOn(*reached[next]);
}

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
bool MbarrierLowering::followArrival(CallInst &arrival, const Mbarrier &own,
                                     SetVector<Instruction *> &between) {
  bool holds = true;
  auto isOwnWait = [&](Instruction &each) {
    return isWait(each) && is_contained(own.steps, &each);
  };
  walkFrom(arrival, [&](Instruction &each) {
    if (!holds || isOwnWait(each))
      return false;
    if (synchronises(each))
      return holds =
                 fail(arrival, "an arrival at an mbarrier for which the thread does not wait next");
    auto *copy = dyn_cast<MemIntrinsic>(&each);
    const Use *address = getAddress(each);
    bool isRepeated = copy && !all_of(copy->args(), [](Value *argument) {
                        return !argument->getType()->isPointerTy() || isPrivate(argument);
                      });
    if (address && !isPrivate(*address)) {
      between.insert(&each);
      walkFrom(each, [&](Instruction &later) {
        isRepeated |= &later == &each;
        return !isWait(later);
      });
    }
    return holds = !isRepeated ||
                   fail(each, "a loop or a copy between an arrival at an mbarrier and the wait");
  });
  return holds;
}

/// Whether it is set up once, and no wait can run without an arrival since the last one.
bool MbarrierLowering::isPaired(const Mbarrier &own) {
  const auto inits =
      filter_to_vector(own.steps, [](CallInst *each) { return getStep(*each) == Init; });
  bool isSetUpOnce = inits.size() == 1;
  if (isSetUpOnce)
    walkFrom(*inits[0], [&](Instruction &later) { return isSetUpOnce &= &later != inits[0]; });
  if (!isSetUpOnce)
    return fail(*own.steps[0], "an mbarrier that is not set up exactly once");
  SmallVector<Instruction *> starts{&subject.entry.front().front()};
  copy_if(own.steps, std::back_inserter(starts), [](CallInst *each) { return isWait(*each); });
  Instruction *stray = nullptr;
  for (Instruction *start : starts)
    walkFrom(*start, [&](Instruction &each) {
      if (isWait(each) && is_contained(own.steps, &each))
        stray = &each;
      return getStep(each) != Arrive;
    });
  return !stray || fail(*stray, "a wait at an mbarrier at which the thread has not arrived");
}

AllocaInst *MbarrierLowering::createVariable(Type *type) {
  IRBuilder<> start(&subject.entry.front().front());
  AllocaInst *variable = start.CreateAlloca(type);
  start.CreateStore(Constant::getNullValue(type), variable);
  return variable;
}

/// An access that the thread has skipped is repeated through a null pointer, which does nothing.
void MbarrierLowering::repeatAfterWaits(const Mbarrier &own, ArrayRef<Instruction *> accesses) {
  for (Instruction *access : accesses) {
    Value *address = *getAddress(*access);
    AllocaInst *saved = createVariable(address->getType());
    IRBuilder<>(access).CreateStore(address, saved);
    for (CallInst *wait :
         make_filter_range(own.steps, [](CallInst *each) { return isWait(*each); })) {
      Machine machine(subject, *wait->getNextNode());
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

Value *MbarrierLowering::lowerStep(CallInst &call, Place place, const Mbarrier &own) {
  Machine machine(subject, call);
  Type *word = machine.getInt64Ty();
  Value *operand = call.getArgOperand(ValueOperand), *phase = machine.CreateLoad(word, own.phase);
  Value *state = machine.CreatePtrAdd(machine.CreateAddrSpaceCast(place.first, machine.getPtrTy()),
                                      machine.getInt64(place.second));
  auto expect = [&](Value *left, Value *right, StringRef what) {
    subject.importer.createCheck(machine, machine.CreateICmpEQ(left, right),
                                 kc::abi::Fault::divergence, what);
  };
  const MbarrierStep step = getStep(call).value_or(Init);
  if (step == Init) {
    Value *threads = machine.getInt64(1);
    for (const StringRef extent : {"ntid.x", "ntid.y", "ntid.z"})
      threads = machine.CreateNSWMul(threads, machine.specialRegister(extent, word));
    expect(operand, threads, "this mbarrier's count is the number of threads in the block");
  }
  if (step == Init || step == Invalidate) {
    machine.CreateStore(operand, state);
  } else if (step == TrackCopies || step == ExpectBytes) {
    machine.setAtomic(*machine.load(word, state), {});
    Value *bytes = step == TrackCopies ? operand : machine.CreateNSWNeg(operand);
    machine.CreateStore(machine.CreateNSWAdd(machine.CreateLoad(word, own.unexpected), bytes),
                        own.unexpected);
    if (step == TrackCopies)
      machine.CreateStore(machine.commitCopies(), own.tracked);
  } else if (step == Arrive) {
    machine.setAtomic(*machine.load(word, state), {});
    expect(operand, machine.getInt64(1), "each thread arrives here for itself alone");
    expect(machine.CreateLoad(word, own.unexpected), machine.getInt64(0),
           "the mbarrier expects just the bytes of this thread's bulk copies");
    machine.CreateStore(machine.getInt64(0), own.unexpected);
    return phase;
  } else {
    const bool isParity = step == TestParity || step == WaitParity;
    expect(operand, isParity ? machine.CreateAnd(phase, 1) : phase,
           "this waits for the phase in which the thread has arrived");
    if (own.tracked)
      machine.completeCopies(machine.CreateLoad(word, own.tracked));
    machine.barrier();
    machine.CreateStore(machine.CreateNSWAdd(phase, machine.getInt64(1)), own.phase);
  }
  return machine.getInt64(1);
}

void MbarrierLowering::run() {
  if (!findSteps())
    return;
  // Once a test is known to succeed, its loop is gone.
  for (Mbarrier &own : make_second_range(mbarriers))
    for (CallInst *call : own.steps)
      if (getStep(*call) == Test || getStep(*call) == TestParity) {
        call->replaceAllUsesWith(ConstantInt::get(call->getType(), 1));
        const MbarrierStep wait = getStep(*call) == Test ? Wait : WaitParity;
        call->setArgOperand(KindOperand,
                            ConstantInt::get(call->getArgOperand(KindOperand)->getType(),
                                             static_cast<uint32_t>(wait)));
      }
  import::simplify(subject.importer, subject.entry);
  mbarriers.clear();
  if (!findSteps())
    return;

  SmallVector<SetVector<Instruction *>> between;
  for (const Mbarrier &own : make_second_range(mbarriers)) {
    between.emplace_back();
    if (!isPaired(own) || !all_of(own.steps, [&](CallInst *call) {
          return getStep(*call) != Arrive || followArrival(*call, own, between.back());
        }))
      return;
  }
  for (auto [entry, accesses] : zip(mbarriers, between)) {
    auto &[place, own] = entry;
    Type *word = Type::getInt64Ty(subject.entry.getContext());
    own.phase = createVariable(word);
    own.unexpected = createVariable(word);
    if (any_of(own.steps, [](CallInst *call) { return getStep(*call) == TrackCopies; }))
      own.tracked = createVariable(word);
    repeatAfterWaits(own, accesses.getArrayRef());
    for (CallInst *call : own.steps) {
      call->replaceAllUsesWith(lowerStep(*call, place, own));
      call->eraseFromParent();
    }
  }
}

bool lowerMbarriers(Subject &subject) {
  if (!subject.entry.getParent()->getFunction(stepName))
    return false;
  // An assertion in a loop that polls would count as a way out of it.
  import::foldTraps(subject.importer, subject.entry);
  import::simplify(subject.importer, subject.entry);

  MbarrierLowering(subject).run();
  return true;
}

} // namespace kernelc::cuda
