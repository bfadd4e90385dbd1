#include "Search/ClosedForms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace kernelc::prover {
namespace {

class RecurrenceSolver {
public:
  RecurrenceSolver(Terms &terms, ArrayRef<Recurrence> recurrences, Term counter)
      : terms(terms), recurrences(recurrences), counter(counter), forms(recurrences.size()) {}

  SmallVector<Term> run();

private:
  SmallVector<size_t> getDependencies(Term term) const;
  Term unwrap(Term term, const Interval &range, SmallVector<mlir::Operation *> &sites);
  Term solveAdditive(const Recurrence &recurrence);
  Term solveEnding(const Recurrence &recurrence);
  Term solvePeriodic(size_t number);
  Term solveDelayed(const Recurrence &recurrence);

  Terms &terms;
  ArrayRef<Recurrence> recurrences;
  Term counter;
  SmallVector<Term> forms;
};

} // namespace

SmallVector<size_t> RecurrenceSolver::getDependencies(Term term) const {
  SmallVector<size_t> found;
  forEachSubterm(term, [&](Term inner) {
    for (const auto [number, recurrence] : enumerate(recurrences))
      if (inner == recurrence.current)
        found.push_back(number);
  });
  return found;
}

/// A term that is congruent to `term` modulo the size of `range`, without the wraps on the way.
Term RecurrenceSolver::unwrap(Term term, const Interval &range,
                              SmallVector<mlir::Operation *> &sites) {
  const Polynomial whole(term);
  Polynomial result;
  result.constant = whole.constant;
  for (const auto &[monomial, coefficient] : whole.parts) {
    mlir::Operation *site = monomial->site;
    const bool isModular =
        site && isa<mlir::arith::AddIOp, mlir::arith::SubIOp, mlir::arith::TruncIOp>(site) &&
        powerOfTwo(site->getResult(0).getType().getIntOrFloatBitWidth()) > range.high - range.low &&
        !getDependencies(monomial).empty();
    if (isModular)
      sites.push_back(site);
    result.add(isModular ? unwrap(monomial->operands[0], range, sites) : monomial, coefficient);
  }
  return terms.sum(std::move(result));
}

/// `i += step`, perhaps under a condition that the loop does not change.
Term RecurrenceSolver::solveAdditive(const Recurrence &recurrence) {
  if (!recurrence.range)
    return nullptr;
  if (const Term next = recurrence.next; next->kind == Kind::Choice &&
                                         !occursIn(counter, next->operands[0]) &&
                                         getDependencies(next->operands[0]).empty()) {
    auto solveBranch = [&](Term branch) {
      return solveAdditive({recurrence.current, recurrence.first, branch, recurrence.range});
    };
    const Term taken = solveBranch(next->operands[1]),
               skipped = taken ? solveBranch(next->operands[2]) : nullptr;
    return skipped ? terms.choice(next->operands[0], taken, skipped) : nullptr;
  }
  SmallVector<mlir::Operation *> sites;
  const Term step =
      terms.sub(unwrap(recurrence.next, *recurrence.range, sites), recurrence.current);
  constexpr size_t maxStepDegree = 5;
  if (occursIn(counter, step) || !getDependencies(step).empty() || getDegree(step) > maxStepDegree)
    return nullptr;
  Term form = terms.add(recurrence.first, terms.mul(counter, step));
  const Term actual = terms.reduce(form, *recurrence.range);
  for (mlir::Operation *site : sites)
    form = terms.wrapping(site, form, actual);
  return form;
}

/// `if (i + 1 < n) ++started`
Term RecurrenceSolver::solveEnding(const Recurrence &recurrence) {
  if (recurrence.next->kind != Kind::Choice || !recurrence.range)
    return nullptr;
  Substitution known;
  for (const size_t number : getDependencies(recurrence.next->operands[0]))
    if (!(known[recurrences[number].current] = forms[number]))
      return nullptr;
  const Term condition = terms.substitute(recurrence.next->operands[0], known);
  for (const unsigned early : {1, 2}) {
    const Term trips =
        findTripCount(terms, early == 1 ? condition : terms.negate(condition), counter);
    const Term form = trips && recurrence.next->operands[3 - early] == recurrence.current
                          ? solveAdditive({recurrence.current, recurrence.first,
                                           recurrence.next->operands[early], recurrence.range})
                          : nullptr;
    if (form)
      return terms.substitute(form, {{counter, terms.min(counter, trips)}});
  }
  return nullptr;
}

