#include "MbarrierLifetimes.h"

#include "Offsets.h"
#include "Regions.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {

using enum MbarrierStep;

bool isSetUpFirst(Subject &subject, ArrayRef<MbarrierCall> calls) {
  DenseMap<const Instruction *, MbarrierStep> steps;
  for (const MbarrierCall &call : calls)
    steps[call.call] = call.step;
  bool holds = true;
  for (const MbarrierCall &call : calls)
    if (call.step != Init)
      walkFrom(*call.call, [&](Instruction &later) {
        const MbarrierStep step = steps.lookup_or(&later, Invalidate);
        if (holds && (step == Init || (step != Invalidate && call.step == Invalidate))) {
          subject.giveUp(
              later, "mbarriers that are not all set up before their use, and given up after it");
          holds = false;
        }
        return holds;
      });
  return holds;
}

namespace {

using Blocks = df_iterator_default_set<BasicBlock *>;

/// Runs one thread on constants, through the `init`s that it is sure to reach if the kernel uses
/// its mbarriers at all. What else depends on an unknown value is skipped.
class SetUpRun {
public:
  SetUpRun(const Subject &subject, ArrayRef<MbarrierCall> calls, const GlobalVariable *variable);
  /// The offsets of the mbarriers that the thread with these ids sets up.
  SmallVector<int64_t> run(std::array<int32_t, 3> ids, int32_t lane);

private:
  Constant *get(Value *value) const {
    return isa<Constant>(value) ? cast<Constant>(value) : known.lookup(value);
  }
  Constant *compute(Instruction &step) const;
  BasicBlock *leave(BasicBlock *block);

  Function &entry;
  PostDominatorTree joins;
  DenseMap<const Instruction *, Value *> initOffsets;
  Blocks aheadOfInit, aheadOfStep;
  DenseMap<Value *, Constant *> known;
};

} // namespace

static void addWithAncestors(Blocks &blocks, BasicBlock *block) {
  for (BasicBlock *each : inverse_depth_first_ext(block, blocks))
    (void)each;
}

SetUpRun::SetUpRun(const Subject &subject, ArrayRef<MbarrierCall> calls,
                   const GlobalVariable *variable)
    : entry(subject.entry), joins(entry) {
  for (const MbarrierCall &call : calls) {
    addWithAncestors(aheadOfStep, call.call->getParent());
    if (call.step == Init && call.variable == variable) {
      initOffsets[call.call] = call.offset;
      addWithAncestors(aheadOfInit, call.call->getParent());
    }
  }
}

Constant *SetUpRun::compute(Instruction &step) const {
  if (isa<FreezeInst>(step))
    return get(step.getOperand(0));
  if (!isa<BinaryOperator, CastInst, ICmpInst, SelectInst, GetElementPtrInst, MinMaxIntrinsic>(
          step))
    return nullptr;
  const auto operands =
      map_to_vector(step.operand_values(), [&](Value *each) { return get(each); });
  if (Constant *absorber = isa<BinaryOperator>(step)
                               ? ConstantExpr::getBinOpAbsorber(step.getOpcode(), step.getType())
                               : nullptr;
      absorber && is_contained(operands, absorber))
    return absorber;
  if (isa<SelectInst>(step) && isa_and_nonnull<ConstantInt>(operands[0]))
    return operands[operands[0]->isOneValue() ? 1 : 2];
  return is_contained(operands, nullptr)
             ? nullptr
             : ConstantFoldInstOperands(&step, operands, step.getDataLayout());
}

/// Gives the next block, which may be null, and sets its phis.
BasicBlock *SetUpRun::leave(BasicBlock *block) {
  auto ways = filter_to_vector(successors(block),
                               [&](BasicBlock *next) { return aheadOfStep.contains(next); });
  if (auto *branch = dyn_cast<BranchInst>(block->getTerminator());
      branch && branch->isConditional())
    if (const auto *taken = dyn_cast_or_null<ConstantInt>(get(branch->getCondition())))
      ways = {branch->getSuccessor(taken->isZero())};
  if (ways.size() == 1) {
    const auto values = map_to_vector(
        ways[0]->phis(), [&](PHINode &phi) { return get(phi.getIncomingValueForBlock(block)); });
    for (auto [phi, value] : zip(ways[0]->phis(), values))
      known[&phi] = value;
    return ways[0];
  }
  BasicBlock *join = joins.getNode(block)->getIDom()->getBlock();
  if (!join)
    return nullptr;
  walkFrom(*block->getTerminator(), [&](Instruction &skipped) {
    known.erase(&skipped);
    return skipped.getParent() != join || isa<PHINode>(skipped);
  });
  return join;
}

