// The happens-before relation of two threads. A race is a conflict that this does not order.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

/// Where two threads stand to each other. A kernel has the last two kinds only if it has barriers
/// for them.
enum class Distance : uint8_t { OtherBlock, SameBlock, SameTile, SameWarp };

/// An access, with what is known where a thread makes it.
struct Occurrence {
  const Access *access;
  Term premises;
};

/// Restates a term about the first thread for the second.
using MoveToSecond = llvm::function_ref<Term(Term)>;

/// A way other than a barrier in which one access happens before another.
class OrderRule {
public:
  virtual ~OrderRule() = default;

  /// A condition under which the two are ordered, one way or the other.
  virtual Term orders(Distance distance, Occurrence first, Occurrence second,
                      MoveToSecond inSecond) const = 0;
  /// Whether the rule says of `b` whatever it says of `a`, given the same premises.
  virtual bool treatsAlike(const Access &a, const Access &b) const = 0;
  /// What it takes for granted, if anything.
  virtual std::optional<Assumption> getAssumption() const = 0;
};

class Order {
public:
  explicit Order(Inquiry &inquiry);

  /// Distances that together cover all pairs of threads which share such a buffer.
  SmallVector<Distance> getDistances(simt::BufferType type) const;
  /// That the two threads stand so.
  Term areApart(Distance distance, MoveToSecond inSecond) const;

  struct Member {
    const Access *access;
    const Phase *phase;
  };
  /// By barrier, the accesses that may follow it. Barriers order all other pairs.
  std::map<unsigned, SmallVector<Member>> groupByBarrier(ArrayRef<const Access *> accesses,
                                                         Distance distance) const;

  /// Whether some other rule orders the two whenever `conflict` holds.
  bool isOrdered(Term conflict, Distance distance, Occurrence first, Occurrence second,
                 MoveToSecond inSecond) const;
  bool treatsAlike(const Access &a, const Access &b) const;

private:
  Inquiry &inquiry;
  std::vector<std::unique_ptr<OrderRule>> rules;
};

} // namespace kernelc::prover
