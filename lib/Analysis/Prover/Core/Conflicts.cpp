#include "Core/Conflicts.h"

#include "Core/Strides.h"
#include "Order/Fences.h"
#include "Order/Lingering.h"

#include "Search/Splits.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

static Use getUse(const Access &access, Distance distance) {
  // A thread's own plain accesses get along as atomics do.
  const bool getsAlong = distance == Distance::SameThread
                             ? !isDeferred(access)
                             : isAtomic(access.op, distance) && !access.isSettled;
  return isWrite(access.op) ? (getsAlong ? AtomicWrite : Write) : (getsAlong ? AtomicRead : Read);
}

Target::Target(Value buffer, const Policy &policy)
    : buffer(buffer), type(cast<simt::BufferType>(buffer.getType())) {
  for (const Value alias : getAliases(buffer))
    for (Operation *user : alias.getUsers())
      if (auto access = dyn_cast<simt::AccessOpInterface>(user); access && type.getRank() > 0)
        hasRuns |= !policy.hasFlatBuffers &&
                   simt::getStoredBytes(access.getAccessedType()) > type.getElementBytes();
}

Conflicts::Conflicts(Inquiry &inquiry, const Order &order, Target target, Distance distance,
                     ArrayRef<Term> sharedCounters)
    : target(target), distance(distance), inquiry(inquiry), launch(inquiry.launch),
      terms(inquiry.terms), sharedCounters(sharedCounters),
      areApart(order.areApart(distance, [&](Term term) { return inSecond(term); })) {}

Term Conflicts::inSecond(Term term) {
  return launch.inOtherThread(term, [&](Term variable) {
    if (variable->is(Role::ThreadId))
      return distance == Distance::SameThread;
    return variable->is(Role::BlockId) ? !crossesBlocks(distance)
                                       : llvm::is_contained(sharedCounters, variable);
  });
}

std::optional<Item> Conflicts::makeItem(const Access &access, const Phase &phase) {
  if (areApart->isFalse())
    return std::nullopt;
  const simt::BufferType type = target.type;
  simt::AccessOpInterface op = access.op;
  Item item{&access,
            Substitution(),
            access.address,
            nullptr,
            simt::getStoredBytes(op.getAccessedType()),
            getUse(access, distance)};
  SmallVector<Term> subjects(access.address.begin(), access.address.end()), equations;
  subjects.push_back(phase.condition);
  llvm::append_range(subjects, phase.iteration);
  // From here on, the shared counters count the barrier's iteration and not the access's.
  for (auto [counter, value] : llvm::zip(sharedCounters, phase.iteration)) {
    const Term lag = terms.sub(counter, value);
    if (value != counter)
      item.renaming[counter] =
          lag->isConstant() ? terms.add(counter, lag) : terms.variable(*counter->symbol);
  }
  for (auto [counter, value] : llvm::zip(sharedCounters, phase.iteration))
    equations.push_back(terms.eq(counter, rename(item, value)));
  SmallVector<Term> premises = getPremises(access.path, subjects);
  premises.push_back(phase.condition);
  // An input meets an output only if it is the very same view.
  for (const unsigned axis : llvm::seq(op.getBuffer() == target.buffer ? 0 : type.getRank()))
    premises.push_back(
        terms.eq(launch.getExtent(op.getBuffer(), axis), launch.getExtent(target.buffer, axis)));
  item.premises = terms.all({rename(item, terms.all(premises)), terms.all(equations)});
  for (Term &coordinate : item.place)
    coordinate = restate(terms, {rename(item, coordinate), item.premises});
  if (target.hasRuns) {
    const Term offset = item.place.pop_back_val();
    item.place.back() =
        terms.add(terms.scale(item.place.back(), Number(type.getElementBytes())), offset);
  } else if (const int64_t length = item.bytes / type.getElementBytes();
             length > 1 && type.getRank() > 0) {
    // This keeps a flat index whole, so that it can be split into digits.
    Term &member = runMembers[length];
    if (!member)
      member =
          terms.variable({Role::Auxiliary, "member", Interval::of(0, length - 1), Level::Thread});
    item.place[0] = terms.add(item.place[0], member);
    item.bytes = type.getElementBytes();
  }
  return item.premises->isFalse() ? std::nullopt : std::optional(std::move(item));
}

