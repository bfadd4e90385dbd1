#include "Search/Extremes.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {
namespace {

/// Is there a value for each variable that satisfies all the constraints and makes `goal` positive?
/// Every step below keeps the answer, or splits the problem into cases.
struct Problem {
  SmallVector<Term> constraints;
  Term goal;
  SmallVector<Term, 2> report;
  /// The constraints that mention no variable any more.
  SmallVector<Term> when;
};

/// What the constraints say of one variable.
struct Bounds {
  /// Lower and upper. The launch knows those in `fixed`; a counter may have no upper one.
  std::array<Term, 2> fixed{};
  std::array<SmallVector<Term>, 2> varying;
  /// Whether a constraint on that side cannot be solved for the variable.
  std::array<bool, 2> isStuck{};
  /// A coefficient whose sign the launch decides.
  Term openSign = nullptr;
  /// The constraints that are not in `fixed`.
  SmallVector<Term> others;
};

class Eliminator {
public:
  Eliminator(Terms &terms, const Launch &launch) : terms(terms) {
    for (const unsigned axis : seq(3U)) {
      lastValues[launch.thread[axis]] = terms.add(launch.blockSize[axis], -1);
      lastValues[launch.block[axis]] = terms.add(launch.gridSize[axis], -1);
    }
  }

  bool solve(Problem problem);

  std::vector<Failure> failures;

private:
  bool solveWith(Problem problem, ArrayRef<Term> constraints);
  Problem substitute(Problem problem, const Substitution &substitution);
  Term getLastValue(Term variable);
  Term makeVariable(Term last, const Number &most);
  bool assign(const Problem &problem, Term variable, Term value);
  bool expand(const Problem &problem, Term atom);
  bool expandDivision(const Problem &problem, Term atom);
  Bounds getBounds(const Problem &problem, Term variable);
  std::optional<Problem> mergeDigits(const Problem &problem, ArrayRef<Term> variables);
  bool splitOnSign(const Problem &problem, Term coefficient);
  bool eliminate(const Problem &problem, ArrayRef<Term> variables);

  Terms &terms;
  /// Each variable starts at 0. Null for a counter.
  DenseMap<Term, Term> lastValues;
  int steps = 600;
};

} // namespace

static constexpr size_t maxFailures = 24;

static SmallVector<Term> getRoots(const Problem &problem) {
  SmallVector<Term> roots(problem.constraints);
  roots.push_back(problem.goal);
  append_range(roots, problem.report);
  return roots;
}

Problem Eliminator::substitute(Problem problem, const Substitution &substitution) {
  auto apply = [&](Term &term) {
    term = terms.rewrite(term, [&](Term inner) {
      return inner->isKnownAtLaunch() ? inner : substitution.lookup(inner);
    });
  };
  for_each(problem.constraints, apply);
  for_each(problem.report, apply);
  apply(problem.goal);
  return problem;
}

bool Eliminator::solveWith(Problem problem, ArrayRef<Term> constraints) {
  append_range(problem.constraints, constraints);
  return solve(std::move(problem));
}

Term Eliminator::getLastValue(Term variable) { return lastValues.lookup(variable); }

/// `most` bounds it in every launch. `last` is its bound in this one, if there is a simple one.
Term Eliminator::makeVariable(Term last, const Number &most) {
  const Term variable =
      terms.variable({Role::Counter, "position", {Number(0), std::max(most, Number(1))}});
  lastValues[variable] = last;
  return variable;
}

bool Eliminator::assign(const Problem &problem, Term variable, Term value) {
  const Term last = getLastValue(variable);
  return solveWith(
      substitute(problem, {{variable, value}}),
      {terms.le(terms.number(0), value), last ? terms.le(value, last) : terms.truth(true)});
}

