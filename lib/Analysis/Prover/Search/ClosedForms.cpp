#include "Search/ClosedForms.h"

#include "Logic/Digits.h"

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
  Term solvePeriodic(size_t number);
  std::optional<int64_t> findCycleLength(const Recurrence &recurrence);
  Term solveCyclic(const Recurrence &recurrence);
  Term solveRegular(size_t number);
  Term countPasses(Term gate);
  std::pair<Term, Term> peelGate(const Recurrence &recurrence);
  Term solveGated(size_t number);
  bool survivesTrials(size_t number, Term form);
  Term solveByTrial(size_t number, ArrayRef<Term> solved);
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

/// The length of the cycle 0, 1, ... if the value runs through one.
std::optional<int64_t> RecurrenceSolver::findCycleLength(const Recurrence &recurrence) {
  constexpr int64_t maxLength = 16;
  if (!recurrence.first || !recurrence.next || getDependencies(recurrence.next).size() != 1)
    return std::nullopt;
  for (const int64_t value : seq(maxLength)) {
    const Term next =
        terms.substitute(recurrence.next, {{recurrence.current, terms.number(value)}});
    if (next != terms.number(value + 1))
      return next == terms.number(0) && value > 0 ? std::optional(value + 1) : std::nullopt;
  }
  return std::nullopt;
}

/// `if (++stage == 3) { stage = 0; parity ^= 1; }`, from any start.
Term RecurrenceSolver::solveCyclic(const Recurrence &recurrence) {
  if (const std::optional<int64_t> length = findCycleLength(recurrence))
    return terms.mod(terms.add(recurrence.first, counter), terms.number(*length));
  const SmallVector<size_t> dependencies = getDependencies(recurrence.next);
  for (const size_t number : dependencies) {
    const Recurrence &stage = recurrences[number];
    const std::optional<int64_t> length =
        dependencies.size() == 2 ? findCycleLength(stage) : std::nullopt;
    if (length && all_of(seq(*length), [&](int64_t value) {
          return terms.substitute(recurrence.next, {{stage.current, terms.number(value)},
                                                    {recurrence.current, terms.number(0)}}) ==
                 terms.number(value + 1 == *length);
        }))
      return terms.mod(terms.add(recurrence.first,
                                 terms.div(terms.add(expandRemainders(terms, stage.first), counter),
                                           terms.number(*length))),
                       terms.number(2));
  }
  return nullptr;
}

Term RecurrenceSolver::solveRegular(size_t number) {
  const Recurrence &recurrence = recurrences[number];
  if (!recurrence.first || !recurrence.next)
    return nullptr;
  if (const Term form = solveAdditive(recurrence))
    return form;
  // `side ^= 1` looks like a cycle of 0 and 1, but alternates from any start.
  Term form = findCycleLength(recurrence) == 2 ? nullptr : solveCyclic(recurrence);
  form = form ? form : solvePeriodic(number);
  return form ? form : solveCyclic(recurrence);
}

/// In how many of the iterations so far `gate` has held. Null unless it holds only up to one
/// iteration, or only from one on.
Term RecurrenceSolver::countPasses(Term gate) {
  SmallVector<Term> fixed, varying;
  for (const Term conjunct : getConjuncts(gate))
    (occursIn(counter, conjunct) ? varying : fixed).push_back(conjunct);
  const Term test = terms.all(varying), zero = terms.number(0);
  Term count = counter;
  if (const Term end = findTripCount(terms, test, counter))
    count = terms.min(counter, end);
  else if (const Term start = findTripCount(terms, terms.negate(test), counter))
    count = terms.max(zero, terms.sub(counter, start));
  else if (!varying.empty())
    return nullptr;
  return terms.choice(terms.all(fixed), count, zero);
}

/// A condition whose passes can be counted, and the next value in the iterations in which it holds.
/// In the others the value stays.
std::pair<Term, Term> RecurrenceSolver::peelGate(const Recurrence &recurrence) {
  Term gate = terms.truth(true), next = recurrence.next;
  while (next && next->kind == Kind::Choice && is_contained(next->operands, recurrence.current)) {
    Substitution known;
    for (const size_t number : getDependencies(next->operands[0]))
      if (!(known[recurrences[number].current] = forms[number]))
        return {gate, next};
    const bool isThen = next->operands[2] == recurrence.current;
    const Term condition = terms.substitute(next->operands[0], known),
               narrower = terms.all({gate, isThen ? condition : terms.negate(condition)});
    if (!countPasses(narrower))
      break;
    std::tie(gate, next) = std::pair(narrower, next->operands[isThen ? 1 : 2]);
  }
  return {gate, next};
}

