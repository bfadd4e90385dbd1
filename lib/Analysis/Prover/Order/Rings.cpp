#include "Order/Rings.h"

#include "Order/Lingering.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

namespace kernelc::prover {

Term isComplete(Terms &terms, Term item, const RingProgress &now, Move move) {
  return terms.any({terms.lt(item, move(now.waited)), terms.lt(item, move(now.drained)),
                    terms.lt(terms.add(item, now.stages), move(now.acquired))});
}

namespace {

class RingOrder final : public OrderRule {
public:
  RingOrder(Terms &terms, int64_t ring) : terms(terms), ring(ring) {}

  Term orders(Distance distance, Occurrence first, Occurrence second) const override {
    if (crossesBlocks(distance) || distance == Distance::SameThread)
      return terms.truth(false);
    return terms.any({follows(first, second), follows(second, first)});
  }
  bool treatsAlike(const Access &a, const Access &b) const override { return &a == &b; }

private:
  Term follows(Occurrence late, Occurrence early) const {
    const RingProgress &then = early.access->progress.rings.at(ring),
                       &now = late.access->progress.rings.at(ring);
    const mlir::IntegerAttr own = simt::getMark<simt::RingMark>(early.access->op);
    if (isDeferred(*early.access) && (!own || own.getInt() != ring))
      return terms.truth(false);
    const Term reused = terms.add(early.move(then.released), then.stages);
    const Term isReleased = terms.any(
        {terms.lt(reused, late.move(now.acquired)), terms.lt(reused, late.move(now.waited))});
    const Term ordered =
        terms.any({terms.all({early.move(then.produces),
                              isComplete(terms, early.move(then.committed), now, late.move)}),
                   terms.all({terms.truth(!own), early.move(then.consumes), isReleased})});
    return terms.implies(terms.all({describe(late, now), describe(early, then)}), ordered);
  }

  /// What is known of the counters, some of which may have no closed form.
  Term describe(Occurrence each, const RingProgress &progress) const {
    return each.move(terms.all(
        getPremises(each.access->path,
                    {progress.produces, progress.consumes, progress.acquired, progress.committed,
                     progress.waited, progress.released, progress.drained})));
  }

  Terms &terms;
  int64_t ring;
};

} // namespace

void addRingRules(Inquiry &inquiry, OrderRules &rules) {
  if (inquiry.trace.accesses.empty())
    return;
  // Each access has the progress of all the rings.
  SmallVector<int64_t> rings(llvm::make_first_range(inquiry.trace.accesses.front().progress.rings));
  llvm::sort(rings);
  for (const int64_t ring : rings)
    rules.push_back(std::make_unique<RingOrder>(inquiry.terms, ring));
}

} // namespace kernelc::prover