/// Writes the dividend as `divisor * q + r`, for new variables `q` and `r`.
bool Eliminator::expandDivision(const Problem &problem, Term atom) {
  const Term a = atom->operands[0], b = atom->operands[1], zero = terms.number(0);
  if (!b->isKnownAtLaunch())
    return false;
  if (!terms.isPositive(b))
    return solveWith(substitute(problem, {{atom, zero}}), terms.le(b, zero)) &&
           solveWith(problem, terms.lt(zero, b));
  const Interval range = (atom->kind == Kind::Div ? atom : terms.div(a, b))->range;
  const Number least = std::min(range.low, Number(0));
  // Constraints that its range settles vanish, so the range must count as a bound.
  const Number most = range.high - least;
  const Term quotient = terms.add(makeVariable(terms.number(most), most), terms.number(least)),
             rest = makeVariable(terms.add(b, -1), b->range.high - 1);
  const Term whole = terms.add(terms.mul(quotient, b), rest);
  Problem next = problem;
  auto apply = [&](Term &term) {
    term = terms.rewrite(term, [&](Term inner) -> Term {
      if ((inner->kind == Kind::Div || inner->kind == Kind::Mod) &&
          inner->operands == atom->operands)
        return inner->kind == Kind::Div ? quotient : rest;
      return inner->isKnownAtLaunch() ? inner : nullptr;
    });
  };
  for_each(next.constraints, apply);
  for_each(next.report, apply);
  apply(next.goal);
  // Both must outlive the substitution, even if no constraint is left that mentions them.
  next.constraints.append({terms.le(a, whole), terms.le(whole, a)});
  for (const Polynomial::Part &part : Polynomial(a).parts) {
    const Term others = terms.sub(a, terms.scale(part.monomial, part.coefficient));
    if (part.monomial->isVariable() && !part.monomial->isKnownAtLaunch() &&
        abs(part.coefficient) == 1 && !occursIn(part.monomial, others))
      return assign(next, part.monomial, terms.scale(terms.sub(whole, others), part.coefficient));
  }
  return solve(std::move(next));
}

/// Gets rid of an atom that is more than a variable.
bool Eliminator::expand(const Problem &problem, Term atom) {
  const Term a = atom->operands.front(), b = atom->operands.back();
  auto replace = [&](Term value, ArrayRef<Term> constraints = {}) {
    return terms.all(constraints)->isFalse() ||
           solveWith(substitute(problem, {{atom, value}}), constraints);
  };
  switch (atom->kind) {
  case Kind::Choice:
    return replace(atom->operands[1], a) && replace(b, terms.negate(a));
  case Kind::Wrapping:
    return replace(b);
  case Kind::BitXor:
    return replace(terms.sub(terms.add(a, b), terms.scale(terms.bitAnd(a, b), Number(2))));
  case Kind::Div:
  case Kind::Mod:
    return expandDivision(problem, atom);
  case Kind::Quot:
  case Kind::Rem:
    for (const int64_t signA : {1, -1}) {
      for (const int64_t signB : {1, -1}) {
        const Term x = terms.scale(a, Number(signA)), y = terms.scale(b, Number(signB));
        const Term value = atom->kind == Kind::Quot
                               ? terms.scale(terms.div(x, y), Number(signA * signB))
                               : terms.scale(terms.mod(x, y), Number(signA));
        if (!replace(value,
                     {terms.le(terms.number(signA < 0), x), terms.le(terms.number(signB < 0), y)}))
          return false;
      }
    }
    return true;
  default:
    return false;
  }
}

Bounds Eliminator::getBounds(const Problem &problem, Term variable) {
  Bounds bounds;
  bounds.fixed = {terms.number(0), getLastValue(variable)};
  for (const Term constraint : problem.constraints) {
    if (constraint->kind != Kind::AtMostZero) {
      bounds.others.push_back(constraint);
      continue;
    }
    // `slope * variable + rest <= 0`
    const auto [slope, rest] = terms.factorOut(constraint->operands[0], variable);
    const bool isUpper = terms.isPositive(slope);
    const Term size = isUpper ? slope : terms.neg(slope);
    if (terms.isPositive(size) && size->isKnownAtLaunch() && rest->isKnownAtLaunch()) {
      const Term bound = terms.div(terms.neg(rest), size);
      Term &fixed = bounds.fixed[isUpper];
      fixed = !isUpper ? terms.max(fixed, terms.neg(bound))
              : fixed  ? terms.min(fixed, bound)
                       : bound;
      continue;
    }
    bounds.others.push_back(constraint);
    if (slope == terms.number(0))
      continue;
    if (size == terms.number(1))
      bounds.varying[isUpper].push_back(isUpper ? terms.neg(rest) : rest);
    else if (occursIn(variable, slope))
      bounds.isStuck = {true, true};
    else if (terms.isNatural(slope) || terms.isNatural(terms.neg(slope)))
      bounds.isStuck[terms.isNatural(slope)] = true;
    else
      bounds.isStuck = {true, true};
    if (slope->isKnownAtLaunch() && !terms.isPositive(size))
      bounds.openSign = slope;
  }
  return bounds;
}

/// Whether `low` and `high` occur in `root` only as `low + base * high`.
static bool occurOnlyAsDigits(Terms &terms, Term root, Term low, Term high, Term base) {
  auto isJoined = [&](Term polynomial) {
    if (polynomial->isCondition() || polynomial->isKnownAtLaunch())
      return true;
    const Term slope = terms.factorOut(polynomial, low).first;
    return !occursIn(low, slope) && !occursIn(high, slope) &&
           terms.factorOut(polynomial, high).first == terms.mul(slope, base);
  };
  bool holds = isJoined(root);
  forEachSubterm(root, [&](Term term) {
    holds = holds && (term->kind <= Kind::Product || all_of(term->operands, isJoined));
  });
  return holds;
}

