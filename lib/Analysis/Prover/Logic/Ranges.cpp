// Interval arithmetic, and the assumptions that narrow it.

#include "kernelc/Analysis/Prover/Term.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace kernelc::prover {

Number powerOfTwo(unsigned exponent) {
  Number result(int64_t{1} << (exponent % 32));
  for (unsigned words = exponent / 32; words > 0; --words)
    result *= int64_t{1} << 32;
  return result;
}

unsigned getSignedWidth(const Number &number) {
  unsigned width = 1;
  for (Number rest = number < 0 ? -number - 1 : number; rest > 0; rest /= 2)
    ++width;
  return width;
}

std::string toString(const Number &number) {
  std::string text;
  raw_string_ostream(text) << number;
  return text;
}

std::optional<unsigned> exactLog2(const Number &number) {
  if (number <= 0)
    return std::nullopt;
  const unsigned exponent = getSignedWidth(number) - 2;
  return powerOfTwo(exponent) == number ? std::optional(exponent) : std::nullopt;
}

Interval Interval::ofType(unsigned width, bool isSigned) {
  const Number low = isSigned ? -powerOfTwo(width - 1) : Number(0);
  return {low, low + powerOfTwo(width) - 1};
}

Interval Interval::meet(const Interval &other) const {
  return {std::max(low, other.low), std::min(high, other.high)};
}

Interval Interval::join(const Interval &other) const {
  return {std::min(low, other.low), std::max(high, other.high)};
}

Interval Interval::operator*(const Interval &other) const {
  const auto [least, most] =
      std::minmax({low * other.low, low * other.high, high * other.low, high * other.high});
  return {least, most};
}

static Interval getDivisionRange(Kind kind, const Interval &a, const Interval &b) {
  const Number zero(0), one(1);
  const Number largest = std::max(abs(a.low), abs(a.high));
  switch (kind) {
  case Kind::Div: {
    if (b.high <= 0)
      return {zero, zero};
    const Number least = std::max(b.low, one);
    const Interval range{floorDiv(a.low, a.low < 0 ? least : b.high),
                         floorDiv(a.high, a.high < 0 ? b.high : least)};
    return b.low > 0 ? range : range.join({zero, zero});
  }
  case Kind::Mod:
    return {zero, std::max(zero, a.low >= 0 ? std::min(a.high, b.high - 1) : b.high - 1)};
  case Kind::Quot:
    if (b.low > 0)
      return {a.low / (a.low < 0 ? b.low : std::max(b.high, one)),
              a.high / (a.high < 0 ? std::max(b.high, one) : b.low)};
    return {-largest, largest};
  default: {
    const Number limit = std::max(std::max(abs(b.low), abs(b.high)) - 1, zero);
    return Interval{-limit, limit}.meet(a.join({zero, zero}));
  }
  }
}

static Interval getBitwiseRange(Kind kind, const Interval &a, const Interval &b) {
  if (kind == Kind::BitAnd && (a.low >= 0 || b.low >= 0))
    return {Number(0), a.low < 0 ? b.high : b.low < 0 ? a.high : std::min(a.high, b.high)};
  const Interval both = a.join(b);
  const unsigned width = std::max(getSignedWidth(both.low), getSignedWidth(both.high));
  const Interval range = Interval::ofType(width, /*isSigned=*/true);
  return both.low >= 0 ? Interval{Number(0), range.high} : range;
}

Interval Terms::computeRange(const Node &node, function_ref<Interval(Term)> rangeOf) {
  const ArrayRef<Term> operands = node.operands;
  switch (node.kind) {
  case Kind::Sum: {
    Interval total{node.constant, node.constant};
    for (auto [operand, coefficient] : zip(operands, node.coefficients)) {
      const Interval part = rangeOf(operand);
      total.low += coefficient * (coefficient > 0 ? part.low : part.high);
      total.high += coefficient * (coefficient > 0 ? part.high : part.low);
    }
    return total;
  }
  case Kind::Product: {
    Interval product = rangeOf(operands[0]);
    for (const Term factor : operands.drop_front())
      product = product * rangeOf(factor);
    if (operands.size() == 2 && operands[0] == operands[1])
      product.low = std::max(product.low, Number(0));
    return product;
  }
  case Kind::Symbol:
    return node.symbol->range;
  case Kind::Div:
  case Kind::Mod:
  case Kind::Quot:
  case Kind::Rem:
    return getDivisionRange(node.kind, rangeOf(operands[0]), rangeOf(operands[1]));
  case Kind::BitAnd:
  case Kind::BitXor:
    return getBitwiseRange(node.kind, rangeOf(operands[0]), rangeOf(operands[1]));
  case Kind::Power: {
    const Interval exponent = rangeOf(operands[0]);
    const Number &limit = operands[1]->constant;
    return {evaluate(node, {exponent.low, limit}), evaluate(node, {exponent.high, limit})};
  }
  case Kind::Choice: {
    // Where `p <= 0`, a value `x` lies between `x + p` and `x - p`. That settles min and max.
    auto rangeWhere = [&](Term condition, Term value) {
      const Interval range = rangeOf(value);
      if (condition->kind != Kind::AtMostZero || value->isConstant())
        return range;
      const Term margin = condition->operands[0];
      const Interval narrow =
          range.meet({rangeOf(add(value, margin)).low, rangeOf(sub(value, margin)).high});
      return narrow.low <= narrow.high ? narrow : range;
    };
    return rangeWhere(operands[0], operands[1]).join(rangeWhere(negate(operands[0]), operands[2]));
  }
  case Kind::Wrapping:
    return rangeOf(operands[1]);
  default:
    return Interval::of(0, 1);
  }
}

