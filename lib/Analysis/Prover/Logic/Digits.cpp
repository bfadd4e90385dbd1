#include "Logic/Digits.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace kernelc::prover {

/// If `digit` is smaller in size than `base`, a term whose sign it shares unless it is 0. Otherwise
/// null.
static Term getDigitSign(Terms &terms, Term digit, Term base, Term premises) {
  const Terms::Scope scope(terms);
  terms.assume(premises);
  const Term one = terms.number(1);
  if (terms.isNatural(digit) && terms.lt(digit, base)->isTrue())
    return one;
  if ((digit->kind != Kind::Mod && digit->kind != Kind::Rem) || digit->operands[1] != base)
    return nullptr;
  if (digit->kind == Kind::Mod)
    return terms.isPositive(base) ? one : nullptr;
  const Term dividend = digit->operands[0];
  if (!terms.isZero(base)->isFalse())
    return nullptr;
  if (terms.isNatural(dividend))
    return one;
  const bool isQuotient = dividend->kind == Kind::Quot && terms.isNatural(dividend->operands[0]) &&
                          dividend->operands[1]->isKnownAtLaunch();
  return isQuotient ? dividend->operands[1] : nullptr;
}

static SetVector<Term> findDivisions(Term polynomial) {
  SetVector<Term> found;
  for (const Polynomial::Part &part : Polynomial(polynomial).parts)
    for (const Term factor : getFactors(part.monomial))
      if (factor->kind >= Kind::Div && factor->kind <= Kind::Rem)
        found.insert(factor);
  return found;
}

Term expandRemainders(Terms &terms, Term polynomial) {
  constexpr size_t maxDivisions = 8;
  const SetVector<Term> divisions = findDivisions(polynomial);
  if (divisions.size() > maxDivisions)
    return polynomial;
  for (const Term division : divisions) {
    const Term a = division->operands[0], b = division->operands[1];
    const bool isMod = division->kind == Kind::Mod;
    if (isMod ? !terms.isPositive(b) : division->kind != Kind::Rem || !terms.isZero(b)->isFalse())
      continue;
    const auto [cofactor, rest] = terms.factorOut(polynomial, division);
    const Term expanded = terms.sub(a, terms.mul(isMod ? terms.div(a, b) : terms.quot(a, b), b));
    polynomial = terms.add(terms.mul(cofactor, expanded), rest);
  }
  return polynomial;
}

Term contractRemainder(Terms &terms, Term difference) {
  for (const Term division : findDivisions(difference)) {
    const Term a = division->operands[0], b = division->operands[1];
    const bool isDiv = division->kind == Kind::Div;
    if (!b->isConstant() &&
        (isDiv ? terms.isPositive(b)
               : division->kind == Kind::Quot && terms.isZero(b)->isFalse()) &&
        difference == terms.sub(a, terms.mul(division, b)))
      return isDiv ? terms.mod(a, b) : terms.rem(a, b);
  }
  return difference;
}

Term restate(Terms &terms, KnownIndex known) {
  bool hasChoice = false;
  for (const Polynomial::Part &part : Polynomial(known.index).parts)
    hasChoice |=
        any_of(getFactors(part.monomial), [](Term factor) { return factor->kind == Kind::Choice; });
  if (!hasChoice && findDivisions(known.index).size() < 2)
    return known.index;
  const Terms::Scope scope(terms);
  terms.assume(known.premises);
  const Term plain = hasChoice ? terms.simplify(known.index) : known.index;
  const Term joined = expandRemainders(terms, plain);
  return findDivisions(joined).empty() ? joined : plain;
}

/// Bounds each side of a short inequality by the range of the other, as in `i <= j % 64`.
static void assumeBounds(Terms &terms, Term premises) {
  constexpr size_t maxParts = 4;
  terms.assume(premises);
  for (const Term premise : getConjuncts(premises)) {
    const Term margin = premise->kind == Kind::AtMostZero ? premise->operands[0] : nullptr;
    if (!margin || margin->kind != Kind::Sum || margin->operands.size() > maxParts)
      continue;
    for (auto [monomial, coefficient] : zip(margin->operands, margin->coefficients)) {
      const Term part = terms.scale(monomial, coefficient);
      const Interval range{part->range.low, -terms.getRange(terms.sub(margin, part)).low};
      if (range.low <= range.high)
        terms.assume(part, range);
    }
  }
}

using Sides = std::array<KnownIndex, 2>;

static Term getLowDigit(Terms &terms, const Sides &sides, const Split &split, unsigned side) {
  return terms.sub(sides[side].index, terms.mul(split.highs[side], split.base));
}

/// If the two low digits differ by less than the base, equal indices have equal digits. For that
/// the base must be the same in both threads.
static const Split *findValidSplit(Terms &terms, const Sides &sides, ArrayRef<Split> splits) {
  SmallVector<const Split *> byConstant;
  for (const Split &split : splits) {
    if (split.base->isConstant()) {
      byConstant.push_back(&split);
      continue;
    }
    auto getSign = [&](unsigned side) {
      return getDigitSign(terms, getLowDigit(terms, sides, split, side), split.base,
                          sides[side].premises);
    };
    if (split.base->level == Level::Launch && !split.base->has(HasCounter))
      if (const Term sign = getSign(0); sign && sign == getSign(1))
        return &split;
  }
  if (byConstant.empty())
    return nullptr;
  // Each index is bounded by its own premises, which their difference would not be.
  std::array<SmallVector<Interval>, 2> lows;
  for (const unsigned side : {0, 1}) {
    const Terms::Scope scope(terms);
    assumeBounds(terms, sides[side].premises);
    for (const Split *split : byConstant)
      lows[side].push_back(terms.getRange(getLowDigit(terms, sides, *split, side)));
  }
  for (const auto [split, first, second] : zip(byConstant, lows[0], lows[1]))
    if (const Interval both = first.join(second); both.high - both.low < split->base->constant)
      return split;
  return nullptr;
}