/// `256 * block + thread` takes each value up to its largest, so it can be one variable.
std::optional<Problem> Eliminator::mergeDigits(const Problem &problem, ArrayRef<Term> variables) {
  const Term zero = terms.number(0);
  for (const Term low : variables) {
    const Bounds inner = getBounds(problem, low);
    if (inner.fixed[0] != zero || !inner.fixed[1])
      continue;
    const Term base = terms.add(inner.fixed[1], 1);
    Problem merged = problem;
    merged.constraints = inner.others;
    for (const Term high : variables) {
      auto isJoined = [&](Term root) { return occurOnlyAsDigits(terms, root, low, high, base); };
      if (high == low || !isJoined(merged.goal) || !all_of(merged.report, isJoined))
        continue;
      const Bounds outer = getBounds(merged, high);
      if (!all_of(outer.others, isJoined))
        continue;
      merged.constraints = outer.others;
      const Term last =
          outer.fixed[1] ? terms.add(terms.mul(outer.fixed[1], base), inner.fixed[1]) : nullptr;
      const Term position = makeVariable(
          last, last ? last->range.high : (high->range.high + 1) * base->range.high - 1);
      merged = substitute(merged, {{low, position}, {high, zero}});
      merged.constraints.append(
          {terms.le(zero, inner.fixed[1]), terms.le(terms.mul(outer.fixed[0], base), position),
           outer.fixed[1] ? terms.le(outer.fixed[0], outer.fixed[1]) : terms.truth(true)});
      return merged;
    }
  }
  return std::nullopt;
}

bool Eliminator::splitOnSign(const Problem &problem, Term coefficient) {
  const Term zero = terms.number(0);
  Problem without = problem;
  auto drop = [&](Term polynomial) {
    for (const Polynomial::Part &part : Polynomial(polynomial).parts)
      for (const Term factor : getFactors(part.monomial))
        if (const auto [slope, rest] = terms.factorOut(polynomial, factor);
            slope == coefficient && !factor->isKnownAtLaunch())
          polynomial = rest;
    return polynomial;
  };
  for (Term &constraint : without.constraints)
    constraint = terms.atMostZero(drop(constraint->operands[0]));
  return solveWith(problem, terms.lt(zero, coefficient)) &&
         solveWith(problem, terms.lt(coefficient, zero)) &&
         solveWith(without, terms.isZero(coefficient));
}

/// Some solution has a variable at one of its bounds, on the side that favours the goal.
bool Eliminator::eliminate(const Problem &problem, ArrayRef<Term> variables) {
  Term best = nullptr, openSign = nullptr;
  SmallVector<Term> bestValues;
  Bounds bestBounds;
  for (const Term variable : variables) {
    const Bounds bounds = getBounds(problem, variable);
    const Term slope = terms.factorOut(problem.goal, variable).first;
    auto consider = [&](ArrayRef<Term> values) {
      if (best && values.size() >= bestValues.size())
        return;
      best = variable;
      bestValues.assign(values);
      bestBounds = bounds;
    };
    openSign = openSign ? openSign : bounds.openSign;
    if (occursIn(variable, slope))
      continue;
    const std::array<bool, 2> isFavoured{terms.isNatural(terms.neg(slope)), terms.isNatural(slope)};
    std::array<SmallVector<Term>, 2> values = bounds.varying;
    for (const unsigned side : {0, 1}) {
      if (bounds.fixed[side] || values[side].empty())
        values[side].push_back(bounds.fixed[side] ? bounds.fixed[side]
                                                  : terms.number(variable->range.high));
      if (isFavoured[side] && !bounds.isStuck[side])
        consider(values[side]);
    }
    if (bounds.isStuck[0] || bounds.isStuck[1])
      continue;
    if (slope->isKnownAtLaunch() && bounds.varying[0].empty() && bounds.varying[1].empty())
      consider(terms.choice(terms.le(terms.number(0), slope), values[1][0], values[0][0]));
    append_range(values[0], values[1]);
    consider(values[0]);
  }
  if (!best) {
    constexpr int64_t maxEnumerated = 4;
    for (const Term variable : variables)
      if (const Term last = getBounds(problem, variable).fixed[1];
          last && last->range.high < maxEnumerated)
        return all_of(seq(maxEnumerated), [&](int64_t value) {
          return assign(problem, variable, terms.number(value));
        });
    return openSign && splitOnSign(problem, openSign);
  }
  Problem rest = problem;
  rest.constraints = bestBounds.others;
  const auto [low, high] = bestBounds.fixed;
  return all_of(bestValues, [&](Term value) {
    // A value that is one of the fixed bounds, or picks between them, needs only that they leave
    // room.
    const bool isFixed = value->isKnownAtLaunch() && high;
    return solveWith(substitute(rest, {{best, value}}),
                     {terms.le(low, isFixed ? high : value),
                      high && !isFixed ? terms.le(value, high) : terms.truth(true)});
  });
}

