// Conditions, as reduced ordered binary decision diagrams. Newer tests lie nearer the top, so that
// following one more branch costs one node.

#include "Flow.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"

using namespace llvm;

namespace kernelc::ownership {

static Value getTopTest(ArrayRef<Value> conditions) {
  Value top = nullptr;
  for (const Value condition : conditions)
    if (condition->is(Kind::Branch) && (!top || condition->operand(0)->id > top->id))
      top = condition->operand(0);
  return top;
}

static Value given(Value condition, Value test, bool outcome) {
  const bool decides = condition->is(Kind::Branch) && condition->operand(0) == test;
  return decides ? condition->operand(outcome ? 1 : 2) : condition;
}

Value Terms::branch(Value test, Value then, Value otherwise) {
  return then == otherwise ? then : make(Kind::Branch, {test, then, otherwise});
}

Value Terms::test(Kind kind, ArrayRef<Value> operands, int64_t number) {
  const Value made = make(kind, operands, number);
  return branch(made->is(kind) ? made : make(Kind::Equals, made), yes, no);
}

Value Terms::select(Value condition, Value then, Value otherwise) {
  if (condition == yes || then == otherwise)
    return then;
  if (condition == no)
    return otherwise;
  if (then == yes && otherwise == no)
    return condition;
  if (const Value known = selections.lookup({condition, then, otherwise}))
    return known;
  // One statement can take exponential time. The function's result will be dropped.
  if (++work > maxWork)
    return test(Kind::Equals, unknown(), 0);
  const Value top = getTopTest({condition, then, otherwise});
  auto side = [&](bool outcome) {
    return select(given(condition, top, outcome), given(then, top, outcome),
                  given(otherwise, top, outcome));
  };
  const Value result = branch(top, side(true), side(false));
  return selections[{condition, then, otherwise}] = result;
}

// Coudert and Madre's restrict operator.
Value Terms::assuming(Value condition, Value known) {
  if (!condition->is(Kind::Branch) || !known->is(Kind::Branch))
    return condition;
  if (condition == known)
    return yes;
  if (work > maxWork)
    return condition;
  if (const Value result = assumptions.lookup({condition, known}))
    return result;
  const Value top = getTopTest({condition, known});
  auto side = [&](bool outcome) {
    return assuming(given(condition, top, outcome), given(known, top, outcome));
  };
  Value result = nullptr;
  if (condition->operand(0) != top)
    result = assuming(condition, either(known->operand(1), known->operand(2)));
  else if (given(known, top, true) == no)
    result = side(false);
  else if (given(known, top, false) == no)
    result = side(true);
  else
    result = branch(top, side(true), side(false));
  return assumptions[{condition, known}] = result;
}

namespace {

/// Looks for a path to 1 on which the tests of each integer agree with each other.
class PathSearch {
public:
  bool find(Value condition);
  bool gaveUp() const { return stepsLeft < 0; }

private:
  bool isConsistent(Value integer) const;

  SmallVector<std::pair<Value, bool>> outcomes;
  int stepsLeft = 2000;
};

} // namespace

bool PathSearch::isConsistent(Value integer) const {
  int64_t low = integer->is(Kind::Extent) ? 0 : INT64_MIN, high = INT64_MAX;
  SmallVector<int64_t> excluded;
  for (auto [test, outcome] : outcomes) {
    if (test->operand(0) != integer || test->is(Kind::Same))
      continue;
    if (test->is(Kind::Above) && outcome) {
      low = std::max(low, test->number + 1);
    } else if (test->is(Kind::Above)) {
      high = std::min(high, test->number);
    } else if (outcome) {
      low = std::max(low, test->number);
      high = std::min(high, test->number);
    } else {
      excluded.push_back(test->number);
    }
  }
  while (low <= high && is_contained(excluded, low))
    ++low;
  return low <= high;
}

bool PathSearch::find(Value condition) {
  if (!condition->is(Kind::Branch))
    return condition->number != 0;
  if (--stepsLeft < 0)
    return false;
  const Value test = condition->operand(0);
  if (test->is(Kind::Coincide))
    return find(condition->operand(2));
  for (const bool outcome : {true, false}) {
    outcomes.emplace_back(test, outcome);
    const bool found = isConsistent(test->operand(0)) && find(given(condition, test, outcome));
    outcomes.pop_back();
    if (found)
      return true;
  }
  return false;
}

bool isPossible(Value condition) { return PathSearch().find(condition); }

bool isImpossible(Value condition) {
  PathSearch search;
  return !search.find(condition) && !search.gaveUp();
}

static bool isInevitable(Value condition, SmallDenseMap<Value, bool> &known) {
  if (!condition->is(Kind::Branch))
    return condition->number != 0;
  if (auto entry = known.find(condition); entry != known.end())
    return entry->second;
  const Value test = condition->operand(0);
  bool result = isInevitable(condition->operand(2), known);
  if (!test->is(Kind::Same) && !test->is(Kind::Coincide) && result != test->isIncidental)
    result = isInevitable(condition->operand(1), known);
  return known[condition] = result;
}

bool isInevitable(Value condition) {
  SmallDenseMap<Value, bool> known;
  return isInevitable(condition, known);
}

void markIncidental(Value condition) {
  SmallVector<Value> pending{condition};
  SmallPtrSet<Value, 8> seen;
  while (!pending.empty()) {
    const Value node = pending.pop_back_val();
    if (!node->is(Kind::Branch) || !seen.insert(node).second)
      continue;
    node->operand(0)->isIncidental = !node->operand(0)->isInformed;
    append_range(pending, node->operands.drop_front());
  }
}

} // namespace kernelc::ownership
