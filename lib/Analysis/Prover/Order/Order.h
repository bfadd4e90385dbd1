// The happens-before relation of two threads. A race is a conflict that this does not order.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// Where two threads stand to each other. A kernel has clusters, tiles and warps only if it has
/// barriers for them. A thread can race with itself only by an asynchronous copy.
enum class Distance : uint8_t {
  OtherBlock,
  SameCluster,
  SameBlock,
  SameTile,
  SameWarp,
  SameThread
};

inline bool crossesBlocks(Distance distance) { return distance < Distance::SameBlock; }

/// Restates a term about one thread for another.
using Move = llvm::function_ref<Term(Term)>;

/// An access as one of the two threads makes it.
struct Occurrence {
  const Access *access;
  /// What is known there.
  Term premises;
  /// Restates the access's own terms for this thread and this iteration.
  Move move;
};

/// A way other than a barrier in which one access happens before another.
class OrderRule {
public:
  virtual ~OrderRule() = default;

  /// A condition under which the two are ordered, one way or the other.
  virtual Term orders(Distance distance, Occurrence first, Occurrence second) const = 0;
  /// Whether the rule says of `b` whatever it says of `a`, given the same premises.
  virtual bool treatsAlike(const Access &a, const Access &b) const = 0;
  /// Whether it orders two accesses only as they stand in the program, as a barrier does.
  virtual bool keepsProgramOrder() const { return false; }
  /// Enters in the ledger what it has taken for granted to order the two.
  virtual void assume(Occurrence, Occurrence) const {}
};

using OrderRules = std::vector<std::unique_ptr<OrderRule>>;

class Order {
public:
  /// At each of `exits`, some threads leave the kernel and the others go on to a barrier.
  Order(Inquiry &inquiry, ArrayRef<const Fork *> exits);

  /// Distances that together cover all pairs of threads which share such a buffer.
  SmallVector<Distance> getDistances(mlir::Value buffer) const;
  /// That the two threads stand so.
  Term areApart(Distance distance, Move inSecond) const;

  struct Member {
    const Access *access;
    Phase phase;
  };
  /// By barrier, the accesses that may take place after it. Barriers order all other pairs.
  std::map<unsigned, SmallVector<Member, 1>> groupByBarrier(ArrayRef<const Access *> accesses,
                                                            Distance distance) const;

  /// Another rule that orders the two whenever `conflict` holds, or null.
  const OrderRule *findRule(Term conflict, Distance distance, Occurrence first,
                            Occurrence second) const;
  /// That no wait for a copy or in a ring orders the two, which a witness must meet too.
  Term areUnordered(Distance distance, Occurrence first, Occurrence second) const;
  bool treatsAlike(const Access &a, const Access &b) const;

private:
  Inquiry &inquiry;
  ArrayRef<const Fork *> exits;
  bool hasCopies;
  OrderRules rules;
  /// So many of the first rules take nothing for granted.
  size_t exactRules = 0;
};

} // namespace kernelc::prover
