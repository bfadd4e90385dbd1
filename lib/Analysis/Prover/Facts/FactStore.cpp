#include "Facts/FactStore.h"

namespace kernelc::prover {

FactStore::FactStore(Terms &terms, const Launch &launch, const Trace &trace) : terms(terms) {
  axioms.push_back(createTicketAxiom(terms, launch, trace));
  axioms.push_back(createSequenceAxiom(terms, trace));
  axioms.push_back(createWinnerAxiom(terms, trace));
}

void FactStore::forEachInstance(Term formula,
                                llvm::function_ref<void(const Axiom::Instance &)> visit) const {
  if (!formula->has(HasData | HasOpaque))
    return;
  // The pairs grow with the square of this.
  constexpr size_t maxSubjects = 16;
  for (const std::unique_ptr<Axiom> &axiom : axioms) {
    SmallVector<Term> subjects;
    forEachSubterm(formula, [&](Term term) {
      if (subjects.size() == maxSubjects || !axiom->concerns(term))
        return;
      for (const Term earlier : subjects)
        if (const std::optional<Axiom::Instance> instance = axiom->relate(earlier, term))
          visit(*instance);
      subjects.push_back(term);
    });
  }
}

Term FactStore::instantiate(Term formula) {
  SmallVector<Term> parts{formula};
  forEachInstance(formula, [&](const Axiom::Instance &instance) {
    if (!instance.isDischarged)
      return;
    parts.push_back(instance.condition);
    if (!llvm::is_contained(used, instance.fact))
      used.push_back(instance.fact);
  });
  return terms.all(parts);
}

Term FactStore::suppose(Term formula) {
  SmallVector<Term> parts{formula};
  forEachInstance(formula,
                  [&](const Axiom::Instance &instance) { parts.push_back(instance.condition); });
  return terms.all(parts);
}

} // namespace kernelc::prover
