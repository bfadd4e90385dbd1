#include "Inquiry.h"

#include "mlir/IR/Matchers.h"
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
    limits.push_back(terms.le(size, terms.number(16)));
  return terms.all(limits);
}

/// A product with a large odd constant is there to wrap.
static bool isHashing(Operation *site) {
  APInt factor;
  return isa<arith::MulIOp>(site) && matchPattern(site->getOperand(1), m_ConstantInt(&factor)) &&
         factor[0] && factor.getActiveBits() > factor.getBitWidth() * 3 / 4 &&
         factor.getSignificantBits() > 16;
}

Inquiry::Finding Inquiry::settle(Term formula, function_ref<Term()> checks) {
  if (isImpossible(formula))
    return {Answer::Impossible};

  // What goes wrong only after an overflow is excused, and the overflow is checked for instead.
  llvm::SetVector<Operation *> found;
  forEachSubterm(complete(formula), [&](Term term) {
    if (term->site && !isHashing(term->site))
      found.insert(term->site);
  });
  SmallVector<Operation *> sites = found.takeVector();
  formula = terms.all({formula, checks()});
  if (isImpossible(formula))
    return {Answer::Impossible};
  if (sites.empty())
    return {solver.decide(complete(formula)), complete(formula)};

  // But what wraps even in a small launch is meant to, or is the very bug.
  const SmallVector<Operation *> undefined =
      llvm::filter_to_vector(sites, llvm::IsaPred<simt::AtomicUpdateOp, LLVM::FreezeOp>);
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
