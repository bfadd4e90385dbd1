#include "Overlap.h"

#include "../../Runtime/Overlap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using kc::abi::max_rank;
using kc::detail::Layout;

namespace kernelc::ownership {

static Value getStorage(Value tensor) {
  while (tensor->isView())
    tensor = tensor->operand(0);
  return tensor;
}

bool mayShareStorage(Value first, Value second) {
  for (auto [one, other] : {std::pair(first, second), {second, first}})
    if (one->is(Kind::Choice))
      return mayShareStorage(one->operand(1), other) || mayShareStorage(one->operand(2), other);
  first = getStorage(first);
  second = getStorage(second);
  auto isInput = [](Value storage) { return storage->hasInput && !storage->is(Kind::Storage); };
  return first == second || (isInput(first) && isInput(second));
}

//===- Views whose numbers are all constant: the launch's own exact test ---------------------===//

/// Counts in elements, from the start of the storage.
static std::optional<Layout> getLayout(Value tensor) {
  if (!tensor->is(Kind::Storage) && !tensor->isView())
    return std::nullopt;
  SmallVector<int64_t, max_rank> numbers;
  for (const Value operand : tensor->operands.drop_front()) {
    if (!operand->is(Kind::Constant) || !isUInt<40>(operand->number))
      return std::nullopt;
    numbers.push_back(operand->number);
  }
  const Value parent = tensor->operand(0);
  std::optional<Layout> layout = getLayout(parent);
  if (tensor->is(Kind::Storage) || tensor->is(Kind::Reshape)) {
    // Only a contiguous tensor can be reshaped, so of the parent only the start matters.
    if (!layout && parent->isView())
      return std::nullopt;
    Layout dense{layout ? layout->data : nullptr, 1, static_cast<int>(numbers.size())};
    int64_t stride = 1;
    for (const int axis : reverse(seq(dense.rank))) {
      dense.extents[axis] = numbers[axis];
      dense.strides[axis] = stride;
      if (MulOverflow(stride, numbers[axis], stride) || !isUInt<48>(stride))
        return std::nullopt;
    }
    return dense;
  }
  const int64_t axis = tensor->number;
  if (!layout || axis >= layout->rank)
    return std::nullopt;
  const Layout whole = *layout;
  int64_t &extent = layout->extents[axis], &stride = layout->strides[axis];
  if (tensor->is(Kind::Slice) && numbers[0] <= numbers[1] && numbers[1] <= extent) {
    layout->data =
        reinterpret_cast<char *>(reinterpret_cast<int64_t>(whole.data) + numbers[0] * stride);
    extent = numbers[1] - numbers[0];
  } else if (tensor->is(Kind::Step) && numbers[0] > 0) {
    stride *= std::min(numbers[0], extent);
    extent = divideCeilSigned(extent, numbers[0]);
  } else if (tensor->is(Kind::Broadcast) && extent == 1) {
    // Repeats add no elements.
    stride = 0;
    extent = std::min<int64_t>(numbers[0], 1);
  } else if (tensor->is(Kind::Permute)) {
    for (auto [to, from] : enumerate(numbers)) {
      layout->extents[to] = whole.extents[from];
      layout->strides[to] = whole.strides[from];
    }
  } else {
    return std::nullopt;
  }
  return layout;
}

bool areSurelyTwoViews(Value first, Value second) {
  const std::optional<Layout> one = getLayout(first), other = getLayout(second);
  return one && other && !kc::detail::is_same_view(*one, *other);
}

//===- Other views: a range of positions on each axis of a common tensor ---------------------===//

namespace {

/// The positions `begin`, `begin + step`... below `end`, which is null where the axis ends.
struct Range {
  Value begin, end, step;
  bool isRepeated = false;
};

struct Box {
  /// Not a view, or a reshaped one.
  Value base;
  SmallVector<Range, max_rank> ranges;
  /// For each axis of the view, that of the base.
  std::array<int64_t, max_rank> axes = {0, 1, 2, 3, 4, 5};
};

class BoxComparison {
public:
  BoxComparison(Terms &terms, Value known) : terms(terms), known(known) {}
  Overlap compare(Value first, Value second);

private:
  Box getBox(Value tensor);
  bool holds(Value condition) { return isImpossible(terms.both(known, terms.negate(condition))); }
  bool isWhole(const Box &box, size_t axis);
  bool startsInside(const Range &one, const Range &other);
  bool contains(const Box &box, Value tensor);
  Overlap getOverlapWithItself(Value tensor);

