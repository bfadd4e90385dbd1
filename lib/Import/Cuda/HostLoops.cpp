// A short loop that starts from constants, such as one that doubles a block's size until it is
// large enough, has a few ways to end. Each is a case of the launch.

#include "Slicer.h"

#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace kernelc::cuda {
namespace {

/// One way through the loop.
struct Run {
  DenseMap<Value *, Value *> values;
  SmallVector<Value *> conditions;
};

class LoopRunner {
public:
  LoopRunner(const Loop &loop, IRBuilderBase &builder, function_ref<Value *(Value *)> copyInvariant)
      : loop(loop), builder(builder), copyInvariant(copyInvariant) {}

  /// Appends to `ends` the ways on from an edge. False if they are too many, or cannot be followed.
  bool follow(BasicBlock *from, BasicBlock *to, Run run);

  std::vector<Run> ends;

private:
  Value *evaluate(Value *value, Run &run);

  const Loop &loop;
  IRBuilderBase &builder;
  function_ref<Value *(Value *)> copyInvariant;
  int blocksLeft = 16 * maxCases;
};

} // namespace

/// Null for what is more than arithmetic.
Value *LoopRunner::evaluate(Value *value, Run &run) {
  auto *instruction = dyn_cast<Instruction>(value);
  if (!value->getType()->isIntegerTy())
    return nullptr;
  if (!instruction || !loop.contains(instruction))
    return copyInvariant(value);
  if (isa<PHINode>(instruction))
    return run.values.lookup(value);
  if (!isa<BinaryOperator, ICmpInst, CastInst>(instruction) || instruction->isIntDivRem() ||
      !all_of(instruction->operand_values(),
              [](Value *each) { return each->getType()->isIntegerTy(); }))
    return nullptr;
  Value *left = evaluate(instruction->getOperand(0), run);
  if (auto *cast = dyn_cast<CastInst>(instruction))
    return left ? builder.CreateCast(cast->getOpcode(), left, cast->getType()) : nullptr;
  Value *right = left ? evaluate(instruction->getOperand(1), run) : nullptr;
  if (auto *compare = dyn_cast<ICmpInst>(instruction); compare && right)
    return builder.CreateICmp(compare->getPredicate(), left, right);
  return right ? builder.CreateBinOp(cast<BinaryOperator>(instruction)->getOpcode(), left, right)
               : nullptr;
}

bool LoopRunner::follow(BasicBlock *from, BasicBlock *to, Run run) {
  if (!loop.contains(to)) {
    ends.push_back(std::move(run));
    return ends.size() <= maxCases;
  }
  auto *branch = dyn_cast<BranchInst>(to->getTerminator());
  if (!branch || --blocksLeft < 0)
    return false;
  SmallVector<std::pair<Value *, Value *>> arrived;
  for (PHINode &phi : to->phis())
    arrived.emplace_back(&phi, evaluate(phi.getIncomingValueForBlock(from), run));
  for (const auto &[phi, value] : arrived)
    run.values[phi] = value;
  if (branch->isUnconditional())
    return follow(to, branch->getSuccessor(0), std::move(run));
  Value *condition = evaluate(branch->getCondition(), run);
  if (auto *constant = dyn_cast_or_null<ConstantInt>(condition))
    return follow(to, branch->getSuccessor(constant->isZero()), std::move(run));
  return condition && all_of(seq(2U), [&](unsigned side) {
           Run taken = run;
           taken.conditions.push_back(side == 0 ? condition : builder.CreateNot(condition));
           return follow(to, branch->getSuccessor(side), std::move(taken));
         });
}

Value *Slicer::chooseLoopResult(PHINode &counter, unsigned depth) {
  const Loop &loop = *analyses.loops.getLoopFor(counter.getParent());
  BasicBlock *before = loop.getLoopPredecessor();
  // Only after the loop has the counter its last value.
  if (!before || !loop.isInnermost() || loop.contains(site.call) ||
      !isa<ConstantInt>(counter.getIncomingValueForBlock(before)))
    return nullptr;
  auto copyInvariant = [&](Value *value) { return copy(value, depth + 1); };
  LoopRunner runner(loop, builder, copyInvariant);
  if (!runner.follow(before, loop.getHeader(), Run()) || !all_of(runner.ends, [&](const Run &end) {
        return isa_and_nonnull<ConstantInt>(end.values.lookup(&counter));
      }))
    return nullptr;
  const std::optional<unsigned> taken = choose(&loop, runner.ends.size());
  if (!taken)
    return nullptr;
  launch.conditions.append(runner.ends[*taken].conditions);
  return runner.ends[*taken].values.lookup(&counter);
}

} // namespace kernelc::cuda
