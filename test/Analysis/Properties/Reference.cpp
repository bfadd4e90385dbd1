#include "Reference.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kernelc::prover::test {

APInt exact(int64_t value) { return APInt(exactWidth, value, /*isSigned=*/true); }

APInt toExact(const Number &number) {
  if (number >= INT64_MIN && number <= INT64_MAX)
    return exact(static_cast<int64_t>(number));
  const Number word(int64_t{1} << 62);
  return toExact(number / word).shl(62) + exact(static_cast<int64_t>(number % word));
}

Number toNumber(const APInt &value) {
  if (value.isSignedIntN(63))
    return Number(value.getSExtValue());
  return toNumber(value.ashr(32)) * (int64_t{1} << 32) +
         static_cast<int64_t>(value.extractBitsAsZExtValue(32, 0));
}

bool contains(const Interval &range, const APInt &value) {
  const Number number = toNumber(value);
  return range.low <= number && number <= range.high;
}

std::string show(const APInt &value) { return llvm::toString(value, 10, /*Signed=*/true); }

APInt apply(Kind kind, ArrayRef<APInt> operands) {
  auto isTrue = [](const APInt &value) { return !value.isZero(); };
  if (kind == Kind::All || kind == Kind::Any)
    return exact(kind == Kind::All ? all_of(operands, isTrue) : any_of(operands, isTrue));
  const APInt &a = operands.front(), &b = operands.back();
  auto floor = [&] { return APIntOps::RoundingSDiv(a, b, APInt::Rounding::DOWN); };
  switch (kind) {
  case Kind::Product:
    return operands.size() == 1 ? a : a * apply(kind, operands.drop_front());
  case Kind::Div:
    return b.isStrictlyPositive() ? floor() : exact(0);
  case Kind::Mod:
    return b.isStrictlyPositive() ? a - floor() * b : exact(0);
  case Kind::Quot:
    return b.isZero() ? b : a.sdiv(b);
  case Kind::Rem:
    return b.isZero() ? b : a.srem(b);
  case Kind::BitAnd:
    return a & b;
  case Kind::BitXor:
    return a ^ b;
  case Kind::Power:
    return exact(1).shl(APIntOps::smin(APIntOps::smax(a, exact(0)), b));
  case Kind::Choice:
    return isTrue(a) ? operands[1] : b;
  case Kind::Wrapping:
    return b;
  case Kind::AtMostZero:
    return exact(a.isNonPositive());
  case Kind::IsZero:
    return exact(a.isZero());
  case Kind::NonZero:
    return exact(!a.isZero());
  default:
    llvm_unreachable("sums and symbols have no definition of their own");
  }
}

APInt drawBits(std::mt19937_64 &random, unsigned width) {
  const APInt nudge = APInt(8, random() % 5).zextOrTrunc(width) - APInt(8, 2).zextOrTrunc(width);
  switch (random() % 6) {
  case 0:
    return nudge;
  case 1:
    return APInt::getSignedMinValue(width) + nudge;
  case 2:
    return APInt::getOneBitSet(width, random() % width) + nudge;
  case 3:
    return -APInt::getOneBitSet(width, random() % width) + nudge;
  case 4:
    return APInt(16, random() % 140).zextOrTrunc(width);
  default:
    return APInt(maxMachineWidth, {random(), random()}).zextOrTrunc(width);
  }
}

APInt World::drawWithin(const Interval &range) {
  const APInt low = toExact(range.low), high = toExact(range.high), size = high - low + 1;
  const APInt value = drawBits(random, size.getActiveBits()).sext(exactWidth);
  if (below(4) == 0)
    return below(2) == 0 ? low : high;
  return low + apply(Kind::Mod, {value - low, size});
}

World::World(uint64_t seed) : random(seed) {
  // Every width has its turn. Most rules need short ranges too.
  const unsigned width = 1 + seed % maxMachineWidth;
  for (const char *name : {"a", "b", "c", "d", "e"}) {
    const int64_t low = static_cast<int64_t>(below(9)) - 4;
    const Interval ranges[] = {Interval::ofType(width, true), Interval::ofType(width, false),
                               Interval::ofType(1 + below(6), false),
                               Interval::of(1, 2 + static_cast<int64_t>(below(40))),
                               Interval::of(low, low + 1 + static_cast<int64_t>(below(12)))};
    const Interval &range = ranges[below(std::size(ranges))];
    const bool isInput = below(2) == 0;
    variables.push_back({terms.variable({isInput ? Symbol::Role::Param : Symbol::Role::ThreadId,
                                         name, range, isInput ? Level::Launch : Level::Thread}),
                         drawWithin(range)});
  }
}