/// The same, where it takes a proof that both low digits lie from 0 to below the base.
static const Split *findProvedSplit(Terms &terms, const Sides &sides, ArrayRef<Split> splits,
                                    ClaimProver prove) {
  for (const Split &split : splits) {
    auto isDigit = [&](unsigned side) {
      const Term low = getLowDigit(terms, sides, split, side);
      return prove(sides[side], terms.le(terms.number(0), low)) &&
             prove(sides[side], terms.lt(low, split.base));
    };
    if (!split.base->isConstant() && split.base->level == Level::Launch &&
        !split.base->has(HasCounter) && isDigit(0) && isDigit(1))
      return &split;
  }
  return nullptr;
}

/// In `blocks[i / 32].values[i % 32]` the two digits agree exactly if `i` does, whose own digits
/// may then be found. Gives each side's `i`, if that has products and no division.
static std::optional<std::array<Term, 2>> joinBlocks(Terms &terms, std::array<Term, 2> highs,
                                                     std::array<Term, 2> lows) {
  std::array<Term, 2> numbers{};
  Term size = nullptr;
  for (const unsigned side : {0, 1}) {
    const Term place = terms.sub(lows[side], terms.number(lows[0]->constant));
    if (place->kind != Kind::Mod || !place->operands[1]->isConstant() ||
        (size && size != place->operands[1]))
      return std::nullopt;
    size = place->operands[1];
    numbers[side] = expandRemainders(terms, terms.add(terms.mul(highs[side], size), place));
    if (!numbers[side]->has(HasProduct) || !findDivisions(numbers[side]).empty())
      return std::nullopt;
  }
  return numbers;
}

static void appendDigits(Terms &terms, const Sides &sides, SplitProposer propose, ClaimProver prove,
                         unsigned depth, SmallVector<std::array<Term, 2>> &digits) {
  constexpr unsigned maxDepth = 12;
  const SmallVector<Split> splits = depth < maxDepth && !terms.budget.isSpent()
                                        ? propose(terms, sides[0].index, sides[1].index)
                                        : SmallVector<Split>();
  const Split *split = findValidSplit(terms, sides, splits);
  if (!split && prove)
    split = findProvedSplit(terms, sides, splits, prove);
  if (!split)
    return digits.push_back({sides[0].index, sides[1].index});
  auto goOn = [&](Term a, Term b) {
    appendDigits(terms, {{{a, sides[0].premises}, {b, sides[1].premises}}}, propose, prove,
                 depth + 1, digits);
  };
  const Term a = getLowDigit(terms, sides, *split, 0), b = getLowDigit(terms, sides, *split, 1);
  if (const auto numbers = joinBlocks(terms, split->highs, {a, b}))
    return goOn((*numbers)[0], (*numbers)[1]);
  goOn(split->highs[0], split->highs[1]);
  // Constant bases are tried from small to large, so their low digit splits no further.
  if (split->base->isConstant())
    digits.push_back({a, b});
  else
    goOn(a, b);
}

namespace {

/// The digit `number % outer / inner`.
struct LowDigit {
  Term divide(Terms &terms, Term divisor) const {
    return roundsDown ? terms.div(number, divisor) : terms.quot(number, divisor);
  }

  Term number, outer, inner;
  bool roundsDown;
};

} // namespace

/// All threads agree on both divisors, and `inner`, which may be 1, is a factor of `outer`.
static std::optional<LowDigit> matchLowDigit(Terms &terms, Term digit) {
  const bool isDivided = digit->kind == Kind::Div || digit->kind == Kind::Quot;
  const Term rest = isDivided ? digit->operands[0] : digit,
             inner = isDivided ? digit->operands[1] : terms.number(1);
  // Both ways of rounding agree on a remainder that is never negative.
  if (rest->kind != Kind::Mod && (rest->kind != Kind::Rem || digit->kind == Kind::Div))
    return std::nullopt;
  const Term outer = rest->operands[1];
  if (!outer->isKnownAtLaunch() || !inner->isKnownAtLaunch() || !terms.isPositive(outer) ||
      !terms.isPositive(inner) || terms.mod(outer, inner) != terms.number(0))
    return std::nullopt;
  return LowDigit{rest->operands[0], outer, inner, rest->kind == Kind::Mod};
}

// For positive `b` and `c`, `x / (b * c)` and `x % (b * c) / b` are the quotient and the remainder
// of `x / b` by `c`.
void mergeDigits(Terms &terms, SmallVectorImpl<std::array<Term, 2>> &digits) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::array<Term, 2> &low : digits) {
      const std::optional<LowDigit> a = matchLowDigit(terms, low[0]),
                                    b = matchLowDigit(terms, low[1]);
      if (!a || !b || a->outer != b->outer || a->inner != b->inner ||
          a->roundsDown != b->roundsDown)
        continue;
      auto *high = find(digits, std::array{a->divide(terms, a->outer), b->divide(terms, b->outer)});
      if (high == digits.end() || high == &low)
        continue;
      *high = {a->divide(terms, a->inner), b->divide(terms, b->inner)};
      low.fill(terms.number(0));
      changed = true;
    }
  }
}

SmallVector<std::array<Term, 2>> splitDigits(Terms &terms, KnownIndex a, KnownIndex b,
                                             SplitProposer propose, ClaimProver prove) {
  SmallVector<std::array<Term, 2>> digits;
  appendDigits(terms, {a, b}, propose, prove, 0, digits);
  return digits;
}

} // namespace kernelc::prover