bool mayConflict(Items a, Items b) {
  auto getUses = [](Items items) {
    unsigned uses = 0;
    for (const Item &item : items)
      uses |= item.use;
    return uses;
  };
  auto hurts = [&](unsigned x, unsigned y) {
    return ((x & Write) && y != 0) || ((x & AtomicWrite) && (y & Read));
  };
  return hurts(getUses(a), getUses(b)) || hurts(getUses(b), getUses(a));
}

/// A term that takes at least the values of all the items on one axis.
Term Conflicts::summarizeAxis(Items items, size_t axis) {
  const Term base = items.front().place[axis];
  struct Spread {
    Number low, high, step;
  };
  llvm::MapVector<Term, Spread> spreads;
  for (const Item &item : items.drop_front()) {
    Polynomial difference(terms.sub(item.place[axis], base));
    difference.parts.push_back({terms.number(1), difference.constant});
    for (const auto &[monomial, coefficient] : difference.parts) {
      Spread &spread = spreads[monomial];
      spread = {std::min(spread.low, coefficient), std::max(spread.high, coefficient),
                gcd(spread.step, abs(coefficient))};
    }
  }
  Term total = base;
  for (const auto &[monomial, spread] : spreads) {
    if (spread.step == 0)
      continue;
    const Term member = terms.variable({Role::Auxiliary,
                                        "member",
                                        {spread.low / spread.step, spread.high / spread.step},
                                        Level::Thread});
    total = terms.add(total, terms.mul(terms.scale(member, spread.step), monomial));
  }
  return total;
}

Conflicts::Summary Conflicts::summarize(Items items) {
  Summary summary;
  for (const size_t axis : llvm::seq(items.front().place.size()))
    summary.place.push_back(summarizeAxis(items, axis));
  SmallVector<Term> common(getConjuncts(items.front().premises));
  for (const Item &item : items.drop_front())
    llvm::erase_if(common, [&](Term premise) {
      return !llvm::is_contained(getConjuncts(item.premises), premise);
    });
  summary.premises = terms.all(common);
  return summary;
}

Term keepPlainPremises(Terms &terms, Term premises, ArrayRef<Term> place) {
  DenseSet<Term> known;
  forEachSubterm(place, [&](Term term) { known.insert(term); });
  return terms.all(llvm::filter_to_vector(getConjuncts(premises), [&](Term premise) {
    bool isPlain = true;
    forEachSubterm(premise, [&](Term term) {
      isPlain &= term->kind <= Kind::Product || term->isCondition() || term->isVariable() ||
                 known.contains(term);
    });
    return isPlain;
  }));
}

/// The premises whose inputs all occur in `place`.
static Term keepNearPremises(Terms &terms, Term premises, ArrayRef<Term> place) {
  DenseSet<Term> known;
  forEachSubterm(place, [&](Term term) { known.insert(term); });
  return terms.all(llvm::filter_to_vector(getConjuncts(premises), [&](Term premise) {
    bool isNear = true;
    forEachSubterm(premise, [&](Term term) { isNear &= !term->isInput() || known.contains(term); });
    return isNear;
  }));
}

