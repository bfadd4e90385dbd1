#include "Terms.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::ownership {

constexpr unsigned maxWeight = 120, maxObjectWeight = 4000;

bool Terms::ByContent::isEqual(Value left, Value right) {
  if (left == right)
    return true;
  return right != getEmptyKey() && right != getTombstoneKey() && left->hash == right->hash &&
         left->kind == right->kind && left->number == right->number &&
         left->entity == right->entity && left->operands == right->operands;
}

/// Far cheaper than `hash_combine`; making terms is the checker's inner loop.
static unsigned computeHash(const Term &term) {
  uint64_t hash = static_cast<uint64_t>(term.kind);
  auto mix = [&](uint64_t word) { hash = (rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15; };
  mix(static_cast<uint64_t>(term.number) << 8);
  mix(reinterpret_cast<uintptr_t>(term.entity));
  for (const Value operand : term.operands)
    mix(operand->id);
  return hash >> 32;
}

Term *Terms::allocate(const Term &term) {
  Term *result = new (allocator) Term(term);
  result->id = nextId++;
  result->operands = ArrayRef(term.operands).copy(allocator);
  return result;
}

Value Terms::unknown(bool isInformed) {
  Term term;
  term.newestUnknown = nextId;
  term.isInformed = isInformed;
  return allocate(term);
}

Value Terms::make(Kind kind, ArrayRef<Value> operands, int64_t number, const void *entity) {
  ++work;
  Term term;
  term.kind = kind;
  term.number = number;
  term.entity = entity;
  term.operands = operands;
  term.hash = computeHash(term);
  if (auto known = interned.find(&term); known != interned.end())
    return *known;

  term.hasInput = kind == Kind::Parameter || kind == Kind::Global;
  term.hasMove = kind == Kind::Moved;
  term.hasBroadcast = kind == Kind::Broadcast;
  for (const Value operand : operands) {
    term.hasInput |= operand->hasInput;
    term.hasMove |= operand->hasMove;
    term.hasBroadcast |= operand->hasBroadcast;
    term.newestUnknown = std::max(term.newestUnknown, operand->newestUnknown);
    term.isInformed |= operand->isInformed;
    if (kind != Kind::Branch)
      term.weight += operand->weight;
  }
  const bool computes = kind == Kind::Choice || kind == Kind::Sum || kind == Kind::Arithmetic;
  if (term.weight > (computes ? maxWeight : maxObjectWeight))
    return unknown(term.isInformed);
  return *interned.insert(allocate(term)).first;
}

Value Terms::choose(Value condition, Value then, Value otherwise) {
  if (condition == yes || then == otherwise)
    return then;
  if (condition == no)
    return otherwise;
  auto isCondition = [&](Value value) {
    return value == yes || value == no || value->is(Kind::Branch);
  };
  if (isCondition(then) && isCondition(otherwise))
    return select(condition, then, otherwise);
  // Part by part, so that a branch which changes one member does not double the whole object.
  for (const Value object : {then, otherwise})
    if (object->is(Kind::With) && isFixedKey(object->operand(1))) {
      const Value key = object->operand(1);
      return with(choose(condition, without(then, key), without(otherwise, key)), key,
                  choose(condition, part(then, key), part(otherwise, key)));
    }
  if (then->is(Kind::Choice) && then->operand(0) == condition)
    return choose(condition, then->operand(1), otherwise);
  if (otherwise->is(Kind::Choice) && otherwise->operand(0) == condition)
    return choose(condition, then, otherwise->operand(2));
  return make(Kind::Choice, {condition, then, otherwise});
}

Value Terms::mapChoice(Value choice, function_ref<Value(Value)> function) {
  return choose(choice->operand(0), function(choice->operand(1)), function(choice->operand(2)));
}

Value Terms::testChoice(Value choice, function_ref<Value(Value)> predicate) {
  return select(choice->operand(0), predicate(choice->operand(1)), predicate(choice->operand(2)));
}

Value Terms::rebuild(Value original, ArrayRef<Value> operands) {
  const int64_t number = original->number;
  switch (original->kind) {
  case Kind::Choice:
    return choose(operands[0], operands[1], operands[2]);
  case Kind::Sum: {
    Value sum = constant(number);
    for (const Value summand : operands)
      sum = add(sum, summand);
    return sum;
  }
  case Kind::Scaled:
    return add(no, operands[0], number);
  case Kind::Arithmetic:
    return compute(static_cast<Operation>(number), operands[0], operands[1]);
  case Kind::Branch:
    if (original->operand(0)->isIncidental)
      markIncidental(operands[0]);
    return select(operands[0], operands[1], operands[2]);
  case Kind::Above:
    return less(constant(number), operands[0]);
  case Kind::Equals:
    return number == 0 ? negate(truth(operands[0])) : equal(operands[0], constant(number));
  case Kind::Same:
    return same(operands[0], operands[1]);
  case Kind::Coincide:
    return coincide(operands[0], operands[1]);
  case Kind::HasStorage:
    return hasStorage(operands[0]);
  case Kind::Inner:
    return inner(operands[0], operands[1]);
  case Kind::Offset:
    return offset(operands[0], operands[1]);
  case Kind::Outer:
    return outer(operands[0], original->entity);
  case Kind::Part:
    return part(operands[0], operands[1]);
  case Kind::With:
    return with(operands[0], operands[1], operands[2]);
  case Kind::Extent:
    return extent(operands[0], number);
  default:
    return original->isView() ? view(original->kind, operands, number)
                              : make(original->kind, operands, number, original->entity);
  }
}

} // namespace kernelc::ownership