bool World::redraw(function_ref<bool(Term)> keeps) {
  known.clear();
  history.clear();
  bool changed = false;
  for (auto &[variable, value] : variables)
    if (!keeps(variable))
      changed |= std::exchange(value, drawWithin(variable->symbol->range)) != value;
  return changed;
}

APInt World::evaluate(Term term) {
  if (const auto found = known.find(term); found != known.end())
    return found->second;
  const auto operands = map_to_vector(term->operands, [&](Term each) { return evaluate(each); });
  APInt value = toExact(term->constant);
  if (term->kind == Kind::Sum)
    for (auto [operand, coefficient] : zip(operands, term->coefficients))
      value += operand * toExact(coefficient);
  else if (term->isVariable())
    value = find_if(variables, [&](const Sample &each) { return each.term == term; })->value;
  else // The only function that the store makes by itself is a product that it left unexpanded.
    value = apply(term->kind == Kind::Symbol ? Kind::Product : term->kind, operands);
  return known[term] = value;
}

Sample World::drawConstant() {
  constexpr int64_t common[] = {0, 1, -1, 2, 3, 4, 4, 6, 7, 8, 8, 12, 16, 31, 32, -2, -4, -8};
  const APInt value = below(5) == 0 ? drawBits(random, 1 + below(maxMachineWidth)).sext(exactWidth)
                                    : exact(common[below(std::size(common))]);
  return {terms.number(toNumber(value)), value};
}

Sample World::combine(Kind kind, const Sample &a, const Sample &b) {
  const std::map<Kind, Term (Terms::*)(Term, Term)> makers = {
      {Kind::Product, &Terms::mul},  {Kind::Div, &Terms::div}, {Kind::Mod, &Terms::mod},
      {Kind::Quot, &Terms::quot},    {Kind::Rem, &Terms::rem}, {Kind::BitAnd, &Terms::bitAnd},
      {Kind::BitXor, &Terms::bitXor}};
  return {(terms.*makers.at(kind))(a.term, b.term), apply(kind, {a.value, b.value})};
}

Sample World::drawLinear(unsigned depth) {
  Sample total = below(2) == 0 ? drawConstant() : Sample{terms.number(0), exact(0)};
  for (uint64_t parts = 1 + below(3); parts > 0; --parts) {
    Sample part = drawInteger(depth);
    if (below(3) != 0)
      part = combine(Kind::Product, part, drawConstant());
    total = below(4) == 0 ? Sample{terms.sub(total.term, part.term), total.value - part.value}
                          : Sample{terms.add(total.term, part.term), total.value + part.value};
  }
  return total;
}

Sample World::drawPower(unsigned depth) {
  const Sample exponent = drawLinear(depth);
  const unsigned limit = below(2) == 0 ? 63 : below(maxMachineWidth);
  return {terms.power(exponent.term, limit), apply(Kind::Power, {exponent.value, exact(limit)})};
}

/// Divisors and masks come in the forms that rules look for.
Sample World::drawSecondOperand(const Sample &first, unsigned depth) {
  auto plus = [&](const Sample &sample, int64_t amount) {
    return Sample{terms.add(sample.term, amount), sample.value + exact(amount)};
  };
  switch (below(10)) {
  case 0:
    return drawInteger(depth);
  case 1:
    return plus(drawPower(0), -static_cast<int64_t>(below(2)));
  case 2:
    return combine(Kind::Product, below(2) == 0 ? drawPower(0) : drawVariable(), drawConstant());
  case 3:
    return plus(below(2) == 0 ? first : drawVariable(), -static_cast<int64_t>(below(2)));
  case 4:
  case 5:
    return drawVariable();
  default:
    return drawConstant();
  }
}

