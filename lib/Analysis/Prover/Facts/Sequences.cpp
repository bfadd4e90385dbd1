// Invariant: each of these functions rises with one operand while its others stay, or never repeats
// a value. Sums.cpp says why for scans and ranks, and the host has checked offsets and distinct
// indices.
#include "Facts/FactStore.h"

namespace kernelc::prover {
namespace {

class SequenceAxiom final : public Axiom {
public:
  SequenceAxiom(Terms &terms, const Trace &trace) : terms(terms), trace(trace) {}

  bool concerns(Term term) const override { return trace.sequences.contains(term->symbol); }

  std::optional<Instance> relate(Term a, Term b) const override {
    if (a->symbol != b->symbol)
      return std::nullopt;
    const auto &[fact, operand, isDischarged] = trace.sequences.at(a->symbol);
    const Term i = a->operands[operand], j = b->operands[operand];
    if (fact.kind == Fact::Kind::DistinctIndices)
      return Instance{terms.implies(terms.eq(a, b), terms.eq(i, j)), fact, isDischarged};
    const Term areOfOne = terms.eq(ArrayRef(a->operands).take_front(operand),
                                   ArrayRef(b->operands).take_front(operand));
    return Instance{
        terms.implies(areOfOne, terms.all({terms.implies(terms.le(i, j), terms.le(a, b)),
                                           terms.implies(terms.le(j, i), terms.le(b, a))})),
        fact, isDischarged};
  }

private:
  Terms &terms;
  const Trace &trace;
};

} // namespace

std::unique_ptr<Axiom> createSequenceAxiom(Terms &terms, const Trace &trace) {
  return std::make_unique<SequenceAxiom>(terms, trace);
}

} // namespace kernelc::prover