std::pair<Term, Number> Terms::getBoundKey(Term term) {
  if (term->kind != Kind::Sum)
    return {term, Number(1)};
  if (auto found = boundKeys.find(term); found != boundKeys.end())
    return found->second;
  Polynomial key(term);
  const Number scale = key.parts[0].coefficient < 0 ? -key.getContent() : key.getContent();
  key.constant = 0;
  for (Polynomial::Part &part : key.parts)
    part.coefficient /= scale;
  const Term result = sum(std::move(key));
  return boundKeys[term] = {result, scale};
}

Interval Terms::getRange(Term term, unsigned depth) {
  if (term->isConstant() || bounds.empty() || budget.isSpent())
    return term->range;
  budget.spend(1);
  Interval range = term->range;
  const bool isPolynomial = term->kind <= Kind::Product;
  if (term->kind != Kind::Symbol && (isPolynomial || depth > 0))
    range = range.meet(computeRange(
        *term, [&](Term operand) { return getRange(operand, isPolynomial ? depth : depth - 1); }));
  const auto [key, scale] = getBoundKey(term);
  if (auto found = bounds.find(key); found != bounds.end()) {
    const Interval offset{term->constant, term->constant};
    range = range.meet(found->second * Interval{scale, scale} + offset);
  }
  return range;
}

void Terms::restrict(Term key, const Interval &range) {
  auto found = bounds.find(key);
  const Interval before = found == bounds.end() ? key->range : found->second;
  if (range.contains(before))
    return;
  undoLog.emplace_back(key, found == bounds.end() ? std::nullopt : std::optional(before));
  bounds[key] = before.meet(range);
}

void Terms::forget(size_t size) {
  for (; undoLog.size() > size; undoLog.pop_back()) {
    const auto &[key, before] = undoLog.back();
    if (before)
      bounds[key] = *before;
    else
      bounds.erase(key);
  }
}

void Terms::assume(Term term, const Interval &range) {
  if (term->isConstant())
    return;
  const auto [key, scale] = getBoundKey(term);
  const Number low = range.low - term->constant, high = range.high - term->constant;
  restrict(key, {ceilDiv(scale > 0 ? low : high, scale), floorDiv(scale > 0 ? high : low, scale)});
}

void Terms::assumeAtMostZero(Term a) {
  // In `i < n`, each side also bounds the other.
  auto isFixed = [](Term monomial) { return monomial->isKnownAtLaunch(); };
  const Term fixed = filter(a, isFixed);
  const Term varying = sub(a, fixed);
  const Interval fixedRange = getRange(fixed), varyingRange = getRange(varying);
  assume(a, {a->range.low, Number(0)});
  assume(varying, {varyingRange.low, -fixedRange.low});
  assume(fixed, {fixedRange.low, -varyingRange.low});
}

void Terms::assume(Term condition) {
  switch (condition->kind) {
  case Kind::All:
    for (const Term conjunct : condition->operands)
      assume(conjunct);
    return;
  case Kind::AtMostZero:
    return assumeAtMostZero(condition->operands[0]);
  case Kind::IsZero:
    assumeAtMostZero(condition->operands[0]);
    return assumeAtMostZero(neg(condition->operands[0]));
  case Kind::NonZero: {
    Interval range = getRange(condition->operands[0]);
    range.low += range.low == 0 ? 1 : 0;
    range.high -= range.high == 0 ? 1 : 0;
    assume(condition->operands[0], range);
    break;
  }
  default:
    break;
  }
  if (!condition->operands.empty())
    restrict(condition, Interval::of(1, 1));
}

std::optional<bool> Terms::decide(Term condition) {
  if (condition->operands.empty())
    return condition->isTrue();
  if (bounds.contains(condition))
    return true;
  if (bounds.contains(negate(condition)))
    return false;
  if (condition->kind >= Kind::All) {
    const bool neutral = condition->kind == Kind::All;
    std::optional<bool> result = neutral;
    for (const Term operand : condition->operands) {
      const std::optional<bool> own =
          operand->kind >= Kind::All && !bounds.contains(operand) ? std::nullopt : decide(operand);
      if (own == !neutral)
        return own;
      if (!own)
        result.reset();
    }
    return result;
  }
  const Interval range = getRange(condition->operands[0]);
  if (condition->kind == Kind::AtMostZero)
    return range.high <= 0 || range.low > 0 ? std::optional(range.high <= 0) : std::nullopt;
  const bool isZero = range.low == 0 && range.high == 0;
  if (isZero || range.low > 0 || range.high < 0)
    return isZero == (condition->kind == Kind::IsZero);
  return std::nullopt;
}

} // namespace kernelc::prover
