// `cp.async` becomes an unordered load and store, and two counters say when those are over.
#include "Machine.h"
#include "Translator.h"
#include "kc/device/markers.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using kc::detail::CopyCounter;
using kernelc::import::Marker;

namespace kernelc::cuda {

Value *Machine::counter(uint64_t ring, uint32_t which, uint64_t stages) {
  return marker(Marker::counter, getPtrTy(), {getInt64(ring), getInt32(which), getInt64(stages)});
}

static Value *getCounter(Machine &machine, CopyCounter which) {
  return machine.counter(0, static_cast<uint32_t>(which), 0);
}

void Machine::startCopy(Value *target, Value *source, unsigned bytes, Value *isRead) {
  // So that the counters exist even if no group is ever committed.
  getCounter(*this, CopyCounter::committed);
  Type *type = getIntNTy(8 * bytes);
  auto read = [&] {
    LoadInst *half = load(type, source);
    half->setAlignment(Align(bytes));
    half->setAtomic(AtomicOrdering::Unordered);
  };
  isRead ? when(isRead, read) : read();
  CreateAlignedStore(unknown(type), target, Align(bytes))->setAtomic(AtomicOrdering::Unordered);
}

void Machine::startBulkCopy(Value *target, Value *source, Value *bytes) {
  constexpr unsigned unit = 16;
  const DebugLoc loc = getCurrentDebugLocation();
  Value *units = CreateUDiv(bytes, getInt32(unit));
  when(CreateIsNotNull(units), [&] {
    auto [body, index] = SplitBlockAndInsertSimpleForLoop(units, GetInsertPoint());
    SetInsertPoint(body);
    SetCurrentDebugLocation(loc);
    startCopy(CreateGEP(getInt128Ty(), target, index), CreateGEP(getInt128Ty(), source, index),
              unit, nullptr);
  });
}

Value *Machine::commitCopies() {
  Value *committed = getCounter(*this, CopyCounter::committed);
  Value *groups = CreateNSWAdd(CreateLoad(getInt64Ty(), committed), getInt64(1));
  CreateStore(groups, committed);
  return groups;
}

void Machine::completeCopies(Value *groups) {
  CreateStore(groups, getCounter(*this, CopyCounter::completed));
}

void Machine::waitForCopies(Value *pending) {
  subject.waitsForGroups = true;
  Value *committed = CreateLoad(getInt64Ty(), getCounter(*this, CopyCounter::committed));
  completeCopies(CreateNSWSub(committed, CreateZExt(pending, getInt64Ty())));
}

/// Stands for the wait of a thread's pipeline, with the number of its batches that may stay
/// pending.
static constexpr StringLiteral batchWaitName = "kc.wait_for_batch";

static void exposeWait(Function &function) {
  auto *branch = dyn_cast<BranchInst>(function.front().getTerminator());
  for (Instruction &instruction : instructions(function)) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (!call || !call->getCalledOperand()->getName().contains("__pipeline_consumer_wait") ||
        call->arg_size() != 2 || !call->getArgOperand(1)->getType()->isIntegerTy(8) || !branch ||
        !branch->isConditional())
      continue;
    call->setCalledFunction(
        function.getParent()->getOrInsertFunction(batchWaitName, call->getFunctionType()));
    call->setAttributes({});
    call->setArgOperand(0, Constant::getNullValue(call->getArgOperand(0)->getType()));
    branch->setCondition(ConstantInt::getFalse(function.getContext()));
  }
}

/// The thread that quits last gives up the mbarriers, which no other thread uses by then.
static void keepMbarriers(Function &quit) {
  for (Instruction &instruction : make_early_inc_range(instructions(quit)))
    if (auto *call = dyn_cast<CallInst>(&instruction);
        call && StringRef(demangle(call->getCalledOperand()->getName())).contains("::~barrier"))
      call->eraseFromParent();
}

void recognisePipelines(Module &module) {
  for (Function &function : module) {
    if (function.isDeclaration() || !function.getName().starts_with("_ZN4cuda") ||
        !function.getName().contains("8pipelineI"))
      continue;
    const std::string name = demangle(function.getName());
    if (StringRef(name).ends_with("thread_scope)10>::consumer_wait()"))
      exposeWait(function);
    else if (StringRef(name).ends_with(">::quit()"))
      keepMbarriers(function);
  }
}

/// A number of 64 bits whose lowest byte is that of `value`, and whose sums do not wrap.
static Value *widenByte(IRBuilderBase &builder, Value *value, Translator &widened) {
  auto *step = dyn_cast<Instruction>(value);
  if (isa<ZExtInst, SExtInst, TruncInst>(value) &&
      step->getOperand(0)->getType()->getIntegerBitWidth() >= 8)
    return widened(step->getOperand(0));
  if (!step || !is_contained({Instruction::Add, Instruction::Sub}, step->getOpcode()))
    return builder.CreateSExtOrTrunc(value, builder.getInt64Ty());
  Value *left = widened(step->getOperand(0)), *right = widened(step->getOperand(1));
  return step->getOpcode() == Instruction::Add ? builder.CreateNSWAdd(left, right)
                                               : builder.CreateNSWSub(left, right);
}

void lowerPipelineWaits(Subject &subject) {
  Translator widened(
      subject.entry, Type::getInt64Ty(subject.entry.getContext()),
      [&](IRBuilderBase &builder, Value *value) { return widenByte(builder, value, widened); });
  for (Instruction *wait :
       filter_to_vector(make_pointer_range(instructions(subject.entry)), [](Instruction *each) {
         return isa<CallInst>(each) &&
                cast<CallInst>(each)->getCalledOperand()->getName() == batchWaitName;
       })) {
    Value *pending = widened(wait->getOperand(1));
    Machine machine(subject, *wait);
    // The library skips the wait at 255, which is -1, and leaves at most 8 pending.
    machine.expect(machine.CreateAnd(machine.CreateIsNotNeg(pending),
                                     machine.CreateICmpSLT(pending, machine.getInt64(255))),
                   "the pipeline has a batch left for this wait");
    Value *most = machine.getInt64(8);
    machine.waitForCopies(
        machine.CreateSelect(machine.CreateICmpSLT(pending, most), pending, most));
    wait->eraseFromParent();
  }
}

} // namespace kernelc::cuda