/// Drops from a constraint the variables that are too small to matter: with `r < 8`, the constraint
/// `8 * q + r < 256` is `q < 32`.
static Term tighten(Terms &terms, Term constraint) {
  const Term polynomial = constraint->operands[0];
  for (const Polynomial::Part &candidate : Polynomial(polynomial).parts) {
    const Number base = abs(candidate.coefficient);
    Polynomial small(polynomial);
    erase_if(small.parts,
             [&](const Polynomial::Part &part) { return part.coefficient % base == 0; });
    if (small.parts.empty())
      continue;
    const Term rest = terms.sum(std::move(small));
    if (ceilDiv(rest->range.low, base) == ceilDiv(rest->range.high, base))
      return terms.atMostZero(
          terms.add(terms.sub(polynomial, rest), terms.number(rest->range.high)));
  }
  return constraint;
}

bool Eliminator::solve(Problem problem) {
  const Terms::Scope scope(terms);
  const Term all = terms.all(problem.constraints);
  problem.constraints.clear();
  for (const Term conjunct : getConjuncts(all)) {
    const Term constraint = conjunct->kind == Kind::AtMostZero && !conjunct->isKnownAtLaunch()
                                ? tighten(terms, conjunct)
                                : conjunct;
    const std::optional<bool> decided = terms.decide(constraint);
    if (decided == false)
      return true;
    if (decided)
      continue;
    (constraint->isKnownAtLaunch() ? problem.when : problem.constraints).push_back(constraint);
    if (constraint->isKnownAtLaunch())
      terms.assume(constraint);
  }
  const Term fails = terms.lt(terms.number(0), problem.goal);
  if (fails->isFalse())
    return true;
  if (--steps < 0 || terms.budget.isSpent())
    return false;

  SmallVector<Term> variables;
  Term atom = nullptr;
  forEachSubterm(getRoots(problem), [&](Term term) {
    if (term->isKnownAtLaunch() || term->kind <= Kind::Product || term->isCondition())
      return;
    if (term->isVariable())
      variables.push_back(term);
    else if (!atom)
      atom = term;
  });
  if (std::optional<Problem> merged = mergeDigits(problem, variables))
    return solve(std::move(*merged));

  for (const auto [number, constraint] : enumerate(problem.constraints)) {
    if (constraint->kind == Kind::AtMostZero)
      continue;
    Problem rest = problem;
    rest.constraints.erase(rest.constraints.begin() + number);
    const Term first = constraint->operands[0], zero = terms.number(0);
    if (constraint->kind == Kind::IsZero)
      return solveWith(rest, {terms.le(first, zero), terms.le(zero, first)});
    if (constraint->kind == Kind::NonZero)
      return solveWith(rest, terms.lt(first, zero)) && solveWith(rest, terms.lt(zero, first));
    return all_of(constraint->operands,
                  [&](Term alternative) { return solveWith(rest, alternative); });
  }

  if (atom)
    return expand(problem, atom);
  if (!variables.empty())
    return eliminate(problem, variables);
  problem.when.push_back(fails);
  const Term when = terms.all(problem.when);
  if (none_of(failures, [&](const Failure &known) { return known.when == when; }))
    failures.push_back({when, problem.report});
  return failures.size() <= maxFailures;
}

std::optional<std::vector<Failure>> findFailures(Terms &terms, const Launch &launch,
                                                 ArrayRef<Term> guards, Term condition,
                                                 ArrayRef<Term> report) {
  Problem problem{SmallVector<Term>(guards), terms.number(1), SmallVector<Term, 2>(report), {}};
  if (condition->kind == Kind::AtMostZero)
    problem.goal = condition->operands[0];
  else
    problem.constraints.push_back(terms.negate(condition));
  if (any_of(getRoots(problem), [](Term root) { return root->has(HasUnknown); }))
    return std::nullopt;
  Eliminator eliminator(terms, launch);
  if (!eliminator.solve(std::move(problem)))
    return std::nullopt;
  return std::move(eliminator.failures);
}

} // namespace kernelc::prover
