// Symbolic values: what the checker knows of integers, conditions, places, objects and tensors.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Allocator.h"

#include <optional>

namespace kernelc::ownership {

enum class Kind : std::uint8_t {
  Constant,  ///< `number`. Also false, true, null, and a tensor without storage.
  Unknown,   ///< Equal only to itself.
  Parameter, ///< The argument at position `number`; -1 is `this`. With an operand, never null.
  Initial,   ///< (place): what it held when the function was entered.
  Choice,    ///< (condition, then, else)

  Sum,        ///< `number` plus the operands, which are `Scaled`.
  Scaled,     ///< `number` times the operand.
  Arithmetic, ///< (left, right), under the `Operation` in `number`.
  Query,      ///< What the pure function or operation `entity` makes of the operands.

  // A condition is 0, 1 or a binary decision diagram, so equivalent ones are the same term.
  Branch,   ///< (test, then, else), where the test is one of the next five.
  Above,    ///< (integer) > `number`
  Equals,   ///< (integer) == `number`
  Same,     ///< (place, place)
  Coincide, ///< (place, place): like `Same`, but not asked by the program, and false until proved.
  HasStorage, ///< (tensor)

  // A pointer's value is the place that it points to, so any other term can be a place too.
  Local,  ///< The variable or temporary `entity`.
  Global, ///< The variable `entity`.
  Heap,   ///< (identity)
  Inner,  ///< (place, key), where a key is a `Member` or an index.
  Offset, ///< (pointer, count)
  Outer,  ///< (place): the object of which it is the base `entity`.
  Member, ///< The field or base `entity`, whose `Content` is `number`.

  Part,     ///< (object, key)
  With,     ///< (object, key, part): the object with one part replaced.
  Callable, ///< ([closure]): the function `entity`.
  Moved,    ///< (former value), given away by the expression `entity`.

  Storage,   ///< (identity, extents...): a new row-major tensor.
  Slice,     ///< (tensor, begin, end) along the axis `number`.
  Step,      ///< (tensor, distance) along the axis `number`.
  Broadcast, ///< (tensor, extent) along the axis `number`.
  Permute,   ///< (tensor, axes...)
  Reshape,   ///< (tensor, extents...)
  Extent,    ///< (tensor) along the axis `number`.
};

enum class Operation : std::uint8_t { Multiply, Divide, Remainder, And, Or, Xor, ShiftRight };
enum class Content : std::uint8_t { Plain, Owners, Pointer };

struct Term;
/// Terms are interned: two values are certainly equal if they are the same pointer.
using Value = const Term *;

struct Term {
  bool is(Kind other) const { return kind == other; }
  bool isView() const { return kind >= Kind::Slice && kind <= Kind::Reshape; }
  bool hasUnknown() const { return newestUnknown != 0; }
  Value operand(size_t position) const { return operands[position]; }
  std::optional<int64_t> getConstant() const {
    return is(Kind::Constant) ? std::optional(number) : std::nullopt;
  }

  Kind kind = Kind::Unknown;
  /// Whether a caller could know more about it.
  bool hasInput = false;

  bool hasMove = false, hasBroadcast = false;
  /// Whether it comes from unseen code that was shown tensors, and so may tell if they overlap.
  bool isInformed = false;
  /// Of a test: it ends a loop, validates input or skips empty work, and so guards no overlap.
  mutable bool isIncidental = false;
  /// Grows with time, from 1.
  unsigned id = 0;
  /// The id of the newest unknown in it, or 0.
  unsigned newestUnknown = 0;
  /// The size as a tree. What grows too heavy becomes unknown.
  unsigned weight = 1;
  unsigned hash = 0;
  int64_t number = 0;
  const void *entity = nullptr;
  llvm::ArrayRef<Value> operands;
};

/// Makes terms, in simplest form.
class Terms {
  struct ByContent : llvm::DenseMapInfo<Value> {
    static unsigned getHashValue(Value term) { return term->hash; }
    static bool isEqual(Value left, Value right);
  };

  llvm::BumpPtrAllocator allocator;
  llvm::DenseSet<Value, ByContent> interned;
  unsigned nextId = 1;

public:
  /// Counts steps, so that the analysis of one function can be cut short.
  uint64_t work = 0;
  const Value no = constant(0), yes = constant(1);
  /// The key of a container's size.
  const Value length = make(Kind::Member, {});

  /// Does not simplify.
  Value make(Kind kind, llvm::ArrayRef<Value> operands, int64_t number = 0,
             const void *entity = nullptr);
  /// A term like `original`, simplified anew for other operands.
  Value rebuild(Value original, llvm::ArrayRef<Value> operands);
  Value constant(int64_t number) { return make(Kind::Constant, {}, number); }
  Value unknown(bool isInformed = false);
  Value choose(Value condition, Value then, Value otherwise);

  // Integers.cpp
  Value add(Value left, Value right, int64_t rightFactor = 1);
  Value subtract(Value left, Value right) { return add(left, right, -1); }
  Value compute(Operation operation, Value left, Value right);
  Value less(Value left, Value right) { return compare(Kind::Above, subtract(right, left)); }
  Value equal(Value left, Value right) { return compare(Kind::Equals, subtract(left, right)); }
  Value truth(Value value);

  // Conditions.cpp
  Value test(Kind kind, llvm::ArrayRef<Value> operands, int64_t number = 0);
  Value select(Value condition, Value then, Value otherwise);
  Value both(Value left, Value right) { return select(left, right, no); }
  Value either(Value left, Value right) { return select(left, yes, right); }
  Value negate(Value condition) { return select(condition, no, yes); }
  /// A simpler condition that agrees with `condition` wherever `known` holds.
  Value assuming(Value condition, Value known);

  // Objects.cpp
  Value inner(Value place, Value key);
  Value offset(Value pointer, Value count);
  Value outer(Value place, const void *base);
  Value same(Value left, Value right);
  Value coincide(Value left, Value right);
  Value part(Value object, Value key);
  Value with(Value object, Value key, Value part);
  /// `object`, for a use that replaces its part `key` anyway.
  Value without(Value object, Value key);
  /// `kind` is that of a view, and `operands` start with the tensor.
  Value view(Kind kind, llvm::ArrayRef<Value> operands, int64_t axis = 0);
  Value extent(Value tensor, int64_t axis);
  Value hasStorage(Value tensor);
  /// When `value` was given away.
  Value isMoved(Value value);

private:
  Term *allocate(const Term &term);
  /// Compares `difference` with zero.
  Value compare(Kind kind, Value difference);
  Value branch(Value test, Value then, Value otherwise);
  Value mapChoice(Value choice, llvm::function_ref<Value(Value)> function);
  Value testChoice(Value choice, llvm::function_ref<Value(Value)> predicate);
  bool areDistinctKeys(Value left, Value right);

  llvm::DenseMap<std::tuple<Value, Value, Value>, Value> selections;
  llvm::DenseMap<std::pair<Value, Value>, Value> assumptions;
};

/// Whether a key names the same part whatever the program's input.
inline bool isFixedKey(Value key) {
  return key->is(Kind::Member) || key->is(Kind::Constant) || key->is(Kind::Global);
}

/// The outermost object that contains `place`.
Value getRoot(Value place);

/// Whether some run was found to satisfy `condition`.
bool isPossible(Value condition);
/// Whether it was shown that no run satisfies `condition`.
bool isImpossible(Value condition);
/// Whether `condition` holds whatever its tests say, once the incidental ones go its way and
/// places of different origin are apart.
bool isInevitable(Value condition);
void markIncidental(Value condition);

} // namespace kernelc::ownership
