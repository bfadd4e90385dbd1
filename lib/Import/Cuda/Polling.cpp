// Recognises a loop that only waits.

#include "Mbarriers.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;

namespace kernelc::cuda {

/// What `value` is if `test` gives `result`, or null if more goes into it.
static Constant *evaluate(Value *value, CallInst &test, uint64_t result, unsigned depth) {
  if (value == &test)
    return ConstantInt::get(test.getType(), result);
  auto *step = dyn_cast<Instruction>(value);
  if (depth == 0 || !isa_and_nonnull<BinaryOperator, CastInst, ICmpInst, SelectInst>(step))
    return dyn_cast<Constant>(value);
  const auto operands = map_to_vector(
      step->operand_values(), [&](Value *each) { return evaluate(each, test, result, depth - 1); });
  return is_contained(operands, nullptr)
             ? nullptr
             : ConstantFoldInstOperands(step, operands, step->getDataLayout());
}

bool isPolledToSuccess(CallInst &test) {
  const DominatorTree dominators(*test.getFunction());
  const LoopInfo loops(dominators);
  const Loop *loop = loops.getLoopFor(test.getParent());
  auto *branch = dyn_cast<BranchInst>(test.getParent()->getTerminator());
  if (!loop || loop->getExitingBlock() != test.getParent() || !branch || !branch->isConditional())
    return false;
  constexpr unsigned maxDepth = 12;
  for (const uint64_t result : {0, 1}) {
    const Constant *taken = evaluate(branch->getCondition(), test, result, maxDepth);
    if (!isa_and_nonnull<ConstantInt>(taken) ||
        loop->contains(branch->getSuccessor(taken->isZeroValue())) != (result == 0))
      return false;
  }
  // It may count its attempts and sleep, so long as nothing outside depends on that.
  auto isIdle = [&](Instruction &instruction) {
    const bool hasEffect = instruction.mayReadOrWriteMemory() && &instruction != &test &&
                           !import::asMarker(&instruction, import::Marker::any_value) &&
                           !import::asMarker(&instruction, import::Marker::check) &&
                           !import::asMarker(&instruction, import::Marker::unroll);
    return !hasEffect && (evaluate(&instruction, test, 1, maxDepth) ||
                          all_of(instruction.users(), [&](User *user) {
                            return loop->contains(cast<Instruction>(user));
                          }));
  };
  bool changed = false;
  return all_of(test.args(), [&](Value *each) { return loop->makeLoopInvariant(each, changed); }) &&
         all_of(loop->blocks(), [&](BasicBlock *block) { return all_of(*block, isIdle); });
}

} // namespace kernelc::cuda
