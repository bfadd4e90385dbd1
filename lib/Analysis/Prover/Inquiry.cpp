#include "Inquiry.h"

#include "Trials.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

Term Inquiry::complete(Term formula, ArrayRef<Operation *> alsoRuledOut) {
  if (formula->has(HasWrapping) && (!ruledOut.empty() || !alsoRuledOut.empty()))
    formula = terms.idealize(formula, [&](Operation *site) {
      return ruledOut.contains(site) || llvm::is_contained(alsoRuledOut, site);
    });
  return trace.tickets.empty() ? formula : addTicketFacts(terms, launch, trace, formula);
}

Term Inquiry::limitToSmallLaunches(Term formula) {
  SmallVector<Term> limits{formula};
  forEachSubterm(formula, [&](Term term) {
    if (term->is(Role::Param) ||
        (term->kind == Kind::Symbol && term->symbol->role >= Role::Counter))
      limits.push_back(terms.within(term, Interval::of(-8, 8)));
  });
  for (const Term size : launch.gridSize)
    if (!size->isConstant())
      limits.push_back(terms.le(size, terms.number(16)));
  return terms.all(limits);
}

/// Tries each value of the launch's exponents in `formula`, which turns its masks into remainders.
static Inquiry::Finding splitByExponents(Terms &terms, Solver &solver, Term formula) {
  Term exponent = nullptr;
  forEachSubterm(formula, [&](Term term) {
    if (!exponent && term->kind == Kind::Power && term->operands[0]->isKnownAtLaunch() &&
        !term->operands[0]->isConstant())
      exponent = term->operands[0];
  });
  const Interval range = exponent ? terms.getRange(exponent) : Interval();
  if (!exponent || range.high - range.low >= 64)
    return {Answer::Unknown, formula};
  for (Number value = range.low; value <= range.high; ++value) {
    const Term constant = terms.number(value), isSo = terms.eq(exponent, constant);
    const Term rest = terms.substitute(formula, {{exponent, constant}});
    Inquiry::Finding finding{Answer::Impossible};
    if (!solver.isImpossible(terms.all({isSo, rest})))
      finding = splitByExponents(terms, solver, terms.all({isSo, rest}));
    if (finding.answer == Answer::Unknown)
      finding.answer = solver.decide(finding.formula);
    if (finding.answer != Answer::Impossible)
      return finding;
  }
  return {Answer::Impossible};
}

Inquiry::Finding Inquiry::settle(Term formula, function_ref<Term()> checks) {
  const Finding finding = settleAtOnce(formula, checks);
  if (finding.answer != Answer::Unknown || !launch.isCuda)
    return finding;
  if (const Term found = findByTrial(terms, solver, finding.formula))
    return {Answer::Possible, found};
  return splitByExponents(terms, solver, finding.formula);
}

Inquiry::Finding Inquiry::settleAtOnce(Term formula, function_ref<Term()> checks) {
  if (isImpossible(formula))
    return {Answer::Impossible};

  // What goes wrong only after an overflow is excused, and the overflow is checked for instead.
  llvm::SetVector<Operation *> found;
  bool hasHash = false;
  forEachSubterm(complete(formula), [&](Term term) {
    hasHash |= term->site && isHashing(term->site);
    if (term->site && !isHashing(term->site))
      found.insert(term->site);
  });
  SmallVector<Operation *> sites = found.takeVector();
  const SmallVector<Operation *> undefined =
      llvm::filter_to_vector(sites, llvm::IsaPred<simt::AtomicUpdateOp, LLVM::FreezeOp>);
  formula = terms.all({formula, checks()});
  if (launch.isCuda && hasHash)
    if (const Term guessed = findByTrial(terms, solver, complete(formula, undefined)))
      return {Answer::Possible, guessed};
  if (launch.isCuda && formula->has(HasProduct))
    if (const Term plain = findPlainLaunch(terms, solver, complete(formula, undefined)))
      return {Answer::Possible, plain};
  if (isImpossible(formula))
    return {Answer::Impossible};
  if (sites.empty())
    return {solver.decide(complete(formula)), complete(formula)};

  // But what wraps even in a small launch is meant to, or is the very bug.
  const Term small = limitToSmallLaunches(complete(formula, undefined));
  if (solver.decide(small) == Answer::Possible)
    return {Answer::Possible, small};
  if (solver.decide(complete(formula, sites)) != Answer::Impossible)
    return {solver.decide(complete(formula, undefined)) == Answer::Possible ? Answer::Possible
                                                                            : Answer::Unknown,
            complete(formula, undefined)};
  for (size_t next = sites.size(); next-- > 0;) {
    SmallVector<Operation *> fewer(sites);
    fewer.erase(fewer.begin() + next);
    if (solver.isImpossible(complete(formula, fewer)))
      sites = fewer;
  }
  ruledOut.insert_range(sites);
  return {Answer::Impossible};
}

std::string Inquiry::describeThread(Witness &witness, bool isSecond, bool withBlock) {
  auto describe = [&](ArrayRef<Term> ids) {
    while (ids.size() > 1 && ids.back()->isConstant())
      ids = ids.drop_back();
    const std::string text = llvm::join(
        llvm::map_to_vector(ids,
                            [&](Term id) {
                              return toString(witness.evaluate(isSecond ? launch.getTwin(id) : id));
                            }),
        ", ");
    return ids.size() > 1 ? "(" + text + ")" : text;
  };
  return "thread " + describe(launch.thread) +
         (withBlock ? " of block " + describe(launch.block) : "");
}

std::string Inquiry::describeLaunch(Witness &witness, Term formula) {
  SmallVector<Term> symbols;
  forEachSubterm({formula, terms.all(launch.limits)}, [&](Term term) {
    if (term->isInput() || (term->is(Role::Data) && term->symbol->op))
      symbols.push_back(term);
  });
  llvm::sort(symbols, [](Term a, Term b) { return a->id < b->id; });
  SmallVector<std::string> values;
  // A CUDA kernel's shape comes from elsewhere, so it is worth stating even where it is fixed.
  for (auto [name, sizes] :
       {std::pair("blockDim.", launch.blockSize), {"gridDim.", launch.gridSize}})
    for (auto [axis, size] : llvm::zip(StringRef("xyz"), sizes))
      if (launch.isCuda && size->isConstant() && (axis == 'x' || size->constant != 1))
        values.push_back(name + std::string(1, axis) + " = " + toString(size));
  for (const Term symbol : symbols) {
    std::string text = symbol->symbol->name;
    if (symbol->operands.size() > 1)
      text += "[" +
              llvm::join(llvm::map_to_vector(
                             llvm::drop_end(symbol->operands),
                             [&](Term index) { return toString(witness.evaluate(index)); }),
                         ", ") +
              "]";
    text += " = " + toString(witness.evaluate(symbol));
    if (!llvm::is_contained(values, text))
      values.push_back(text);
  }
  return llvm::join(values, ", ");
}

} // namespace kernelc::prover
