// Random terms, each beside the value that it should have. All values are computed with
// llvm::APInt, by no code of the prover's.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"
#include "llvm/ADT/APInt.h"

#include <random>

namespace kernelc::prover::test {

using llvm::APInt;

/// Wide enough that nothing in these tests wraps.
inline constexpr unsigned exactWidth = 2048;
inline constexpr unsigned maxMachineWidth = 128;

APInt exact(int64_t value);
APInt toExact(const Number &number);
Number toNumber(const APInt &value);
bool contains(const Interval &range, const APInt &value);
std::string show(const APInt &value);

/// The definition of each kind of term that has operands, other than a sum or a symbol.
APInt apply(Kind kind, ArrayRef<APInt> operands);

/// Bits of this width that are mostly near 0, a power of two or an end of either range.
APInt drawBits(std::mt19937_64 &random, unsigned width);

struct Sample {
  Term term;
  APInt value;
};

/// Some variables with values, and some true assumptions about them.
class World {
public:
  explicit World(uint64_t seed);

  /// The value of any term over the variables.
  APInt evaluate(Term term);
  /// Each is made by the store's own functions, and given the value that those promise.
  Sample drawInteger(unsigned depth);
  Sample drawCondition(unsigned depth);
  Sample drawConstant();
  Sample drawVariable() { return variables[below(variables.size())]; }
  /// A true condition, often a tight one.
  Term drawTruth();
  /// Gives the variables other values for which `keeps` holds, and false if it finds none.
  bool redraw(llvm::function_ref<bool(Term)> keeps);

  uint64_t below(uint64_t limit) { return random() % limit; }

  std::mt19937_64 random;
  Terms terms{Budget(INT64_MAX / 2)};
  std::vector<Sample> variables;

private:
  APInt drawWithin(const Interval &range);
  Sample combine(Kind kind, const Sample &a, const Sample &b);
  Sample drawLinear(unsigned depth);
  Sample drawSecondOperand(const Sample &first, unsigned depth);
  Sample drawPower(unsigned depth);

  /// Recent samples, since many rules need a subterm to occur twice.
  std::vector<Sample> history;
  llvm::DenseMap<Term, APInt> known;
};

} // namespace kernelc::prover::test
