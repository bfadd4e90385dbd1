#include "Witness/Trials.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <random>

using namespace llvm;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

/// Loop counters, blocks and data stay this small, so that a witness owes nothing to an overflow.
static constexpr int64_t maxSmall = 64;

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

/// Gives `attempt` the formula for some round sizes, and the contract for them, until it succeeds.
static Term tryLaunches(Terms &terms, Solver &solver, Term formula,
                        function_ref<Term(Term pinned, Term contract)> attempt) {
  SmallVector<Term> inputs;
  forEachSubterm({formula, solver.getBackground()}, [&](Term term) {
    if (term->is(Role::Param) || term->is(Role::BlockSize))
      inputs.push_back(term);
  });
  Term last = nullptr;
  for (const auto &[first, period] : {std::pair(2, 1), {2, 3}, {32, 1}, {1, 2}, {64, 2}}) {
    Substitution values;
    SmallVector<Term> parts;
    Term contract = solver.getBackground();
    for (const auto [number, input] : enumerate(inputs)) {
      const int64_t wanted = input->is(Role::BlockSize)
                                 ? (input->symbol->position == 0 ? std::max(first, 32) : 2)
                                 : int64_t{first} << (number % period);
      // An input that the contract allows none of these stays free.
      if (const Term value = findAllowedValue(terms, contract, input, wanted))
        parts.push_back(terms.eq(input, values[input] = value));
    }
    parts.push_back(terms.substitute(formula, values));
    const Term pinned = terms.all(parts);
    if (const Term found =
            std::exchange(last, pinned) == pinned ? nullptr : attempt(pinned, contract))
      return found;
  }
  return nullptr;
}

Term findPlainLaunch(Terms &terms, Solver &solver, Term formula) {
  SmallVector<Term> small{formula};
  forEachSubterm(formula, [&](Term term) {
    if (term->is(Role::GridSize) || term->is(Role::BlockId) || term->is(Role::Counter))
      small.push_back(terms.le(term, terms.number(maxSmall)));
    else if (term->kind == Kind::Symbol && term->has(HasData) && !term->is(Role::Scrambled))
      small.push_back(terms.within(term, Interval::of(-maxSmall, maxSmall)));
  });
  return tryLaunches(terms, solver, terms.all(small), [&](Term pinned, Term) {
    return solver.isPlainlyPossible(pinned) ? pinned : nullptr;
  });
}

/// Values for all the symbols of `formula` under which it holds, as equations. Null if none turn
/// up.
static Term guess(Terms &terms, Term formula) {
  SmallVector<Term> symbols;
  size_t size = 0;
  forEachSubterm(formula, [&](Term term) {
    ++size;
    if (term->kind == Kind::Symbol)
      symbols.push_back(term);
  });
  DenseMap<Term, Interval> windows;
  {
    const Terms::Scope scope(terms);
    terms.assume(formula);
    for (const Term symbol : symbols) {
      const Interval range = terms.getRange(symbol);
      const Number low = std::max(range.low, std::min(range.high, Number(0)));
      windows[symbol] = {
          low, std::min(range.high, low + (symbol->is(Role::ThreadId) ? 1023 : maxSmall))};
      if (range.low > range.high)
        return nullptr;
    }
  }
  // The same guesses on every machine, and about a tenth of a second of them.
  std::minstd_rand random;
  constexpr size_t maxWork = 400'000;
  for (size_t work = 0; work < maxWork && !terms.budget.isSpent(); work += size) {
    Valuation trial;
    auto pick = [&](Term symbol) {
      const Interval &window = windows[symbol];
      // Low values are the likeliest to meet bounds that the windows do not show.
      const Number width = std::min(window.high - window.low + 1, powerOfTwo(1 + random() % 12));
      return window.low + mod(Number(static_cast<int64_t>(random())), width);
    };
    if (!all_of(getConjuncts(formula),
                [&](Term conjunct) { return trial.evaluate(conjunct, pick) != 0; }))
      continue;
    SmallVector<Term> equations;
    for (const Term symbol : symbols) {
      const auto operands = map_to_vector(
          symbol->operands, [&](Term each) { return terms.number(trial.evaluate(each)); });
      equations.push_back(
          terms.eq(terms.apply(symbol->symbol, operands), terms.number(trial.evaluate(symbol))));
    }
    return terms.all(equations);
  }
  return nullptr;
}

Term findByTrial(Terms &terms, Solver &solver, Term formula) {
  // The equations would no longer show that the formula rests on a value that is not followed.
  if (formula->has(HasOpaque))
    return nullptr;
  return tryLaunches(terms, solver, formula, [&](Term pinned, Term contract) {
    const Term found = guess(terms, terms.all({pinned, contract}));
    return found && solver.isPlainlyPossible(found) ? found : nullptr;
  });
}

} // namespace kernelc::prover