/// `side ^= 1`, `stage = (stage + 1) % 3`, `swap(from, to)`
Term RecurrenceSolver::solvePeriodic(size_t number) {
  SetVector<size_t> group;
  group.insert(number);
  Substitution start;
  for (size_t next = 0; next < group.size(); ++next) {
    const Recurrence &member = recurrences[group[next]];
    if (!member.first || !member.next || occursIn(counter, member.next))
      return nullptr;
    group.insert_range(getDependencies(member.next));
    start[member.current] = member.first;
  }
  constexpr unsigned maxPeriod = 8;
  SmallVector<Term> cycle;
  Substitution present = start;
  do {
    if (cycle.size() == maxPeriod)
      return nullptr;
    cycle.push_back(present[recurrences[number].current]);
    Substitution following;
    for (const size_t member : group)
      following[recurrences[member].current] = terms.substitute(recurrences[member].next, present);
    present = following;
  } while (present != start);

  const Term place = terms.mod(counter, terms.number(static_cast<int64_t>(cycle.size())));
  if (cycle.size() == 2 && terms.sub(cycle[1], cycle[0])->isConstant())
    return terms.add(cycle[0], terms.mul(terms.sub(cycle[1], cycle[0]), place));
  Term form = cycle[0];
  for (const auto [at, value] : drop_begin(enumerate(cycle)))
    form = terms.choice(terms.le(terms.number(static_cast<int64_t>(at)), place), value, form);
  return form;
}

/// `previous = i`
Term RecurrenceSolver::solveDelayed(const Recurrence &recurrence) {
  // An unknown that was made during the probe may claim more uniformity than it has.
  bool isMadeInside = false;
  forEachSubterm(recurrence.next, [&](Term inner) {
    isMadeInside |= inner->kind == Kind::Symbol && is_contained(inner->operands, counter);
  });
  Substitution known;
  for (const size_t number : getDependencies(recurrence.next))
    if (!(known[recurrences[number].current] = forms[number]))
      return nullptr;
  if (isMadeInside)
    return nullptr;
  const Term form = terms.substitute(terms.substitute(recurrence.next, known),
                                     {{counter, terms.add(counter, -1)}});
  const Term first = recurrence.first ? recurrence.first : terms.number(0);
  if (terms.substitute(form, {{counter, terms.number(0)}}) == first)
    return form;
  return terms.choice(terms.isZero(counter), first, form);
}

SmallVector<Term> RecurrenceSolver::run() {
  for (auto [number, recurrence] : enumerate(recurrences)) {
    if (!recurrence.first || !recurrence.next)
      continue;
    forms[number] = solveAdditive(recurrence);
    if (!forms[number])
      forms[number] = solvePeriodic(number);
  }
  for (auto [form, recurrence] : zip(forms, recurrences))
    if (!form && recurrence.first && recurrence.next)
      form = solveEnding(recurrence);
  for (auto [form, recurrence] : zip(forms, recurrences))
    if (!form && recurrence.next)
      form = solveDelayed(recurrence);
  return forms;
}

SmallVector<Term> solveRecurrences(Terms &terms, ArrayRef<Recurrence> recurrences, Term counter) {
  return RecurrenceSolver(terms, recurrences, counter).run();
}

static bool halves(Term next, Term current) {
  return (next->kind == Kind::Div || next->kind == Kind::Quot) && next->operands[0] == current &&
         next->operands[1]->isConstant();
}

static bool doubles(Term next, Term current) {
  return next->kind == Kind::Sum && next->operands.size() == 1 && next->operands[0] == current &&
         next->coefficients[0] > 1;
}

bool isGeometric(const Recurrence &recurrence) {
  if (!recurrence.next)
    return false;
  bool found = false;
  forEachSubterm(recurrence.next, [&](Term inner) {
    const bool divides =
        (inner->kind == Kind::Div || inner->kind == Kind::Quot) && inner->operands[1]->isConstant();
    const bool multiplies =
        inner->kind == Kind::Sum && inner->operands.size() == 1 && inner->coefficients[0] > 1;
    found |= (divides || multiplies) && occursIn(recurrence.current, inner);
  });
  return found;
}

static Interval getChange(Terms &terms, Term next, Term current, unsigned depth) {
  // A guard may keep it from wrapping.
  if (next->kind == Kind::Wrapping)
    return getChange(terms, next->operands[0], current, depth);
  if (next->kind == Kind::Choice && depth > 0)
    return getChange(terms, next->operands[1], current, depth - 1)
        .join(getChange(terms, next->operands[2], current, depth - 1));
  return terms.sub(next, current)->range;
}

