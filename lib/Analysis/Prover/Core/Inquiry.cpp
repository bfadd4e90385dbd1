#include "Core/Inquiry.h"

#include "Search/Excuses.h"
#include "Witness/Trials.h"

namespace kernelc::prover {

Term Inquiry::complete(Term formula) {
  formula = launch.nameSquaredPositions(formula);
  return excused.empty() ? facts.instantiate(formula) : supposeNoOverflow(*this, formula, {});
}

Term Inquiry::nameComputedData(Term formula) {
  constexpr unsigned leastDepth = 5;
  return terms.rewrite(formula, [&](Term term) -> Term {
    if (!term->has(HasData) || term->depth < leastDepth)
      return term;
    if (term->kind <= Kind::Symbol || term->kind == Kind::Wrapping || term->isCondition())
      return nullptr;
    bool hasInput = false, hasFacts = false;
    forEachSubterm(term, [&](Term inner) {
      hasInput |= inner->is(Symbol::Role::Data);
      hasFacts |= trace.sequences.contains(inner->symbol);
    });
    if (!hasInput || hasFacts || Interval::of(0, 1).contains(term->range))
      return nullptr;
    Term &name = names[term];
    return name ? name
                : name = terms.variable(
                      {Symbol::Role::Derived, "computed", term->range, Level::Thread});
  });
}

bool Inquiry::isImpossible(Term formula) {
  const Term whole = complete(formula), plainer = nameComputedData(whole);
  return (plainer != whole && solver.isImpossible(plainer)) || solver.isImpossible(whole);
}

/// Keeps only the range of each quotient that the host has computed. What is impossible then was so
/// before.
static Term nameDivisors(Terms &terms, Term formula) {
  return terms.rewrite(formula, [&](Term term) -> Term {
    if (term->kind < Kind::Div || term->kind > Kind::Rem || !term->isKnownAtLaunch())
      return nullptr;
    const Interval range = terms.getRange(term);
    return range.low <= range.high ? terms.variable({Symbol::Role::Param, "quotient", range})
                                   : nullptr;
  });
}

bool Inquiry::isImpossibleInAnyLaunch(Term formula) {
  Solver own(terms, policy.firstProcedure);
  own.addBackground(terms.all(launch.limits));
  return own.isImpossible(nameDivisors(terms, complete(formula)));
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