  Terms &terms;
  Value known;
};

} // namespace

Box BoxComparison::getBox(Value tensor) {
  if (!tensor->isView() || tensor->is(Kind::Reshape))
    return {tensor, SmallVector<Range, max_rank>(max_rank, {terms.no, nullptr, terms.yes})};
  Box box = getBox(tensor->operand(0));
  Range &range = box.ranges[box.axes[tensor->number]];
  auto scale = [&](Value count) { return terms.compute(Operation::Multiply, count, range.step); };
  if (tensor->is(Kind::Permute)) {
    const auto before = box.axes;
    for (auto [to, from] : enumerate(tensor->operands.drop_front()))
      box.axes[to] = before[from->number];
  } else if (tensor->is(Kind::Broadcast) || range.isRepeated) {
    range.isRepeated = true;
  } else if (tensor->is(Kind::Step)) {
    range.step = scale(tensor->operand(1));
  } else {
    const Value last = scale(terms.subtract(tensor->operand(2), terms.yes));
    range.end = terms.add(terms.add(range.begin, last), terms.yes);
    range.begin = terms.add(range.begin, scale(tensor->operand(1)));
  }
  return box;
}

bool BoxComparison::isWhole(const Box &box, size_t axis) {
  const Range &range = box.ranges[axis];
  return range.begin == terms.no && range.step == terms.yes &&
         (!range.end || range.end == terms.extent(box.base, static_cast<int64_t>(axis)));
}

bool BoxComparison::startsInside(const Range &one, const Range &other) {
  const Value distance = terms.subtract(one.begin, other.begin);
  if (distance == terms.no)
    return true;
  if (other.step != terms.yes &&
      terms.compute(Operation::Remainder, distance, other.step) != terms.no)
    return false;
  if (other.begin != terms.no && !holds(terms.less(terms.constant(-1), distance)))
    return false;
  return !other.end || holds(terms.less(one.begin, other.end)) ||
         (one.end && holds(terms.negate(terms.less(other.end, one.end))));
}

/// Whether `box` has every element of `tensor` or of a tensor that it is a view of.
bool BoxComparison::contains(const Box &box, Value tensor) {
  if (!all_of(seq<size_t>(max_rank), [&](size_t axis) { return isWhole(box, axis); }))
    return false;
  while (tensor != box.base && tensor->isView())
    tensor = tensor->operand(0);
  return tensor == box.base;
}

/// A tensor as the program made or received it counts as having elements, unless it plainly has
/// none. A slice may be meant to be empty.
Overlap BoxComparison::getOverlapWithItself(Value tensor) {
  for (const int64_t axis : seq<int64_t>(max_rank))
    if (terms.extent(tensor, axis) == terms.no)
      return Overlap::Unproved;
  Overlap result = Overlap::Certain;
  for (; tensor->isView(); tensor = tensor->operand(0)) {
    if (!tensor->is(Kind::Slice))
      continue;
    const Value count = terms.extent(tensor, tensor->number);
    const Value isFilled = terms.less(terms.no, count);
    if (!holds(isFilled) && count != terms.extent(tensor->operand(0), tensor->number) &&
        (count->hasUnknown() || holds(terms.negate(isFilled))))
      return Overlap::Unproved;
    if (!tensor->operand(1)->is(Kind::Constant) || !tensor->operand(2)->is(Kind::Constant))
      result = Overlap::Symbolic;
  }
  return result;
}

Overlap BoxComparison::compare(Value first, Value second) {
  const Overlap bound = std::min(getOverlapWithItself(first), getOverlapWithItself(second));
  if (first == second && bound == Overlap::Unproved && first->is(Kind::Slice) &&
      terms.extent(first, first->number)->hasUnknown())
    return std::min(Overlap::Symbolic, compare(first->operand(0), first->operand(0)));
  const Box one = getBox(first), other = getBox(second);
  if (contains(one, second) || contains(other, first))
    return bound;
  auto meet = [&](size_t axis) {
    const Range &left = one.ranges[axis], &right = other.ranges[axis];
    const bool endTogether =
        left.end && left.end == right.end && left.step == terms.yes && right.step == terms.yes;
    return isWhole(one, axis) || isWhole(other, axis) || endTogether || startsInside(left, right) ||
           startsInside(right, left);
  };
  if (one.base == other.base)
    return all_of(seq<size_t>(max_rank), meet) ? bound : Overlap::Unproved;
  // All of a reshaped tensor is all of the original.
  for (auto [box, rest] : {std::pair(&one, second), {&other, first}})
    if (box->base->is(Kind::Reshape) && contains(*box, box->base))
      return std::min(bound, compare(box->base->operand(0), rest));
  return Overlap::Unproved;
}

/// The weakest answer over the arms of `choice` that `known` allows.
static Overlap forEachArm(Terms &terms, Value choice, Value known,
                          function_ref<Overlap(Value arm, Value known)> find) {
  const Value then = terms.both(known, choice->operand(0));
  const Overlap found = isImpossible(then) ? Overlap::Certain : find(choice->operand(1), then);
  if (found == Overlap::Unproved)
    return found;
  const Value otherwise = terms.select(choice->operand(0), terms.no, known);
  return isImpossible(otherwise) ? found : std::min(found, find(choice->operand(2), otherwise));
}

Overlap findOverlap(Terms &terms, Value first, Value second, Value known) {
  if (!mayShareStorage(first, second))
    return Overlap::Unproved;
  for (auto [one, other] : {std::pair(first, second), {second, first}})
    if (one->is(Kind::Choice))
      return forEachArm(terms, one, known, [&](Value arm, Value narrowed) {
        return findOverlap(terms, arm, other, narrowed);
      });
  const Value storage = getStorage(first);
  if (storage != getStorage(second) || storage->is(Kind::Constant) || storage->is(Kind::Moved))
    return Overlap::Unproved;
  const std::optional<Layout> one = getLayout(first), other = getLayout(second);
  if (one && other)
    return kc::detail::overlap(*one, *other) == kc::detail::Overlap::some ? Overlap::Certain
                                                                          : Overlap::Unproved;
  return BoxComparison(terms, known).compare(first, second);
}

Overlap findSelfOverlap(Terms &terms, Value tensor, Value known) {
  if (!tensor->hasBroadcast)
    return Overlap::Unproved;
  if (tensor->is(Kind::Choice))
    return forEachArm(terms, tensor, known, [&](Value arm, Value narrowed) {
      return findSelfOverlap(terms, arm, narrowed);
    });
  for (int64_t axis : seq<int64_t>(max_rank)) {
    if (terms.extent(tensor, axis)->getConstant().value_or(0) < 2)
      continue;
    for (Value view = tensor; view->isView() && !view->is(Kind::Reshape); view = view->operand(0)) {
      if (view->is(Kind::Permute))
        axis = view->operand(axis + 1)->number;
      else if (view->is(Kind::Broadcast) && view->number == axis)
        return findOverlap(terms, tensor, tensor, known);
    }
  }
  return Overlap::Unproved;
}

} // namespace kernelc::ownership
