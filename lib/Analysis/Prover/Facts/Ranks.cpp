// Invariant: a ballot has the bit of each lane that voted yes, so counting its bits up to a later
// lane gives more than counting them up to that one.

#include "Facts/FactStore.h"

namespace kernelc::prover {
namespace {

class RankAxiom final : public Axiom {
public:
  RankAxiom(Terms &terms, const Trace &trace) : terms(terms), trace(trace) {}

  bool concerns(Term term) const override { return trace.ranks.contains(term->symbol); }
  std::optional<Instance> relate(Term a, Term b) const override {
    auto precedes = [&](Term low, Term high) {
      const Term end = low->operands[1], otherEnd = high->operands[1];
      return terms.all({terms.implies(terms.le(end, otherEnd), terms.le(low, high)),
                        terms.implies(terms.lt(end, otherEnd),
                                      terms.le(terms.add(low, low->operands[2]), high))});
    };
    return Instance{terms.implies(terms.eq(a->operands[0], b->operands[0]),
                                  terms.all({precedes(a, b), precedes(b, a)})),
                    {Fact::Kind::DistinctRanks, trace.ranks.lookup(a->symbol)},
                    /*isDischarged=*/true};
  }

private:
  Terms &terms;
  const Trace &trace;
};

} // namespace

std::unique_ptr<Axiom> createRankAxiom(Terms &terms, const Trace &trace) {
  return std::make_unique<RankAxiom>(terms, trace);
}

} // namespace kernelc::prover
