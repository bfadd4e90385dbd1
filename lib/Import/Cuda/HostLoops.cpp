// A short loop that starts from constants, such as one that doubles a block's size until it is
// large enough, has a few ways to end. Each is a case of the launch.

#include "Slicer.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {
namespace {

/// One way through the loop.
struct Run {
  DenseMap<Value *, Value *> values;
  SmallVector<Value *> conditions;
};

class LoopRunner {
public:
  LoopRunner(const Loop &loop, size_t maxEnds, IRBuilderBase &builder,
             function_ref<Value *(Value *)> copyInvariant)
      : loop(loop), maxEnds(maxEnds), builder(builder), copyInvariant(copyInvariant),
        blocksLeft(16 * static_cast<int>(maxEnds)) {}

  /// Appends to `ends` the ways on from an edge. False if they are too many, or cannot be followed.
  bool follow(BasicBlock *from, BasicBlock *to, Run run);

  std::vector<Run> ends;

private:
  Value *evaluate(Value *value, Run &run);

  const Loop &loop;
  size_t maxEnds;
  IRBuilderBase &builder;
  function_ref<Value *(Value *)> copyInvariant;
  int blocksLeft;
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
    return ends.size() <= maxEnds;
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
  LoopRunner runner(loop, maxCases, builder, copyInvariant);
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

/// Holds at least the values of `number` under which `condition` does.
static ConstantRange findRegion(Value *condition, Value *number) {
  Value *test = condition;
  const bool isNegated = match(condition, m_Not(m_Value(test)));
  CmpPredicate predicate;
  const APInt *bound = nullptr;
  if (!match(isNegated ? test : condition, m_c_ICmp(predicate, m_Specific(number), m_APInt(bound))))
    return ConstantRange::getFull(number->getType()->getIntegerBitWidth());
  const ConstantRange region = ConstantRange::makeExactICmpRegion(predicate, *bound);
  return isNegated ? region.inverse() : region;
}

bool Slicer::isLeastExponent(PHINode &counter, Value *number) {
  constexpr unsigned width = 32;
  const Loop *loop = analyses.loops.getLoopFor(counter.getParent());
  if (!loop || loop->getHeader() != counter.getParent() || !loop->getLoopPredecessor() ||
      !loop->isLoopInvariant(number) || !number->getType()->isIntegerTy(width))
    return false;
  Function *scratch = createEntry(*launch.entry->getParent());
  const scope_exit erase([&] { scratch->eraseFromParent(); });
  IRBuilder<> own(&scratch->front());
  Value *any = own.CreateFreeze(PoisonValue::get(number->getType()));
  auto copyInvariant = [&](Value *value) {
    return value == number ? any : dyn_cast<ConstantInt>(value);
  };
  LoopRunner runner(*loop, width + 1, own, copyInvariant);
  return runner.follow(loop->getLoopPredecessor(), loop->getHeader(), Run()) &&
         all_of(runner.ends, [&](const Run &end) {
           ConstantRange numbers(APInt(width, 1), APInt::getSignedMinValue(width));
           for (Value *condition : end.conditions)
             numbers = numbers.intersectWith(findRegion(condition, any));
           auto *exponent = dyn_cast_or_null<ConstantInt>(end.values.lookup(&counter));
           return numbers.isEmptySet() ||
                  (exponent && exponent->equalsInt(numbers.getUnsignedMin().ceilLogBase2()) &&
                   exponent->equalsInt(numbers.getUnsignedMax().ceilLogBase2()));
         });
}

} // namespace kernelc::cuda
