#include "Facts.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {

void Facts::addBlock(BasicBlock *block) {
  const DomTreeNode *node = blocks.insert(block).second ? dominators.getNode(block) : nullptr;
  for (; node && node->getIDom(); node = node->getIDom()) {
    BasicBlock *from = node->getIDom()->getBlock();
    addOptions(node->getBlock());
    addBranch(from, [&](BasicBlock *next) {
      return dominators.dominates(BasicBlockEdge(from, next), node->getBlock());
    });
    if (!blocks.insert(from).second)
      break;
  }
}

void Facts::addEdge(BasicBlock *from, BasicBlock *to) {
  addBranch(from, [&](BasicBlock *next) { return next == to; });
  addBlock(from);
}

void Facts::addBranch(BasicBlock *from, function_ref<bool(BasicBlock *)> isTaken) {
  Instruction *end = from->getTerminator();
  if (!isa<BranchInst, SwitchInst>(end) || end->getNumSuccessors() < 2 ||
      count_if(successors(from), isTaken) != 1)
    return;
  auto *choice = dyn_cast<SwitchInst>(end);
  if (!choice)
    return addEquality(end->getOperand(0),
                       ConstantInt::getBool(end->getContext(), isTaken(end->getSuccessor(0))));
  for (const auto &option : choice->cases())
    facts.push_back(
        {choice->getCondition(), option.getCaseValue(), isTaken(option.getCaseSuccessor())});
}

/// After `n == 16 || n == 32`, or `case 16: case 32:`.
void Facts::addOptions(BasicBlock *block) {
  Value *common = nullptr;
  SmallVector<ConstantInt *> constants;
  for (BasicBlock *from : SmallSetVector<BasicBlock *, 4>(pred_begin(block), pred_end(block))) {
    Instruction *end = from->getTerminator();
    Value *tested = nullptr;
    ConstantInt *constant = nullptr;
    CmpPredicate predicate;
    if (auto *choice = dyn_cast<SwitchInst>(end); choice && choice->getDefaultDest() != block) {
      tested = choice->getCondition();
      for (const auto &option : choice->cases())
        if (option.getCaseSuccessor() == block)
          constants.push_back(option.getCaseValue());
    } else if (match(end, m_Br(m_ICmp(predicate, m_Value(tested), m_ConstantInt(constant)),
                               m_BasicBlock(), m_BasicBlock())) &&
               ICmpInst::isEquality(predicate) &&
               end->getSuccessor(predicate == CmpInst::ICMP_EQ) != block) {
      constants.push_back(constant);
    } else {
      return;
    }
    if (common && tested != common)
      return;
    common = tested;
  }
  if (constants.size() > 1 && dominators.dominates(common, block->getTerminator()) &&
      (!isa<Instruction>(common) || cast<Instruction>(common)->getParent() != block))
    options.try_emplace(common, std::move(constants));
}

ArrayRef<ConstantInt *> Facts::getOptions(Value *value) const {
  const auto found = options.find(value);
  return found == options.end() ? ArrayRef<ConstantInt *>() : found->second;
}

/// If `counter` is halved in a loop for as long as it is even, the number from which it starts.
static Value *matchOddPart(PHINode &counter, const DominatorTree &dominators) {
  for (const unsigned back : seq(counter.getNumIncomingValues() == 2 ? 2U : 0U)) {
    const auto own = m_Specific(&counter);
    if (!match(counter.getIncomingValue(back),
               m_CombineOr(m_Shr(own, m_One()), m_IDiv(own, m_SpecificInt(2)))))
      continue;
    Facts inLoop(dominators);
    inLoop.addEdge(counter.getIncomingBlock(back), counter.getParent());
    if (any_of(inLoop.getAll(), [&](const Fact &fact) {
          return fact.isEqual && fact.constant->isZero() &&
                 match(fact.tested,
                       m_CombineOr(m_c_And(own, m_One()), m_IRem(own, m_SpecificInt(2))));
        }))
      return counter.getIncomingValue(1 - back);
  }
  return nullptr;
}

