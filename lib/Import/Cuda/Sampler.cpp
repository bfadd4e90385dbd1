#include "Sampler.h"

#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using kernelc::import::Marker;

namespace kernelc::cuda {

Sampler::Sampler(const Subject &subject) : dominators(subject.entry), loops(dominators) {
  for (const unsigned axis : {2, 1})
    extents[axis] = std::max(subject.extents[axis], 1);
  extents[0] = subject.extents[0] > 0 ? subject.extents[0]
                                      : kc::abi::max_block_threads / (extents[1] * extents[2]);
}

void Sampler::start(Mode next, unsigned rank, const Loop *sampled) {
  std::tie(mode, thread, loop) = std::tuple(next, rank, sampled);
  known.clear();
}

bool Sampler::mayReach(BasicBlock *block, unsigned iteration) {
  for (const DomTreeNode *node = dominators.getNode(block); node && node->getIDom();
       node = node->getIDom()) {
    auto *branch = dyn_cast<BranchInst>(node->getIDom()->getBlock()->getTerminator());
    if (!branch || branch->isUnconditional())
      continue;
    // A loop that is over has had other iterations than its first.
    const Loop *around = loops.getLoopFor(branch->getParent());
    for (const unsigned side : {0, 1})
      if ((!around || around->contains(block)) &&
          dominators.dominates(BasicBlockEdge(branch->getParent(), branch->getSuccessor(side)),
                               node->getBlock()))
        if (const ConstantInt *taken = evaluate(branch->getCondition(), iteration);
            taken && taken->isOne() != (side == 0))
          return false;
  }
  return true;
}

ConstantInt *Sampler::computePhi(PHINode &phi, unsigned iteration) {
  BasicBlock *block = phi.getParent();
  const Loop *own = loops.isLoopHeader(block) ? loops.getLoopFor(block) : nullptr;
  if (own && mode == Mode::OnlyIds)
    return nullptr;
  const bool goesBack = own && own == loop && iteration > 0;
  const unsigned earlier = goesBack ? iteration - 1 : iteration;
  SmallVector<Value *> ways;
  for (BasicBlock *from : phi.blocks()) {
    if ((own && own->contains(from) != goesBack) || !mayReach(from, earlier))
      continue;
    // An arm that may be taken comes ahead of the way around it.
    ways.insert(dominators.dominates(from, block) ? ways.end() : ways.begin(),
                phi.getIncomingValueForBlock(from));
  }
  if (ways.empty())
    return nullptr;
  ConstantInt *first = evaluate(ways.front(), earlier);
  return mode == Mode::InventsInputs ||
                 all_of(ways, [&](Value *way) { return evaluate(way, earlier) == first; })
             ? first
             : nullptr;
}

ConstantInt *Sampler::compute(Instruction &step, unsigned iteration) {
  auto *type = cast<IntegerType>(step.getType());
  auto number = [&](uint64_t value) {
    return ConstantInt::get(step.getContext(), APInt(64, value).zextOrTrunc(type->getBitWidth()));
  };
  auto operand = [&](unsigned position) { return evaluate(step.getOperand(position), iteration); };
  if (const CallInst *id = import::asMarker(&step, Marker::thread_idx)) {
    const std::array ids{thread % extents[0], thread / extents[0] % extents[1],
                         thread / extents[0] / extents[1]};
    return number(ids[import::getConstantArgument(*id, 0).value_or(0)]);
  }
  if (import::asMarker(&step, Marker::lane))
    return number(thread % kc::abi::warp_size);
  if (auto *phi = dyn_cast<PHINode>(&step))
    return computePhi(*phi, iteration);
  if (isa<FreezeInst>(step))
    return operand(0);
  if (const ConstantInt *condition = isa<SelectInst>(step) ? operand(0) : nullptr)
    return operand(condition->isOne() ? 1 : 2);
  if (!isa<BinaryOperator, CastInst, ICmpInst>(step))
    return mode == Mode::InventsInputs ? number(2 * maxIterations + iteration) : nullptr;
  const auto operands = map_to_vector(seq(step.getNumOperands()),
                                      [&](unsigned each) -> Constant * { return operand(each); });
  if (Constant *absorber = ConstantExpr::getBinOpAbsorber(step.getOpcode(), type, false);
      absorber && is_contained(operands, absorber))
    return dyn_cast<ConstantInt>(absorber);
  return is_contained(operands, nullptr) ? nullptr
                                         : dyn_cast_or_null<ConstantInt>(ConstantFoldInstOperands(
                                               &step, operands, step.getDataLayout()));
}

ConstantInt *Sampler::evaluate(Value *value, unsigned iteration) {
  constexpr unsigned maxDepth = 200;
  auto *step = dyn_cast<Instruction>(value);
  if (!step || !value->getType()->isIntegerTy() || depth == maxDepth)
    return dyn_cast<ConstantInt>(value);
  if (const auto [entry, isNew] = known.try_emplace({value, iteration}, nullptr); !isNew)
    return entry->second;
  const SaveAndRestore deeper(depth, depth + 1);
  ConstantInt *result = compute(*step, iteration);
  return known[{value, iteration}] = result;
}

BitVector Sampler::findThreads(Instruction &place) {
  BitVector threads(extents[0] * extents[1] * extents[2]);
  for (const unsigned rank : seq(threads.size())) {
    start(Mode::OnlyIds, rank, nullptr);
    threads[rank] = mayReach(place.getParent(), 0);
  }
  return threads;
}

SmallVector<int64_t> Sampler::sample(Value *value, Instruction &place, unsigned rank,
                                     bool onlyReached) {
  start(onlyReached ? Mode::FollowsLoops : Mode::InventsInputs, rank,
        loops.getLoopFor(place.getParent()));
  SmallVector<int64_t> samples;
  for (const unsigned iteration : seq(maxIterations)) {
    const ConstantInt *result = evaluate(value, iteration);
    if (!result || (onlyReached && !mayReach(place.getParent(), iteration)))
      break;
    samples.push_back(result->getSExtValue());
  }
  return samples;
}

} // namespace kernelc::cuda
