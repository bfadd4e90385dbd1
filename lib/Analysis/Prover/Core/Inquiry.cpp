#include "Core/Inquiry.h"

#include "Search/Excuses.h"
#include "Witness/Trials.h"

namespace kernelc::prover {

Term Inquiry::complete(Term formula) {
  return excused.empty() ? facts.instantiate(formula) : supposeNoOverflow(*this, formula, {});
}

Finding Inquiry::settle(Term formula, llvm::function_ref<Term()> checks) {
  if (isImpossible(formula))
    return {Answer::Impossible};
  const Term checked = terms.all({formula, checks()});
  const std::optional<Objection> objection = objectOrExcuse(*this, formula, checked);
  if (objection && objection->isShown)
    return {Answer::Possible, objection->formula};

  const Term whole = complete(checked);
  if (!objection) {
    if (solver.isImpossible(whole))
      return {Answer::Impossible};
    if (const Answer answer = solver.decide(whole); answer != Answer::Unknown)
      return {answer, whole};
  }
  const Term doubt = objection ? objection->formula : whole;
  if (const Term found = findByTrial(terms, solver, doubt))
    return {Answer::Possible, found};
  const Finding byCases = solver.decideByExponents(whole);
  return byCases.answer == Answer::Impossible || doubt == whole ? byCases
                                                                : Finding{Answer::Unknown, doubt};
}

void Inquiry::assume(Assumption assumption) {
  if (!llvm::is_contained(assumptions, assumption))
    assumptions.push_back(assumption);
}

} // namespace kernelc::prover