void Facts::addEquality(Value *tested, ConstantInt *constant) {
  facts.push_back({tested, constant});
  Value *inner = nullptr;
  ConstantInt *compared = nullptr;
  CmpPredicate predicate;
  if (match(tested, m_ICmp(predicate, m_Value(inner), m_ConstantInt(compared)))) {
    if (ICmpInst::isEquality(predicate) && (predicate == CmpInst::ICMP_EQ) == constant->isOne())
      addEquality(inner, compared);
  } else if (constant->getType()->isIntegerTy(1) && match(tested, m_Not(m_Value(inner)))) {
    addEquality(inner, ConstantInt::getBool(constant->getContext(), constant->isZero()));
  } else if (Value *power = constant->isZero() ? matchPowerTest(tested) : nullptr) {
    powers.insert(power);
  } else if (constant->isOne() && match(tested, m_Intrinsic<Intrinsic::ctpop>(m_Value(inner)))) {
    powers.insert(inner);
  }

  auto *phi = dyn_cast<PHINode>(tested);
  if (!phi)
    return;
  if (any_of(phi->blocks(),
             [&](BasicBlock *from) { return dominators.dominates(phi->getParent(), from); })) {
    if (Value *whole = constant->isOne() && !constant->getType()->isIntegerTy(1)
                           ? matchOddPart(*phi, dominators)
                           : nullptr)
      powers.insert(whole);
    return;
  }
  // After `a && b`, or a helper with several returns, only one way may give this value.
  const auto ways = filter_to_vector(seq(phi->getNumIncomingValues()), [&](unsigned way) {
    return !isa<ConstantInt>(phi->getIncomingValue(way)) || phi->getIncomingValue(way) == constant;
  });
  if (ways.size() != 1)
    return;
  addEquality(phi->getIncomingValue(ways[0]), constant);
  addEdge(phi->getIncomingBlock(ways[0]), phi->getParent());
}

bool Facts::showPowerOfTwo(Value *value) const {
  SmallSetVector<Value *, 8> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value *source = sources[next], *left = nullptr, *right = nullptr;
    if (powers.contains(source) || match(source, m_Power2OrZero()) || matchRoundingUp(source))
      continue;
    if (auto *phi = dyn_cast<PHINode>(source))
      sources.insert_range(phi->incoming_values());
    else if (match(source, m_CombineOr(m_Shift(m_Value(left), m_Value()),
                                       m_IDiv(m_Value(left), m_Power2()))) ||
             match(source, m_ZExtOrSExt(m_Value(left))) || match(source, m_Trunc(m_Value(left))))
      sources.insert(left);
    else if (match(source, m_Mul(m_Value(left), m_Value(right))) ||
             match(source, m_Select(m_Value(), m_Value(left), m_Value(right))))
      sources.insert_range(std::array{left, right});
    else
      return false;
  }
  return true;
}

Value *matchPowerTest(Value *value) {
  Value *number = nullptr;
  const auto lessOne =
      m_CombineOr(m_Add(m_Deferred(number), m_AllOnes()), m_Sub(m_Deferred(number), m_One()));
  return match(value, m_c_And(m_Value(number), lessOne)) ? number : nullptr;
}

Value *matchRoundingUp(Value *value) {
  Value *smeared = nullptr;
  if (!match(value, m_Add(m_Value(smeared), m_One())))
    return nullptr;
  const unsigned width = value->getType()->getIntegerBitWidth();
  uint64_t shifts = 0, shift = 0;
  for (Value *before = nullptr;
       match(smeared, m_c_Or(m_Value(before), m_Shr(m_Deferred(before), m_ConstantInt(shift)))) &&
       isPowerOf2_64(shift);
       smeared = before)
    shifts |= shift;
  return width >= 32 && shifts == width - 1 ? smeared : nullptr;
}

} // namespace kernelc::cuda
