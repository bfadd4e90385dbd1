// A mask such as `iota < n` adds the thread's first position to a constant for each element. The
// sums take an instruction each, and a register each if the mask is used twice.

#include "kernelc/Target/PTX.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace kernelc {
namespace {

/// With fewer, clamping the bound costs what the sums did.
constexpr size_t leastTests = 4;
/// A base and an offset are both below 2 to this power, so their sum is below `far`.
constexpr unsigned positionBits = 29;
constexpr int32_t far = int32_t{1} << (positionBits + 1);

/// `base + offset`, compared with a bound.
struct Test {
  ICmpInst *compare;
  ICmpInst::Predicate predicate;
  ConstantInt *offset;
};

void rebase(Value *base, Value *bound, bool isSigned, ArrayRef<Test> tests,
            const DominatorTree &dominators) {
  Instruction *first = tests.front().compare;
  for (const Test &test : tests)
    first = dominators.findNearestCommonDominator(first, test.compare);
  IRBuilder<> builder(first);
  // Clamped just outside of the sums, it compares as before, and the difference cannot wrap.
  if (isSigned)
    bound = builder.CreateBinaryIntrinsic(Intrinsic::smax, bound, builder.getInt32(~0U));
  bound = builder.CreateBinaryIntrinsic(isSigned ? Intrinsic::smin : Intrinsic::umin, bound,
                                        builder.getInt32(far));
  Value *room = builder.CreateSub(bound, base);
  for (const Test &test : tests) {
    builder.SetInsertPoint(test.compare);
    test.compare->replaceAllUsesWith(
        builder.CreateICmp(ICmpInst::getSignedPredicate(test.predicate), test.offset, room));
  }
}

} // namespace

static void rebaseMasks(Function &function) {
  const DominatorTree dominators(function);
  MapVector<std::tuple<Value *, Value *, unsigned>, SmallVector<Test>> groups;
  for (Instruction &instruction : instructions(function)) {
    auto *compare = dyn_cast<ICmpInst>(&instruction);
    Value *base = nullptr, *bound = nullptr;
    ConstantInt *offset = nullptr;
    CmpPredicate predicate;
    if (compare && compare->isRelational() &&
        match(compare, m_c_ICmp(predicate, m_AddLike(m_Value(base), m_ConstantInt(offset)),
                                m_Value(bound))) &&
        offset->getBitWidth() == 32 && offset->getValue().isIntN(positionBits) &&
        dominators.isReachableFromEntry(compare->getParent()))
      groups[{base, bound, compare->isSigned()}].push_back({compare, predicate, offset});
  }
  SmallVector<WeakTrackingVH> replaced;
  for (const auto &[key, tests] : groups) {
    const auto [base, bound, isSigned] = key;
    if (tests.size() < leastTests ||
        computeKnownBits(base, function.getDataLayout()).countMaxActiveBits() > positionBits)
      continue;
    rebase(base, bound, isSigned != 0, tests, dominators);
    for (const Test &test : tests)
      replaced.push_back(test.compare);
  }
  RecursivelyDeleteTriviallyDeadInstructions(replaced);
}

void rebaseMasks(Module &module) {
  for (Function &function : module)
    if (!function.isDeclaration())
      rebaseMasks(function);
}

} // namespace kernelc
