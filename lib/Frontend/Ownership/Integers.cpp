// Integers, as sums of multiples of other terms.

#include "Terms.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kernelc::ownership {
namespace {

struct LinearForm {
  /// False on overflow.
  bool add(Value value, int64_t factor);
  Value build(Terms &terms);

  int64_t constant = 0;
  /// In the order of the terms' ids.
  SmallVector<std::pair<Value, int64_t>, 4> factors;
};

} // namespace

/// Keeps well clear of the ends of the range, so that bounds can be negated and stepped by one.
static bool addProduct(int64_t &sum, int64_t left, int64_t right) {
  int64_t product = 0;
  return !MulOverflow(left, right, product) && !AddOverflow(sum, product, sum) && isInt<63>(sum);
}

bool LinearForm::add(Value value, int64_t factor) {
  if (value->is(Kind::Constant) || value->is(Kind::Sum))
    return addProduct(constant, value->number, factor) &&
           all_of(value->operands, [&](Value scaled) {
             int64_t product = 0;
             return addProduct(product, scaled->number, factor) && add(scaled->operand(0), product);
           });
  auto *entry = partition_point(factors, [&](auto known) { return known.first->id < value->id; });
  if (entry == factors.end() || entry->first != value)
    entry = factors.insert(entry, {value, 0});
  if (!addProduct(entry->second, factor, 1))
    return false;
  if (entry->second == 0)
    factors.erase(entry);
  return true;
}

Value LinearForm::build(Terms &terms) {
  if (factors.empty())
    return terms.constant(constant);
  if (factors.size() == 1 && factors[0].second == 1 && constant == 0)
    return factors[0].first;
  SmallVector<Value, 4> summands;
  for (auto [value, factor] : factors) {
    summands.push_back(terms.make(Kind::Scaled, value, factor));
    if (!summands.back()->is(Kind::Scaled))
      return terms.unknown();
  }
  return terms.make(Kind::Sum, summands, constant);
}

Value Terms::add(Value left, Value right, int64_t rightFactor) {
  if (right == no || (left == no && rightFactor == 1))
    return right == no ? left : right;
  LinearForm sum;
  return sum.add(left, 1) && sum.add(right, rightFactor) ? sum.build(*this) : unknown();
}

static std::optional<int64_t> fold(Operation operation, int64_t left, int64_t right) {
  // Signed and unsigned operands agree only here.
  if (left < 0 || right < 0)
    return std::nullopt;
  switch (operation) {
  case Operation::Divide:
    return right ? std::optional(left / right) : std::nullopt;
  case Operation::Remainder:
    return right ? std::optional(left % right) : std::nullopt;
  case Operation::And:
    return left & right;
  case Operation::Or:
    return left | right;
  case Operation::Xor:
    return left ^ right;
  case Operation::ShiftRight:
    return right < 64 ? std::optional(left >> right) : std::nullopt;
  case Operation::Multiply:
    break;
  }
  return std::nullopt;
}

Value Terms::compute(Operation operation, Value left, Value right) {
  if (operation == Operation::Multiply) {
    if (left->is(Kind::Constant) || (!right->is(Kind::Constant) && left->id > right->id))
      std::swap(left, right);
    if (right->is(Kind::Constant))
      return add(no, left, right->number);
    // Multiplied out, `(i + 1) * width` is `width` away from `i * width`.
    if (right->is(Kind::Sum))
      std::swap(left, right);
    if (left->is(Kind::Sum)) {
      Value product = add(no, right, left->number);
      for (const Value scaled : left->operands)
        product = add(product, compute(operation, scaled->operand(0), right), scaled->number);
      return product;
    }
  } else if (left->is(Kind::Constant) && right->is(Kind::Constant)) {
    const std::optional<int64_t> result = fold(operation, left->number, right->number);
    return result ? constant(*result) : unknown();
  }
  return make(Kind::Arithmetic, {left, right}, static_cast<int64_t>(operation));
}

Value Terms::compare(Kind kind, Value difference) {
  LinearForm form;
  if (!form.add(difference, 1))
    return test(kind, unknown());
  if (form.factors.empty())
    return constant(kind == Kind::Above ? form.constant > 0 : form.constant == 0);
  for (auto [value, factor] : form.factors) {
    if (!value->is(Kind::Choice) && !value->is(Kind::Branch))
      continue;
    if (form.factors.size() > 2)
      break;
    const Value rest = add(difference, value, -factor);
    auto compareWith = [&](Value arm) { return compare(kind, add(rest, arm, factor)); };
    return value->is(Kind::Choice) ? testChoice(value, compareWith)
                                   : select(value, compareWith(yes), compareWith(no));
  }
  // With the constant apart and the first factor positive, tests of one quantity share an operand.
  const int64_t bound = -std::exchange(form.constant, 0);
  if (form.factors[0].second > 0)
    return test(kind, form.build(*this), bound);
  const Value opposite = add(no, form.build(*this), -1);
  return kind == Kind::Above ? negate(test(kind, opposite, -bound - 1))
                             : test(kind, opposite, -bound);
}

Value Terms::truth(Value value) {
  if (value->is(Kind::Parameter) && !value->operands.empty())
    return yes;
  switch (value->kind) {
  case Kind::Branch:
    return value;
  case Kind::Choice:
    return testChoice(value, [&](Value arm) { return truth(arm); });
  case Kind::Local:
  case Kind::Global:
  case Kind::Heap:
  case Kind::Inner:
  case Kind::Callable:
    return yes;
  default:
    return negate(compare(Kind::Equals, value));
  }
}

} // namespace kernelc::ownership
