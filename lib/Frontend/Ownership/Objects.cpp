// Places, the objects in them, and views of tensors.

#include "Terms.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::ownership {

Value getRoot(Value place) {
  while (place->is(Kind::Inner))
    place = place->operand(0);
  return place;
}

Value Terms::inner(Value place, Value key) {
  if (place->is(Kind::Choice))
    return mapChoice(place, [&](Value arm) { return inner(arm, key); });
  if (place->is(Kind::Outer) && place->entity == key->entity)
    return place->operand(0);
  return make(Kind::Inner, {place, key});
}

Value Terms::offset(Value pointer, Value count) {
  if (count == no)
    return pointer;
  if (pointer->is(Kind::Choice))
    return mapChoice(pointer, [&](Value arm) { return offset(arm, count); });
  if (pointer->is(Kind::Inner) && !pointer->operand(1)->is(Kind::Member))
    return inner(pointer->operand(0), add(pointer->operand(1), count));
  if (pointer->is(Kind::Offset))
    return offset(pointer->operand(0), add(pointer->operand(1), count));
  return make(Kind::Offset, {pointer, count});
}

Value Terms::outer(Value place, const void *base) {
  if (place->is(Kind::Inner) && place->operand(1)->entity == base)
    return place->operand(0);
  return make(Kind::Outer, place, 0, base);
}

bool Terms::areDistinctKeys(Value left, Value right) {
  if (left == right)
    return false;
  if (left->is(Kind::Member) || right->is(Kind::Member) || (isFixedKey(left) && isFixedKey(right)))
    return true;
  return subtract(left, right)->is(Kind::Constant);
}

Value Terms::same(Value left, Value right) {
  if (left == right)
    return yes;
  if (left->id > right->id)
    std::swap(left, right);
  for (auto [one, other] : {std::pair(left, right), {right, left}}) {
    if (one->is(Kind::Choice))
      return testChoice(one, [&](Value arm) { return same(arm, other); });
    if (one == no)
      return negate(truth(other));
  }
  if (left->is(Kind::Inner) && right->is(Kind::Inner)) {
    const Value leftKey = left->operand(1), rightKey = right->operand(1);
    if (areDistinctKeys(leftKey, rightKey))
      return no;
    return both(same(left->operand(0), right->operand(0)), equal(leftKey, rightKey));
  }
  auto split = [&](Value pointer) {
    return pointer->is(Kind::Offset) ? std::pair(pointer->operand(0), pointer->operand(1))
                                     : std::pair(pointer, no);
  };
  if (split(left).first == split(right).first)
    return equal(split(left).second, split(right).second);

  const Value leftRoot = getRoot(left), rightRoot = getRoot(right);
  auto isNew = [](Value root) { return root->is(Kind::Local) || root->is(Kind::Heap); };
  auto isNamed = [&](Value root) { return isNew(root) || root->is(Kind::Global); };
  // An object and its first member may share an address.
  if (leftRoot == rightRoot)
    return truth(unknown(/*isInformed=*/true));
  if ((isNamed(leftRoot) && isNamed(rightRoot)) || (isNew(leftRoot) && !rightRoot->hasUnknown()) ||
      (isNew(rightRoot) && !leftRoot->hasUnknown()))
    return no;
  if (leftRoot->hasUnknown() || rightRoot->hasUnknown())
    return test(Kind::Equals, make(Kind::Query, {left, right, unknown(/*isInformed=*/true)}));
  return test(Kind::Same, {left, right});
}

Value Terms::coincide(Value left, Value right) {
  const Value known = same(left, right);
  return known->is(Kind::Constant) ? known : test(Kind::Coincide, {left, right});
}

Value Terms::part(Value object, Value key) {
  while (object->is(Kind::With) && areDistinctKeys(object->operand(1), key))
    object = object->operand(0);
  if (object->is(Kind::With) && object->operand(1) == key)
    return object->operand(2);
  if (object->is(Kind::Choice))
    return mapChoice(object, [&](Value arm) { return part(arm, key); });
  if (object->is(Kind::Moved)) {
    if (key == length)
      return no;
    const Value former = part(object->operand(0), key);
    const bool stays = key->is(Kind::Member) && Content(key->number) != Content::Owners;
    return stays ? former : make(Kind::Moved, former, object->number, object->entity);
  }
  return make(Kind::Part, {object, key});
}

Value Terms::without(Value object, Value key) {
  if (!object->is(Kind::With))
    return object;
  const Value rest = without(object->operand(0), key);
  if (object->operand(1) == key)
    return rest;
  return rest == object->operand(0)
             ? object
             : make(Kind::With, {rest, object->operand(1), object->operand(2)});
}

Value Terms::with(Value object, Value key, Value part) {
  return make(Kind::With, {without(object, key), key, part});
}

Value Terms::view(Kind kind, ArrayRef<Value> operands, int64_t axis) {
  const Value tensor = operands.front();
  if (tensor->is(Kind::Choice))
    return mapChoice(tensor, [&](Value arm) {
      SmallVector<Value, 5> own(operands);
      own.front() = arm;
      return view(kind, own, axis);
    });
  return tensor->is(Kind::Moved) ? unknown() : make(kind, operands, axis);
}

Value Terms::extent(Value tensor, int64_t axis) {
  const bool isOwnAxis = tensor->number == axis;
  const auto position = static_cast<size_t>(axis + 1);
  switch (tensor->kind) {
  case Kind::Choice:
    return mapChoice(tensor, [&](Value arm) { return extent(arm, axis); });
  case Kind::Storage:
  case Kind::Reshape:
    return position < tensor->operands.size() ? tensor->operand(position) : unknown();
  case Kind::Permute:
    return position < tensor->operands.size()
               ? extent(tensor->operand(0), tensor->operand(position)->number)
               : unknown();
  case Kind::Slice:
    return isOwnAxis ? subtract(tensor->operand(2), tensor->operand(1))
                     : extent(tensor->operand(0), axis);
  case Kind::Broadcast:
    return isOwnAxis ? tensor->operand(1) : extent(tensor->operand(0), axis);
  case Kind::Step: {
    const Value whole = extent(tensor->operand(0), axis), distance = tensor->operand(1);
    return isOwnAxis ? compute(Operation::Divide, add(whole, subtract(distance, yes)), distance)
                     : whole;
  }
  default:
    return make(Kind::Extent, tensor, axis);
  }
}

Value Terms::hasStorage(Value tensor) {
  if (tensor->is(Kind::Choice))
    return testChoice(tensor, [&](Value arm) { return hasStorage(arm); });
  if (tensor == no || tensor->is(Kind::Moved))
    return no;
  return tensor->is(Kind::Storage) || tensor->isView() ? yes : test(Kind::HasStorage, tensor);
}

Value Terms::isMoved(Value value) {
  if (value->hasMove && value->is(Kind::Choice))
    return testChoice(value, [&](Value arm) { return isMoved(arm); });
  return value->is(Kind::Moved) ? yes : no;
}

} // namespace kernelc::ownership
