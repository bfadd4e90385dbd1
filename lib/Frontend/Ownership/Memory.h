// What is known at one point of a function.
#pragma once

#include "Terms.h"

#include "llvm/ADT/SmallVector.h"

namespace kernelc::ownership {

/// The objects' values, and the condition under which the point is reached.
class Memory {
public:
  using Entry = std::pair<Value, Value>;

  explicit Memory(Terms &terms) : reached(terms.yes), terms(&terms) {}

  Value load(Value place) const;
  void store(Value place, Value value);
  /// Merges in another way of reaching the same point.
  void join(const Memory &other);
  /// Replaces each object that differs in `other` by `merge` of the two values. Drops nothing, and
  /// ignores locals that only `other` has.
  void mergeDifferences(const Memory &other, llvm::function_ref<Value(Value, Value)> merge);
  void erase(Value root);
  /// Drops the objects whose places involve an unknown newer than `mark`.
  void eraseNewerThan(Value mark);
  /// The outermost objects that were written, with their values.
  llvm::ArrayRef<Entry> getEntries() const { return entries; }

  Value reached;

private:
  const Entry *findPosition(Value root) const;
  Value find(Value root) const;

  Terms *terms;
  /// In the order of the roots' ids.
  llvm::SmallVector<Entry, 0> entries;
};

} // namespace kernelc::ownership
