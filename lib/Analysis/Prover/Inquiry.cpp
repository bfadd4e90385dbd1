#include "Inquiry.h"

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

/// `wanted` or some other round number, which `contract` is then narrowed to. Null if none fits.
static Term findAllowedValue(Terms &terms, Term &contract, Term input, int64_t wanted) {
  const Interval range = terms.getRange(input);
  for (const int64_t round : {wanted, int64_t{32}, int64_t{256}, int64_t{1024}, int64_t{1}}) {
    const Term value = terms.number(std::max(std::min(Number(round), range.high), range.low));
    if (const Term rest = terms.substitute(contract, {{input, value}}); !rest->isFalse()) {
      contract = rest;
      return value;
    }
  }
  return nullptr;
}

/// A CUDA kernel often has no contract, and then races for most sizes. With those fixed, the
/// products are gone, and a witness is quick to find.
static Term findPlainLaunch(Terms &terms, Solver &solver, Term formula) {
  SmallVector<Term> inputs;
  forEachSubterm({formula, solver.getBackground()}, [&](Term term) {
    if (term->is(Role::Param) || term->is(Role::BlockSize))
      inputs.push_back(term);
  });
  // The witness must owe nothing to a size that makes an index wrap.
  SmallVector<Term> small{formula};
  forEachSubterm(formula, [&](Term term) {
    if (term->is(Role::GridSize) || term->is(Role::BlockId) || term->is(Role::Counter))
      small.push_back(terms.le(term, terms.number(64)));
    else if (term->kind == Kind::Symbol && term->has(HasData))
      small.push_back(terms.within(term, Interval::of(-64, 64)));
  });
  formula = terms.all(small);
  for (const auto &[first, period] : {std::pair(2, 1), {2, 3}, {32, 1}, {1, 2}, {64, 2}}) {
    Substitution values;
    SmallVector<Term> parts;
    Term contract = solver.getBackground();
    for (const auto [number, input] : llvm::enumerate(inputs)) {
      const int64_t wanted = input->is(Role::BlockSize)
                                 ? (input->symbol->position == 0 ? std::max(first, 32) : 2)
                                 : int64_t{first} << (number % period);
      // An input that the contract allows none of these stays free.
      if (const Term value = findAllowedValue(terms, contract, input, wanted))
        parts.push_back(terms.eq(input, values[input] = value));
    }
    parts.push_back(terms.substitute(formula, values));
    if (const Term plain = terms.all(parts); solver.isPlainlyPossible(plain))
      return plain;
  }
  return nullptr;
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
  return splitByExponents(terms, solver, finding.formula);
}

Inquiry::Finding Inquiry::settleAtOnce(Term formula, function_ref<Term()> checks) {
  if (isImpossible(formula))
    return {Answer::Impossible};

  // What goes wrong only after an overflow is excused, and the overflow is checked for instead.
  llvm::SetVector<Operation *> found;
  forEachSubterm(complete(formula), [&](Term term) {
    if (term->site && !isHashing(term->site))
      found.insert(term->site);
  });
  SmallVector<Operation *> sites = found.takeVector();
  const SmallVector<Operation *> undefined =
      llvm::filter_to_vector(sites, llvm::IsaPred<simt::AtomicUpdateOp, LLVM::FreezeOp>);
  formula = terms.all({formula, checks()});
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