/// `if (i + 1 < n) ++started`
Term RecurrenceSolver::solveGated(size_t number) {
  const Term gate = peelGate(recurrences[number]).first;
  if (gate->isTrue())
    return nullptr;
  SmallVector<Recurrence> passes(recurrences);
  for (Recurrence &each : passes) {
    const auto [own, next] = peelGate(each);
    each.next = own == gate ? next : nullptr;
  }
  const Term form = RecurrenceSolver(terms, passes, counter).solveRegular(number);
  return form ? terms.substitute(form, {{counter, countPasses(gate)}}) : nullptr;
}

/// Runs the first iterations on numbers, since a wrong guess costs a whole trace.
bool RecurrenceSolver::survivesTrials(size_t number, Term form) {
  constexpr int64_t iterations = 12;
  for (const auto &[id, input] : {std::pair(0, 1024), {37, 1024}, {0, 3}, {1, 16}}) {
    DenseMap<Term, Number> state{{counter, Number(0)}};
    auto evaluate = [&, id = id, input = input](Term term) {
      return Valuation().evaluate(term, [&](Term symbol) {
        const bool isPlace = symbol->is(Symbol::Role::Counter) ||
                             symbol->is(Symbol::Role::ThreadId) ||
                             symbol->is(Symbol::Role::BlockId);
        return state.lookup_or(symbol, std::clamp(Number(isPlace ? id : input), symbol->range.low,
                                                  symbol->range.high));
      });
    };
    for (const int64_t iteration : seq(iterations)) {
      DenseMap<Term, Number> following{{counter, Number(iteration)}};
      for (const Recurrence &each : recurrences)
        if (const Term value = iteration == 0 ? each.first : each.next)
          following[each.current] = evaluate(value);
      state = std::move(following);
      if (evaluate(form) != state.lookup(recurrences[number].current))
        return false;
    }
  }
  return true;
}

/// A value that each iteration restores, or one with which an inner loop catches up, as in
/// `for (; fetched < i + 4; ++fetched)`. That gets as far from its first value in a single step.
Term RecurrenceSolver::solveByTrial(size_t number, ArrayRef<Term> solved) {
  const auto &[current, first, next, range] = recurrences[number];
  bool hasChoice = false;
  forEachSubterm(next, [&](Term inner) { hasChoice |= inner->kind == Kind::Choice; });
  if (!range || !hasChoice || next->has(HasData | HasDerived))
    return nullptr;
  if (survivesTrials(number, first))
    return first;
  Substitution before;
  for (const size_t other : getDependencies(next))
    if (!(before[recurrences[other].current] =
              solved[other] ? solved[other] : recurrences[other].first))
      return nullptr;
  auto stepTo = [&](Term term) {
    return terms.substitute(terms.substitute(term, before), {{counter, terms.add(counter, -1)}});
  };
  // Values that the same inner loop moves stay plainly related if they share its count of trips.
  Term form = terms.rewrite(next, [&](Term inner) {
    return inner->kind == Kind::Choice
               ? terms.choice(terms.isZero(counter), terms.number(0), stepTo(inner))
           : inner->isVariable() ? stepTo(inner)
                                 : nullptr;
  });
  if (terms.substitute(form, {{counter, terms.number(0)}}) != first)
    form = terms.choice(terms.isZero(counter), first, stepTo(next));
  return !form->has(HasUnknown) && survivesTrials(number, form) ? form : nullptr;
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
  for (auto [number, form] : enumerate(forms))
    form = solveRegular(number);
  for (auto [number, form, recurrence] : enumerate(forms, recurrences))
    if (!form && recurrence.first && recurrence.next)
      form = solveGated(number);
  for (auto [form, recurrence] : zip(forms, recurrences))
    if (!form && recurrence.next)
      form = solveDelayed(recurrence);
  const SmallVector<Term> solved = forms;
  for (auto [number, form, recurrence] : enumerate(forms, recurrences))
    if (!form && recurrence.first && recurrence.next)
      form = solveByTrial(number, solved);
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
