#include "Mbarriers.h"

#include "Offsets.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;

namespace kernelc::cuda {

using enum MbarrierStep;

static constexpr StringLiteral stepName = "kc.mbarrier";

namespace {

enum StepOperand : std::uint8_t {
  KindOperand,
  AddressOperand,
  ValueOperand,
  TargetOperand,
  SourceOperand
};

} // namespace

Value *createMbarrierStep(Machine &machine, MbarrierStep step, Value *address, Value *operand,
                          ArrayRef<Value *> ends) {
  Type *word = machine.getInt64Ty();
  FunctionCallee callee = machine.subject.entry.getParent()->getOrInsertFunction(
      stepName,
      FunctionType::get(word, {machine.getInt32Ty(), machine.getPtrTy(), word}, /*isVarArg=*/true));
  cast<Function>(callee.getCallee())->setConvergent();
  SmallVector<Value *> operands{machine.getInt32(static_cast<uint32_t>(step)),
                                machine.CreateAddrSpaceCast(address, machine.getPtrTy()),
                                machine.convert(operand, word)};
  append_range(operands, ends);
  return machine.CreateCall(callee, operands);
}

std::optional<MbarrierStep> getStep(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  if (!call || call->getCalledOperand()->getName() != stepName)
    return std::nullopt;
  return static_cast<MbarrierStep>(import::getConstantArgument(*call, KindOperand).value_or(0));
}

Value *MbarrierCall::getOperand() const { return call->getArgOperand(ValueOperand); }

void MbarrierCall::touch(Machine &machine) const {
  Value *state =
      machine.CreatePtrAdd(machine.CreateAddrSpaceCast(variable, machine.getPtrTy()), offset);
  if (step == Init || step == Invalidate)
    machine.CreateStore(getOperand(), state);
  else
    machine.setAtomic(*machine.load(machine.getInt64Ty(), state), {});
}

void MbarrierCall::startBulkCopy(Machine &machine) const {
  constexpr uint64_t unit = 16;
  machine.expect(machine.CreateIsNull(machine.CreateURem(getOperand(), machine.getInt64(unit))),
                 "this bulk copy's size is a multiple of 16");
  machine.startBulkCopy(call->getArgOperand(TargetOperand), call->getArgOperand(SourceOperand),
                        machine.convert(getOperand(), machine.getInt32Ty()));
}

void walkFrom(Instruction &start, function_ref<bool(Instruction &)> visit) {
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

SmallVector<Instruction *> findCopies(Function &entry) {
  return filter_to_vector(make_pointer_range(instructions(entry)), [](Instruction *each) {
    return isa<LoadInst>(each) ? cast<LoadInst>(each)->getOrdering() == AtomicOrdering::Unordered
                               : isa<StoreInst>(each) && cast<StoreInst>(each)->getOrdering() ==
                                                             AtomicOrdering::Unordered;
  });
}

AllocaInst *createVariable(Function &entry, Type *type) {
  IRBuilder<> start(&entry.front().front());
  AllocaInst *variable = start.CreateAlloca(type);
  start.CreateStore(Constant::getNullValue(type), variable);
  return variable;
}

Value *countBlockThreads(Machine &machine) {
  Value *threads = machine.getInt64(1);
  for (const StringRef extent : {"ntid.x", "ntid.y", "ntid.z"})
    threads = machine.CreateNSWMul(threads, machine.specialRegister(extent, machine.getInt64Ty()));
  return threads;
}

static SmallVector<CallInst *> findSteps(Function &entry) {
  SmallVector<CallInst *> steps;
  for (Instruction &instruction : instructions(entry))
    if (getStep(instruction))
      steps.push_back(cast<CallInst>(&instruction));
  return steps;
}

/// Once a test is known to succeed, its loop is gone.
static bool turnTestsIntoWaits(Subject &subject) {
  const auto tests = filter_to_vector(findSteps(subject.entry), [](CallInst *call) {
    return getStep(*call) == Test || getStep(*call) == TestParity;
  });
  for (CallInst *test : tests)
    if (!isPolledToSuccess(*test)) {
      subject.giveUp(*test, "a test of an mbarrier that is not just repeated until it succeeds");
      return false;
    }
  for (CallInst *test : tests) {
    test->replaceAllUsesWith(ConstantInt::get(test->getType(), 1));
    const MbarrierStep wait = getStep(*test) == Test ? Wait : WaitParity;
    test->setArgOperand(KindOperand, ConstantInt::get(test->getArgOperand(KindOperand)->getType(),
                                                      static_cast<uint32_t>(wait)));
  }
  import::simplify(subject.importer, subject.entry);
  return true;
}

static void lowerSteps(Subject &subject) {
  SmallVector<MbarrierCall> calls;
  Offsets offsets(subject.entry);
  for (CallInst *call : findSteps(subject.entry)) {
    const MbarrierStep step = getStep(*call).value_or(Init);
    Value *address = call->getArgOperand(AddressOperand);
    GlobalVariable *variable = findVariable(address);
    Value *offset = variable && variable->getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED
                        ? offsets(address)
                        : nullptr;
    if (!offset)
      return subject.giveUp(*call, "an mbarrier that is not in one variable of shared memory");
    // Their groups would be numbered differently.
    if ((step == TrackCopies || step == CopyBulk) && subject.waitsForGroups)
      return subject.giveUp(*call,
                            "copies that are waited for both in groups and through an mbarrier");
    calls.push_back({call, step, variable, offset});
  }
  if (!lowerToBarriers(subject, calls))
    lowerToRings(subject, calls);
}

bool lowerMbarriers(Subject &subject) {
  if (!subject.entry.getParent()->getFunction(stepName))
    return false;
  // An assertion in a loop that polls would count as a way out of it.
  import::foldTraps(subject.importer, subject.entry);
  import::simplify(subject.importer, subject.entry);
  if (turnTestsIntoWaits(subject))
    lowerSteps(subject);
  return true;
}

} // namespace kernelc::cuda
