// States that two threads, after the same barrier, touch the same bytes of a buffer.
#pragma once

#include "Logic/Digits.h"
#include "Order/Order.h"

namespace kernelc::prover {

enum Use : uint8_t { Read = 1, Write = 2, AtomicRead = 4, AtomicWrite = 8 };

/// An access after one barrier, in terms of that barrier's iteration.
struct Item {
  const Access *access;
  Substitution renaming;
  /// The last is in bytes.
  SmallVector<Term, 3> place;
  Term premises;
  int64_t bytes;
  Use use;
};
/// All have the same `bytes`.
using Items = ArrayRef<Item>;

/// Whether the uses of an item of `a` and one of `b` may make a race.
bool mayConflict(Items a, Items b);

/// A buffer, and whether its last axis is counted in bytes, since an access may cover several
/// elements from any offset.
struct Target {
  Target(mlir::Value buffer, const Policy &policy);

  mlir::Value buffer;
  simt::BufferType type;
  bool hasRuns = false;
};

/// How a collision is put to the solver.
enum class Statement : uint8_t {
  Whole,
  WithoutHardPremises,
  /// The same, and with the digits of a flat index that only the solver can tell apart.
  ByProvedDigits,
  /// Those digits, with the premises of any kind that need no further input.
  ByDigitsAndNearPremises
};

class Conflicts {
public:
  /// Both threads are in the same iteration of the loops with `sharedCounters`.
  Conflicts(Inquiry &inquiry, const Order &order, Target target, Distance distance,
            ArrayRef<Term> sharedCounters);

  /// Nothing if no such pair of threads can make it.
  std::optional<Item> makeItem(const Access &access, const Phase &phase);
  Term inSecond(Term term);
  /// A term of the item's access, in the item's terms.
  Term rename(const Item &item, Term term) {
    return item.renaming.empty() ? term : terms.substitute(term, item.renaming);
  }
  /// Can hold if the first thread meets the second, by some item of `a` and some item of `b`. For
  /// single items and all premises, it can hold only then.
  Term collide(Items a, Items b, Statement statement = Statement::Whole);
  /// Whether both put the same bytes in the same place, as far as that was traced.
  Term storeAlike(const Item &a, const Item &b);

  const Target target;
  const Distance distance;

private:
  struct Summary {
    SmallVector<Term, 3> place;
    Term premises;
  };

  Term summarizeAxis(Items items, size_t axis);
  Summary summarize(Items items);
  /// Pairs that agree if the indices do, by what is assumed of the strides in `access`.
  SmallVector<std::array<Term, 2>> splitAxis(KnownIndex a, KnownIndex b, const Access &access,
                                             bool isOneAccess);

  Inquiry &inquiry;
  Launch &launch;
  Terms &terms;
  ArrayRef<Term> sharedCounters;
  /// By the length of a run, a variable that picks one of its elements.
  llvm::SmallDenseMap<int64_t, Term> runMembers;
  Term areApart;
};

/// The premises that need no quotient, choice or datum beyond those in `place`.
Term keepPlainPremises(Terms &terms, Term premises, ArrayRef<Term> place);

} // namespace kernelc::prover
