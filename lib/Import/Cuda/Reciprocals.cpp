// A GPU divides slowly, so hosts often pass a multiplier and a shift in place of a divisor. The
// proof gets the division back.
//
// Invariant (Granlund and Montgomery): for 0 < d < 2^31, the least s with d <= 2^s, and
// m = 2^32 * (2^s - d) / d + 1, each n below 2^31 has (umulhi(n, m) + n) >> s == n / d.

#include "Slicer.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc::cuda {

static constexpr unsigned width = 32;

Value *Slicer::copyMultiplier(Value *value, unsigned depth) {
  Value *exponent = nullptr, *divisor = nullptr;
  const auto excess =
      m_Sub(m_Shl(m_One(), m_ZExtOrSelf(m_Value(exponent))), m_ZExtOrSExt(m_Value(divisor)));
  const auto scaled = m_CombineOr(m_c_Mul(excess, m_SpecificInt(uint64_t{1} << width)),
                                  m_Shl(excess, m_SpecificInt(width)));
  if (!value->getType()->isIntegerTy(width) ||
      !match(value, m_Trunc(m_Add(m_IDiv(scaled, m_ZExtOrSExt(m_Deferred(divisor))), m_One()))) ||
      !cast<User>(value)->getOperand(0)->getType()->isIntegerTy(2 * width))
    return nullptr;
  auto *counter = dyn_cast<PHINode>(exponent);
  if (!counter || !counter->getType()->isIntegerTy(width) || !isLeastExponent(*counter, divisor) ||
      analyses.loops.getLoopFor(counter->getParent())->contains(cast<Instruction>(value)))
    return nullptr;
  shifts.insert(counter);
  Value *multiplier = createUnknown("a multiplier that divides", value->getType(), value);
  const Launch::Reciprocal reciprocal{multiplier, copy(counter, depth + 1),
                                      copy(divisor, depth + 1)};
  // What is divided by is a size, and so has its top bit clear.
  launch.conditions.push_back(builder.CreateICmpSGT(reciprocal.divisor, builder.getInt32(0)));
  launch.reciprocals.push_back(reciprocal);
  return multiplier;
}

/// Whether `high` is the upper half of the unsigned product of `number` and `multiplier`.
static bool isHighProduct(Value *high, Value *number, Value *multiplier) {
  if (auto *call = dyn_cast<CallInst>(high))
    return is_contained({"__nv_umulhi", "llvm.nvvm.mulhi.ui"},
                        call->getCalledOperand()->getName()) &&
           call->arg_size() == 2 && is_contained(call->args(), number) &&
           is_contained(call->args(), multiplier) && number != multiplier;
  return match(high,
               m_Trunc(m_LShr(m_c_Mul(m_ZExt(m_Specific(number)), m_ZExt(m_Specific(multiplier))),
                              m_SpecificInt(width)))) &&
         cast<User>(high)->getOperand(0)->getType()->isIntegerTy(2 * width);
}

/// What `quotient` divides by means of `reciprocal`, or null.
static Value *matchDividend(Instruction &quotient, const Launch::Reciprocal &reciprocal) {
  Value *left = nullptr, *right = nullptr;
  const auto shifted = m_LShr(m_Add(m_Value(left), m_Value(right)), m_Specific(reciprocal.shift));
  // A shift by a variable is frozen, in case that is too large.
  if (!quotient.getType()->isIntegerTy(width) ||
      !(isa<Constant>(reciprocal.shift) ? match(&quotient, shifted)
                                        : match(&quotient, m_Freeze(shifted))))
    return nullptr;
  return isHighProduct(left, right, reciprocal.multiplier)   ? right
         : isHighProduct(right, left, reciprocal.multiplier) ? left
                                                             : nullptr;
}

void restoreDivisions(Subject &subject) {
  for (CallInst *followed : subject.reciprocals) {
    const Launch::Reciprocal reciprocal{followed->getArgOperand(0), followed->getArgOperand(1),
                                        followed->getArgOperand(2)};
    followed->eraseFromParent();
    for (Instruction &instruction : instructions(subject.entry)) {
      Value *number = matchDividend(instruction, reciprocal);
      if (!number || instruction.use_empty())
        continue;
      IRBuilder<> builder(&instruction);
      subject.importer.createCheck(builder, builder.CreateIsNotNeg(number), kc::abi::Fault::claim,
                                   smallDividend);
      // The prover knows the range of a remainder, but not of the difference that gives it.
      const auto rest = m_Sub(m_Specific(number),
                              m_c_Mul(m_Specific(&instruction), m_Specific(reciprocal.divisor)));
      for (User *product : instruction.users())
        for (User *user : product->users())
          if (match(user, rest))
            user->replaceAllUsesWith(builder.CreateURem(number, reciprocal.divisor));
      instruction.replaceAllUsesWith(builder.CreateUDiv(number, reciprocal.divisor));
    }
  }
  if (!subject.reciprocals.empty())
    import::simplify(subject.importer, subject.entry);
}

} // namespace kernelc::cuda