Term boundRecurrence(Terms &terms, const Recurrence &recurrence, Term value, Term counter) {
  const auto &[current, first, next, range] = recurrence;
  if (!first)
    return terms.truth(true);
  const Term zero = terms.number(0);
  SmallVector<Term> facts{terms.implies(terms.isZero(counter), terms.eq(value, first))};
  if (!next || !range)
    return facts[0];
  if (halves(next, current))
    facts.push_back(terms.implies(terms.le(zero, first),
                                  terms.all({terms.le(zero, value), terms.le(value, first)})));
  if (doubles(next, current) && next->constant >= 0)
    facts.push_back(terms.implies(terms.le(zero, first), terms.le(first, value)));
  constexpr unsigned maxBranches = 8;
  constexpr int64_t maxStep = 1 << 20;
  const Interval change = getChange(terms, next, current, maxBranches);
  if (abs(change.low) <= maxStep)
    facts.push_back(terms.le(terms.add(first, terms.scale(counter, change.low)), value));
  if (abs(change.high) <= maxStep)
    facts.push_back(terms.le(value, terms.add(first, terms.scale(counter, change.high))));
  return terms.all(facts);
}

/// The coefficient of `counter` in a comparison that is linear in it, or null.
static Term getSlope(Terms &terms, Term comparison, Term counter) {
  if (comparison->kind >= Kind::All)
    return nullptr;
  const auto [slope, rest] = terms.factorOut(comparison->operands[0], counter);
  return occursIn(counter, slope) || occursIn(counter, rest) ? nullptr : slope;
}

bool isConvex(Terms &terms, Term condition, Term counter) {
  return all_of(getConjuncts(condition), [&](Term conjunct) {
    return !occursIn(counter, conjunct) ||
           (conjunct->kind != Kind::NonZero && getSlope(terms, conjunct, counter));
  });
}

/// Whether `stop` holds for no value of `counter` up to `last`. Null unless those for which it
/// holds form an interval with known ends.
static Term neverHolds(Terms &terms, Term stop, Term counter, Term last) {
  Term low = terms.number(0), high = nullptr;
  SmallVector<Term> escapes;
  for (const Term conjunct : getConjuncts(stop)) {
    if (!occursIn(counter, conjunct)) {
      escapes.push_back(terms.negate(conjunct));
      continue;
    }
    const Term slope = getSlope(terms, conjunct, counter);
    if (!slope || !slope->isConstant() || conjunct->kind == Kind::NonZero)
      return nullptr;
    const Term rest = terms.factorOut(conjunct->operands[0], counter).second,
               size = terms.number(abs(slope->constant));
    const Term gap = slope->constant > 0 ? terms.neg(rest) : rest;
    if (conjunct->kind == Kind::IsZero || slope->constant > 0)
      high = high ? terms.min(high, terms.div(gap, size)) : terms.div(gap, size);
    if (conjunct->kind == Kind::IsZero || slope->constant < 0)
      low = terms.max(low, terms.neg(terms.div(terms.neg(gap), size)));
  }
  escapes.append({terms.lt(last, low), high ? terms.lt(high, low) : terms.truth(false)});
  return terms.any(escapes);
}

Term holdsThroughout(Terms &terms, Term test, Term counter, Term last, bool &isExact) {
  const Term zero = terms.number(0);
  auto varies = [&](Term term) { return occursIn(counter, term); };
  SmallVector<Term> parts;
  for (const Term conjunct : getConjuncts(test)) {
    auto at = [&](Term value) {
      return value == counter ? conjunct : terms.substitute(conjunct, {{counter, value}});
    };
    const Term slope = getSlope(terms, conjunct, counter);
    if (!varies(conjunct)) {
      parts.push_back(conjunct);
    } else if (slope && conjunct->kind == Kind::AtMostZero && terms.isNatural(slope)) {
      parts.push_back(at(last));
    } else if (slope && conjunct->kind != Kind::NonZero) {
      parts.append({at(zero), at(last)});
    } else if (conjunct->kind == Kind::Any && count_if(conjunct->operands, varies) == 1) {
      parts.push_back(terms.any(map_to_vector(conjunct->operands, [&](Term each) {
        return holdsThroughout(terms, each, counter, last, isExact);
      })));
    } else if (const Term never = neverHolds(terms, terms.negate(conjunct), counter, last)) {
      parts.push_back(never);
    } else {
      parts.append({at(zero), at(last)});
      isExact = false;
    }
  }
  return terms.all(parts);
}

Term findTripCount(Terms &terms, Term test, Term counter) {
  const Term slope = test->kind == Kind::AtMostZero ? getSlope(terms, test, counter) : nullptr;
  if (!slope || !slope->isConstant() || slope->constant <= 0)
    return nullptr;
  const Term room = terms.neg(terms.factorOut(test->operands[0], counter).second);
  return terms.max(terms.number(0), terms.add(terms.div(room, slope), 1));
}

} // namespace kernelc::prover
