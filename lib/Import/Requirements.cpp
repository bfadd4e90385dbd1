// The launch evaluates a requirement without overflow, but LLVM folds modulo 2^n: it would make 0
// of `n * 65536 * 65536`, and true of `a * b <= INT_MAX`. Such folds are held back wherever the
// result may reach a kc::require.

#include "Importer.h"
#include "Veils.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::import {

static bool isArithmetic(const Value *value) {
  return isa<OverflowingBinaryOperator>(value) && isa<BinaryOperator>(value);
}

/// Whether `value` is made from a result that may have overflowed. LLVM looks no deeper than this.
static bool mayHoldOverflow(const Value *value, unsigned depth = 6) {
  if (!isa<BinaryOperator, CastInst, SelectInst, PHINode>(value) ||
      value->getType()->isIntegerTy(1) || depth == 0)
    return false;
  return isArithmetic(value) ||
         any_of(cast<User>(value)->operand_values(),
                [&](const Value *operand) { return mayHoldOverflow(operand, depth - 1); });
}

static bool overflowsOnConstants(const Instruction &instruction) {
  const APInt *left = nullptr;
  const APInt *right = nullptr;
  bool overflows = false;
  if (match(&instruction, m_NSWAdd(m_APInt(left), m_APInt(right))))
    (void)left->sadd_ov(*right, overflows);
  else if (match(&instruction, m_NSWSub(m_APInt(left), m_APInt(right))))
    (void)left->ssub_ov(*right, overflows);
  else if (match(&instruction, m_NSWMul(m_APInt(left), m_APInt(right))))
    (void)left->smul_ov(*right, overflows);
  return overflows;
}

static bool foldMayHideOverflow(const Instruction &instruction) {
  if (!isa<BinaryOperator, ICmpInst>(instruction) ||
      match(&instruction, m_c_Mul(m_Value(), m_Zero())))
    return false;
  return overflowsOnConstants(instruction) ||
         any_of(instruction.operand_values(), [&](const Value *operand) {
           // LLVM folds arithmetic into each arm of a choice.
           return mayHoldOverflow(operand) ||
                  (isArithmetic(&instruction) && isa<SelectInst, PHINode>(operand));
         });
}

RequirementGuard::RequirementGuard(Importer &importer, Function &function) {
  const Function *marker = importer.module.getFunction(getMarkerName(Marker::require));
  if (!marker || marker->use_empty())
    return;
  isHelper = &function != importer.entry && function.getName() != importer.kernel->function;
  df_iterator_default_set<const BasicBlock *> visited;
  for (Instruction &instruction : instructions(function)) {
    if (!asMarker(&instruction, Marker::require))
      continue;
    const BasicBlock *block = instruction.getParent();
    lastRequirements[block] = &instruction;
    for (const BasicBlock *predecessor : predecessors(block))
      earlierBlocks.insert_range(inverse_depth_first_ext(predecessor, visited));
  }
}

bool RequirementGuard::precedesRequirement(const Instruction &instruction) const {
  const Instruction *last = lastRequirements.lookup(instruction.getParent());
  return earlierBlocks.contains(instruction.getParent()) || (last && instruction.comesBefore(last));
}

bool RequirementGuard::forbidsFolding(const Instruction &instruction) const {
  return (isHelper || precedesRequirement(instruction)) && foldMayHideOverflow(instruction);
}

bool RequirementGuard::inlineCall(Importer &importer, CallInst &call) {
  Function &callee = *call.getCalledFunction();
  const RequirementGuard inner(importer, callee);
  const bool resultMatters = isHelper || inlinedRequirement;
  inlinedRequirement |= !inner.lastRequirements.empty();

  // The inliner's folds would also take signed arithmetic never to wrap.
  auto isSigned = [&](const Value *value) {
    return !importer.isCuda && isArithmetic(value) && value->getType()->isIntegerTy() &&
           cast<Instruction>(value)->hasNoSignedWrap();
  };
  SmallVector<Instruction *> delicate, wrapping;
  for (Instruction &instruction : instructions(callee))
    if ((resultMatters || inner.precedesRequirement(instruction)) &&
        (isArithmetic(&instruction) || foldMayHideOverflow(instruction)) &&
        instruction.getOperand(0)->getType()->isIntegerTy())
      delicate.push_back(&instruction);
    else if (isSigned(&instruction))
      wrapping.push_back(&instruction);
  Veils veils(importer.module);
  for (Instruction *instruction : delicate)
    for (Use &operand : instruction->operands())
      veils.hideOperand(operand);
  for (Instruction *instruction : concat<Instruction *>(delicate, wrapping))
    veils.hideResult(*instruction);
  for (Use &argument : call.args())
    if (isSigned(argument))
      veils.hideOperand(argument);
  if (callee.size() > 1)
    veils.hideLoopExits(LoopInfo(DominatorTree(callee)));

  InlineFunctionInfo info;
  return InlineFunction(call, info, /*MergeAttributes=*/false, /*CalleeAAR=*/nullptr,
                        /*InsertLifetime=*/false)
      .isSuccess();
}

} // namespace kernelc::import