SmallVector<int64_t> SetUpRun::run(std::array<int32_t, 3> ids, int32_t lane) {
  constexpr unsigned maxBlocks = 4096;
  SmallVector<int64_t> offsets;
  known.clear();
  BasicBlock *block = &entry.front();
  for (unsigned count = 0; count < maxBlocks && aheadOfInit.contains(block); ++count) {
    for (Instruction &step : make_range(block->getFirstNonPHIIt(), block->end())) {
      if (const CallInst *id = import::asMarker(&step, Marker::thread_idx))
        known[&step] =
            ConstantInt::get(step.getType(), ids[import::getConstantArgument(*id, 0).value_or(0)]);
      else if (import::asMarker(&step, Marker::lane))
        known[&step] = ConstantInt::get(step.getType(), lane);
      else
        known[&step] = compute(step);
      if (Value *offset = initOffsets.lookup(&step))
        if (const auto *number = dyn_cast_or_null<ConstantInt>(get(offset)))
          offsets.push_back(number->getSExtValue());
    }
    block = leave(block);
  }
  return offsets;
}

static void checkSetUp(Subject &subject, ArrayRef<MbarrierCall> calls, const MbarrierCall &use,
                       SmallVector<int64_t> missing) {
  const bool hasWidth = subject.extents[0] > 0;
  const int32_t width = hasWidth ? subject.extents[0] : kc::abi::max_block_threads,
                height = hasWidth ? std::max(subject.extents[1], 1) : 1,
                depth = hasWidth && subject.extents[1] > 0 ? std::max(subject.extents[2], 1) : 1;
  SetUpRun thread(subject, calls, use.variable);
  for (const int32_t rank : seq(width * height * depth)) {
    const SmallVector<int64_t> set = thread.run(
        {rank % width, rank / width % height, rank / width / height}, rank % kc::abi::warp_size);
    erase_if(missing, [&](int64_t offset) { return is_contained(set, offset); });
    if (!missing.empty())
      continue;
    if (!hasWidth && rank > 0)
      subject.assume("the block has the threads that set up this mbarrier",
                     subject.importer.getCallChain(*use.call));
    return;
  }
  subject.giveUp(*use.call, "an mbarrier that is not plainly set up");
}

/// A barrier between such a store and the use would hide it from the search for races. A store
/// ahead of an `init` may be a constructor's.
static void checkStores(Subject &subject, ArrayRef<MbarrierCall> calls, const MbarrierCall &use,
                        ArrayRef<int64_t> offsets) {
  constexpr int64_t mbarrierBytes = 8;
  SmallVector<Instruction *> writes;
  for (const MbarrierCall &init : calls)
    if (init.step == Init && init.variable == use.variable)
      walkFrom(*init.call, [&](Instruction &each) {
        if (each.mayWriteToMemory() && (getAddress(each) || isa<MemIntrinsic>(each)) &&
            !isa<LoadInst>(each) && !is_contained(writes, &each))
          writes.push_back(&each);
        return true;
      });
  Offsets places(subject.entry);
  for (Instruction *write : writes) {
    auto *fill = dyn_cast<MemIntrinsic>(write);
    Value *address = fill ? fill->getRawDest() : getAddress(*write)->get();
    if (findVariable(address) != use.variable)
      continue;
    bool isLive = false, isEarly = false;
    walkFrom(*write, [&](Instruction &later) {
      const std::optional<MbarrierStep> step = getStep(later);
      isEarly |= step == Init;
      isLive |= step && step != Invalidate;
      return true;
    });
    if (!isLive || isEarly)
      continue;
    Value *first = places(address);
    if (!first)
      return subject.giveUp(*write, "a store that may overwrite an mbarrier");
    Machine machine(subject, *write);
    Type *stored = write->getOperand(!isa<StoreInst>(write))->getType();
    Value *end = machine.CreateNSWAdd(
        first, fill ? machine.CreateZExt(fill->getLength(), machine.getInt64Ty())
                    : machine.getInt64(write->getDataLayout().getTypeStoreSize(stored)));
    Value *isClear = machine.getTrue();
    for (const int64_t offset : offsets)
      isClear = machine.CreateAnd(
          isClear,
          machine.CreateOr(machine.CreateICmpSLE(end, machine.getInt64(offset)),
                           machine.CreateICmpSGE(first, machine.getInt64(offset + mbarrierBytes))));
    machine.expect(isClear, "this store leaves the mbarriers alone");
  }
}

void checkLifetimes(Subject &subject, ArrayRef<MbarrierCall> calls, const MbarrierCall &use,
                    ArrayRef<int64_t> offsets) {
  checkSetUp(subject, calls, use, to_vector(offsets));
  checkStores(subject, calls, use, offsets);
}

} // namespace kernelc::cuda