Sample World::drawInteger(unsigned depth) {
  if (depth == 0)
    return history.empty() || below(4) != 0 ? drawVariable() : history[below(history.size())];
  const Sample a = below(3) == 0 ? drawLinear(depth - 1) : drawInteger(below(depth));
  const Sample b = drawSecondOperand(a, depth - 1);
  auto draw = [&]() -> Sample {
    switch (const uint64_t choice = below(20)) {
    case 0:
      return drawPower(depth - 1);
    case 1:
      return {terms.bitOr(a.term, b.term), a.value | b.value};
    case 2:
      return {terms.min(a.term, b.term), APIntOps::smin(a.value, b.value)};
    case 3:
      return {terms.max(a.term, b.term), APIntOps::smax(a.value, b.value)};
    case 4:
    case 5: {
      const Sample condition = drawCondition(depth - 1), then = choice == 4 ? a : drawConstant();
      return {terms.choice(condition.term, then.term, b.term),
              apply(Kind::Choice, {condition.value, then.value, b.value})};
    }
    case 6: {
      const unsigned width = 1 + below(maxMachineWidth);
      const bool isSigned = below(2) == 0;
      const APInt bits = a.value.trunc(width);
      const Term reduced = terms.reduce(a.term, Interval::ofType(width, isSigned));
      return {terms.wrapping(nullptr, a.term, reduced),
              isSigned ? bits.sext(exactWidth) : bits.zext(exactWidth)};
    }
    case 7: {
      const unsigned low = below(below(2) == 0 ? 6 : maxMachineWidth), count = 1 + below(8);
      return {terms.bits(a.term, low, count), a.value.extractBits(count, low).zext(exactWidth)};
    }
    case 8: {
      const Sample rest = combine(below(2) == 0 ? Kind::Mod : Kind::Rem, a, b);
      return combine(below(2) == 0 ? Kind::Div : Kind::Quot,
                     {terms.sub(a.term, rest.term), a.value - rest.value}, b);
    }
    case 9: {
      const Sample multiple = combine(Kind::Product, drawVariable(), b);
      return combine(static_cast<Kind>(static_cast<unsigned>(Kind::Div) + below(4)),
                     {terms.add(multiple.term, a.term), multiple.value + a.value}, b);
    }
    default:
      constexpr Kind kinds[] = {Kind::Product, Kind::Product, Kind::Div, Kind::Div,
                                Kind::Mod,     Kind::Quot,    Kind::Rem, Kind::BitAnd,
                                Kind::BitAnd,  Kind::BitXor};
      return combine(kinds[choice - 10], a, b);
    }
  };
  Sample sample = draw();
  // Products of products would outgrow the exact width.
  constexpr int maxBits = 300;
  static const Number limit = toNumber(exact(1).shl(maxBits));
  if (abs(sample.term->range.low) > limit || abs(sample.term->range.high) > limit)
    return drawVariable();
  history.push_back(sample);
  return sample;
}

Sample World::drawCondition(unsigned depth) {
  if (depth > 0 && below(2) == 0) {
    const Sample a = drawCondition(depth - 1), b = drawCondition(depth - 1),
                 c = below(2) == 0 ? Sample{terms.negate(a.term), exact(a.value.isZero())}
                                   : drawCondition(0);
    switch (below(6)) {
    case 0:
      return {terms.all({a.term, terms.any({b.term, c.term})}), a.value & (b.value | c.value)};
    case 1:
      return {terms.any({a.term, terms.all({b.term, c.term})}), a.value | (b.value & c.value)};
    case 2:
      return {terms.implies(a.term, b.term), exact(a.value.isZero()) | b.value};
    case 3:
      return {terms.eq(a.term, b.term), exact(a.value == b.value)};
    case 4:
      return {terms.all({a.term, terms.any({a.term, b.term})}), a.value};
    default:
      return {terms.choice(a.term, b.term, c.term), a.value.isZero() ? c.value : b.value};
    }
  }
  const Sample a = drawLinear(depth == 0 ? 0 : depth - 1);
  // A comparison with a number far from the value would be decided by luck.
  const APInt near = a.value + exact(static_cast<int64_t>(below(3)) - 1);
  const Sample b = below(2) == 0 ? Sample{terms.number(toNumber(near)), near} : drawLinear(0);
  switch (below(5)) {
  case 0:
    return {terms.le(a.term, b.term), exact(a.value.sle(b.value))};
  case 1:
    return {terms.lt(a.term, b.term), exact(a.value.slt(b.value))};
  case 2:
    return {terms.le(b.term, a.term), exact(b.value.sle(a.value))};
  case 3:
    return {terms.eq(a.term, b.term), exact(a.value == b.value)};
  default:
    return {terms.ne(a.term, b.term), exact(a.value != b.value)};
  }
}

Term World::drawTruth() {
  if (below(2) == 0) {
    const Sample condition = drawCondition(below(3));
    return condition.value.isZero() ? terms.negate(condition.term) : condition.term;
  }
  const Sample sample = drawInteger(below(2));
  const Number value = toNumber(sample.value);
  return terms.within(sample.term, {value - static_cast<int64_t>(below(4)),
                                    value + static_cast<int64_t>(below(below(2) == 0 ? 2 : 30))});
}

} // namespace kernelc::prover::test