/// Puts the quotient for each input that the launch makes one, so that its products with the
/// divisor are seen to be bounded.
static Term unfoldQuotients(Inquiry &inquiry, Term formula) {
  Substitution quotients;
  const Term background = inquiry.solver.getBackground();
  for (const Term condition : getConjuncts(background)) {
    const Term gap = condition->kind == Kind::IsZero ? condition->operands[0] : nullptr;
    if (!gap || gap->kind != Kind::Sum || gap->operands.size() != 2 ||
        gap != inquiry.terms.sub(gap->operands[0], gap->operands[1]))
      continue;
    for (const unsigned side : {0, 1})
      if (const Term other = gap->operands[1 - side];
          gap->operands[side]->isInput() && (other->kind == Kind::Div || other->kind == Kind::Quot))
        quotients.try_emplace(gap->operands[side], other);
  }
  return inquiry.terms.substitute(formula, quotients);
}

SmallVector<std::array<Term, 2>> Conflicts::splitAxis(KnownIndex a, KnownIndex b,
                                                      const Access &access, bool isOneAccess) {
  if (!inquiry.policy.assumesStrides || !target.type.isSlice())
    return {{a.index, b.index}};
  SmallVector<std::array<Term, 2>> multiples = splitByStrides(inquiry, a, b, isOneAccess);
  if (multiples.size() > 1)
    inquiry.assume({Assumption::Kind::StridesKeepRowsApart, access.op});
  return multiples;
}

Term Conflicts::collide(Items a, Items b, Statement statement) {
  Summary first = summarize(a);
  Summary second = a.data() == b.data() ? first : summarize(b);
  for (Summary *side : {&first, &second})
    if (statement == Statement::WithoutHardPremises || statement == Statement::ByProvedDigits)
      side->premises = keepPlainPremises(terms, side->premises, side->place);
  auto prove = [&](KnownIndex known, Term claim) {
    const Term premises = keepPlainPremises(terms, known.premises, claim);
    return inquiry.isImpossible(
        unfoldQuotients(inquiry, terms.all({premises, terms.negate(claim)})));
  };
  const ClaimProver prover = statement >= Statement::ByProvedDigits ? ClaimProver(prove) : nullptr;
  const bool isOneAccess = a.size() == 1 && b.size() == 1 && a.front().place == b.front().place;
  SmallVector<std::array<Term, 2>> digits;
  for (auto [mine, theirs] : llvm::zip(llvm::drop_end(first.place), second.place))
    for (auto [own, other] : splitAxis({mine, first.premises}, {theirs, second.premises},
                                       *a.front().access, isOneAccess))
      digits.append(splitDigits(terms, {own, first.premises}, {other, second.premises},
                                proposeSplits, prover));
  if (prover)
    mergeDigits(terms, digits);
  const auto differences = llvm::map_to_vector(
      digits, [&](std::array<Term, 2> sides) { return terms.sub(sides[0], inSecond(sides[1])); });
  for (Summary *side : {&first, &second})
    if (statement == Statement::ByDigitsAndNearPremises)
      side->premises = keepNearPremises(terms, side->premises, differences);
  const Term gap = terms.sub(first.place.back(), inSecond(second.place.back()));
  const Term premises = terms.all({first.premises, inSecond(second.premises)});

  // The premises bound the counters of short loops, which lets an equation fall into its digits.
  const Terms::Scope scope(terms);
  terms.assume(premises);
  SmallVector<Term> parts{
      areApart, premises,
      terms.within(gap, Interval::of(1 - a.front().bytes, b.front().bytes - 1))};
  for (const Term difference : differences)
    parts.push_back(terms.isZero(difference));
  return terms.all(parts);
}

Term Conflicts::storeAlike(const Item &a, const Item &b) {
  simt::AccessOpInterface first = a.access->op, second = b.access->op;
  if (!simt::hasMark<simt::ComparedMark>(first) || !simt::hasMark<simt::ComparedMark>(second) ||
      first.getAccessedType() != second.getAccessedType())
    return terms.truth(false);
  auto agree = [&](Term mine, Term theirs) {
    return terms.eq(rename(a, mine), inSecond(rename(b, theirs)));
  };
  return terms.all({agree(a.access->address[0], b.access->address[0]),
                    agree(a.access->operand, b.access->operand)});
}

} // namespace kernelc::prover
