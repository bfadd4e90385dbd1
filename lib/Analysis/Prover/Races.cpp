// Looks for two threads whose accesses to one buffer conflict. Accesses that differ only by what
// all threads agree on form a family, and one question covers two whole families. Only if that
// fails are they split, down to a single pair.

#include "Races.h"

#include "Digits.h"
#include "Enumerate.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {
namespace {

enum Use : uint8_t { Read = 1, Write = 2, AtomicRead = 4, AtomicWrite = 8 };

/// An access after one barrier, in terms of that barrier's iteration.
struct Item {
  const Access *access;
  Substitution renaming;
  /// The last is in bytes.
  SmallVector<Term, 3> place;
  Term premises;
  int64_t bytes;
  Use use;
};
using Items = ArrayRef<Item>;

/// A buffer, and whether an access may cover several of its elements.
struct Target {
  explicit Target(Value buffer) : type(cast<simt::BufferType>(buffer.getType())) {
    for (Operation *user : buffer.getUsers())
      if (auto access = dyn_cast<simt::AccessOpInterface>(user); access && type.getRank() > 0)
        hasRuns |= simt::getStoredBytes(access.getAccessedType()) > type.getElementBytes();
  }

  simt::BufferType type;
  bool hasRuns = false;
};

/// A search among the accesses to one buffer that can run side by side.
class Search {
public:
  Search(Inquiry &inquiry, Target target, Distance distance, ArrayRef<Term> sharedCounters,
         Races &races);

  void add(const Access &access, const Phase &phase);
  std::optional<Race> run();

private:
  struct Summary {
    SmallVector<Term, 3> place;
    Term premises;
  };

  Term inSecond(Term term);
  Term rename(const Item &item, Term term) {
    return item.renaming.empty() ? term : terms.substitute(term, item.renaming);
  }
  bool mayConflict(Items a, Items b) const;
  Term summarizeAxis(Items items, size_t axis);
  Summary summarize(Items items);
  Term collide(Items a, Items b, bool isBare = false);
  bool neverCollide(Items a, Items b);
  void compare(Items a, Items b);
  void settle(const Item &a, const Item &b);
  Term storeAlike(const Item &a, const Item &b);
  bool areOrderedByCounter(const Item &a, const Item &b, Term meet);

  Inquiry &inquiry;
  Terms &terms;
  simt::BufferType type;
  Distance distance;
  ArrayRef<Term> sharedCounters;
  bool hasRuns;
  Races &races;
  /// By the length of a run, a variable that picks one of its elements.
  llvm::SmallDenseMap<int64_t, Term> runMembers;
  Term areApart;
  std::vector<Item> items;
  std::optional<Race> race;
  /// After this many doubts, a certain race is no longer looked for.
  int patience = 4;
};

} // namespace

static Use getUse(Operation *op, Distance distance) {
  auto scope = op->getAttrOfType<simt::ScopeAttr>("scope");
  const bool isAtomic =
      scope && (distance != Distance::OtherBlock || scope.getValue() != simt::Scope::block);
  return isWrite(op) ? (isAtomic ? AtomicWrite : Write) : (isAtomic ? AtomicRead : Read);
}

Search::Search(Inquiry &inquiry, Target target, Distance distance, ArrayRef<Term> sharedCounters,
               Races &races)
    : inquiry(inquiry), terms(inquiry.terms), type(target.type), distance(distance),
      sharedCounters(sharedCounters), hasRuns(target.hasRuns && !inquiry.launch.isCuda),
      races(races) {
  const Launch &launch = inquiry.launch;
  const ArrayRef<Term> ids = distance == Distance::OtherBlock ? launch.block : launch.thread;
  areApart =
      terms.negate(terms.eq(ids, llvm::map_to_vector(ids, [&](Term id) { return inSecond(id); })));
  if (distance != Distance::OtherBlock && launch.tile) {
    const Term sameTile = terms.eq(launch.tile, inSecond(launch.tile));
    areApart =
        terms.all({areApart, distance == Distance::SameBlock ? terms.negate(sameTile) : sameTile});
  }
  if (distance != Distance::OtherBlock && inquiry.trace.hasWarpBarriers) {
    const Term sameWarp = terms.eq(launch.warp, inSecond(launch.warp));
    areApart =
        terms.all({areApart, distance == Distance::SameWarp ? sameWarp : terms.negate(sameWarp)});
  }
  if (distance == Distance::SameWarp && launch.isCuda)
    areApart = terms.all({areApart, terms.eq(launch.partner, inSecond(launch.lane)),
                          terms.eq(inSecond(launch.partner), launch.lane)});
}

Term Search::inSecond(Term term) {
  return inquiry.launch.inOtherThread(term, [&](Term variable) {
    return variable->is(Role::BlockId) ? distance != Distance::OtherBlock
                                       : llvm::is_contained(sharedCounters, variable);
  });
}

void Search::add(const Access &access, const Phase &phase) {
  if (areApart->isFalse() || terms.budget.isSpent())
    return;
  simt::AccessOpInterface op = access.op;
  Item item{&access,
            Substitution(),
            access.address,
            nullptr,
            simt::getStoredBytes(op.getAccessedType()),
            getUse(op, distance)};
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
  item.premises = terms.all({rename(item, terms.all(premises)), terms.all(equations)});
  for (Term &coordinate : item.place)
    coordinate = restate(terms, {rename(item, coordinate), item.premises});
  if (hasRuns) {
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
  if (!item.premises->isFalse())
    items.push_back(std::move(item));
}

bool Search::mayConflict(Items a, Items b) const {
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
Term Search::summarizeAxis(Items items, size_t axis) {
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

Search::Summary Search::summarize(Items items) {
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

/// The premises that need no quotient, choice or datum beyond those in `place`.
static Term keepPlainPremises(Terms &terms, Term premises, ArrayRef<Term> place) {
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

Term Search::collide(Items a, Items b, bool isBare) {
  Summary first = summarize(a);
  Summary second = a.data() == b.data() ? first : summarize(b);
  for (Summary *side : {&first, &second})
    if (isBare)
      side->premises = keepPlainPremises(terms, side->premises, side->place);
  SmallVector<Term> differences;
  for (auto [mine, theirs] : llvm::zip(llvm::drop_end(first.place), second.place))
    for (auto [left, right] : splitDigits(terms, {mine, first.premises}, {theirs, second.premises}))
      differences.push_back(terms.sub(left, inSecond(right)));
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

/// A quick attempt. Guards that have nothing to do with the places can be all that makes it hard.
bool Search::neverCollide(Items a, Items b) {
  const Term meet = collide(a, b);
  return inquiry.isImpossible(meet) ||
         (!inquiry.isPlainlyPossible(meet) && inquiry.isImpossible(collide(a, b, /*isBare=*/true)));
}

/// Whether both put the same bytes in the same place, as far as that was traced.
Term Search::storeAlike(const Item &a, const Item &b) {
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

/// Whether the two meet only if one is in the last block, and the other is released or there too.
bool Search::areOrderedByCounter(const Item &a, const Item &b, Term meet) {
  for (const LastBlock &counter : races.counters) {
    const Term isFirstLast = counter.isLast(a.premises),
               isSecondLast = inSecond(counter.isLast(b.premises));
    const Term ordered =
        terms.any({terms.all({isFirstLast,
                              terms.any({isSecondLast, inSecond(counter.isReleased(*b.access))})}),
                   terms.all({isSecondLast, counter.isReleased(*a.access)})});
    if (!ordered->isFalse() && inquiry.isImpossible(terms.all({meet, terms.negate(ordered)}))) {
      races.usedDraws.insert(counter.getDraw().op);
      return true;
    }
  }
  return false;
}

void Search::settle(const Item &a, const Item &b) {
  if (distance != Distance::OtherBlock && !hasRuns &&
      areDisjointByEnumeration(terms, inquiry.launch, {ArrayRef(a.place).drop_back(), a.premises},
                               {ArrayRef(b.place).drop_back(), b.premises}))
    return;
  if (neverCollide(a, b))
    return;
  const Term meet = collide(a, b);
  if (distance == Distance::OtherBlock && areOrderedByCounter(a, b, meet))
    return;
  auto checks = [&] {
    auto getChecks = [&](const Item &item) {
      return rename(item, terms.all(getConditions(item.access->path.checks)));
    };
    return terms.all({getChecks(a), inSecond(getChecks(b))});
  };
  const Inquiry::Finding finding = inquiry.settle(meet, checks);
  if (finding.answer == Answer::Impossible)
    return;
  Race found{distance, {}, finding};
  for (auto [side, item] : llvm::zip(found.sides, std::array{&a, &b})) {
    auto move = [&](Term term) {
      return &side == &found.sides[0] ? rename(*item, term) : inSecond(rename(*item, term));
    };
    side = {item->access, llvm::map_to_vector<3>(item->access->address, move),
            llvm::map_to_vector<2>(item->access->counters, move)};
  }
  if (const Term alike = storeAlike(a, b);
      !alike->isFalse() && inquiry.isImpossible(terms.all({meet, terms.negate(alike)}))) {
    races.sameValue.try_emplace(a.access->op, std::move(found));
    return;
  }
  found.mayBeFenced = inquiry.firstPoll && std::max(a.access, b.access) >= inquiry.firstPoll;
  patience = found.isCertain() ? 0 : patience - 1;
  if (!race || found.isCertain())
    race = std::move(found);
}

void Search::compare(Items a, Items b) {
  if (patience == 0 || terms.budget.isSpent() || !mayConflict(a, b))
    return;
  if (a.size() == 1 && b.size() == 1)
    return settle(a.front(), b.front());
  if (neverCollide(a, b))
    return;
  if (a.size() < b.size())
    std::swap(a, b);
  const Items low = a.take_front(a.size() / 2), high = a.drop_front(a.size() / 2);
  if (a.data() == b.data()) {
    compare(low, low);
    compare(high, high);
    return compare(low, high);
  }
  compare(low, b);
  compare(high, b);
}

std::optional<Race> Search::run() {
  if (!mayConflict(items, items))
    return std::nullopt;
  std::map<std::vector<int64_t>, std::vector<Item>> families;
  for (Item &item : items) {
    std::vector<int64_t> key{item.bytes};
    for (const Term coordinate : item.place)
      key.push_back(
          terms.filter(coordinate, [](Term monomial) { return !monomial->isKnownAtLaunch(); })->id);
    families[key].push_back(std::move(item));
  }
  for (auto &[key, family] : families) {
    // Neighbours stay together when a family is split, and writes come first.
    auto rank = [](const Item &item) {
      return std::tuple(llvm::map_to_vector(item.place,
                                            [](Term coordinate) {
                                              return std::pair(coordinate->constant,
                                                               coordinate->id);
                                            }),
                        item.use != Write, item.access, item.premises->id);
    };
    llvm::sort(family, [&](const Item &a, const Item &b) { return rank(a) < rank(b); });
    // A write races with all that the same access after more guards would.
    std::vector<Item> kept;
    for (Item &item : family) {
      auto covers = [&](const Item &other) {
        // Two stores of one value are excused, so such a store speaks only for its like.
        if (simt::hasMark<simt::ComparedMark>(other.access->op) &&
            (other.use != item.use || other.access->operand != item.access->operand ||
             other.access->op->getOperand(0).getType() != item.access->op->getOperand(0).getType()))
          return false;
        for (const LastBlock &counter : races.counters)
          if (counter.isReleased(*other.access) != counter.isReleased(*item.access))
            return false;
        return (other.use == item.use || other.use == Write) && other.place == item.place &&
               other.premises == item.premises &&
               other.access->path.checks == item.access->path.checks;
      };
      if (kept.empty() || !covers(kept.back()))
        kept.push_back(std::move(item));
    }
    family = std::move(kept);
  }
  for (auto a = families.begin(); a != families.end(); ++a)
    for (auto b = a; b != families.end() && !terms.budget.isSpent(); ++b)
      compare(a->second, b->second);
  return race;
}

bool Race::isCertain() const {
  auto isExact = [](const Side &side) {
    return llvm::none_of(side.address, [](Term term) { return term->has(HasDerived); });
  };
  return finding.answer == Answer::Possible && !finding.formula->has(HasOpaque) && !mayBeFenced &&
         llvm::all_of(sides, isExact);
}

/// The first race, with the barrier after which it happens. One barrier may cure all that follow.
static std::optional<std::pair<Race, unsigned>> search(Inquiry &inquiry, Target target,
                                                       ArrayRef<const Access *> accesses,
                                                       Distance distance, Races &races) {
  const Reach reach = distance == Distance::OtherBlock  ? InGrid
                      : distance == Distance::SameBlock ? InBlock
                      : distance == Distance::SameTile  ? InTile
                                                        : InWarp;
  std::map<unsigned, Search> searches;
  for (const Access *access : accesses)
    for (const Phase &phase : access->phases[reach])
      searches
          .try_emplace(phase.barrier, inquiry, target, distance,
                       inquiry.trace.barriers[phase.barrier], races)
          .first->second.add(*access, phase);
  for (auto &[barrier, search] : searches)
    if (const std::optional<Race> race = search.run())
      return std::pair(*race, barrier);
  return std::nullopt;
}

/// In a CUDA kernel that has a fence, the first access by which a thread may learn of another's.
static const Access *findFirstPoll(const Inquiry &inquiry) {
  simt::KernelOp kernel = inquiry.kernel;
  if (!inquiry.launch.isCuda ||
      !kernel.walk([](simt::FenceOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return nullptr;
  for (const Access &access : inquiry.trace.accesses) {
    Operation *op = access.op;
    auto loop = op->getParentOfType<scf::WhileOp>();
    if (!op->use_empty() &&
        (!isa<simt::LoadOp>(op) || (loop && loop.getBefore().isAncestor(op->getParentRegion()))))
      return &access;
  }
  return nullptr;
}

Races findRaces(Inquiry &inquiry) {
  inquiry.firstPoll = findFirstPoll(inquiry);
  llvm::MapVector<Value, std::vector<const Access *>> byBuffer;
  for (const Access &access : inquiry.trace.accesses)
    if (simt::AccessOpInterface op = access.op; !simt::isUnsafe(op))
      byBuffer[op.getBuffer()].push_back(&access);

  Races races;
  for (const Access &access : inquiry.trace.accesses)
    if (const auto counter =
            inquiry.launch.isCuda ? LastBlock::recognise(inquiry, access) : std::nullopt)
      races.counters.push_back(*counter);
  DenseSet<unsigned> lackingBarrier;
  for (const auto &[buffer, accesses] : byBuffer) {
    const Target target(buffer);
    std::optional<std::pair<Race, unsigned>> found;
    auto look = [&](Distance distance) {
      auto own = search(inquiry, target, accesses, distance, races);
      if (own && (!found || own->first.isCertain()))
        found = std::move(own);
    };
    // A barrier is no cure for a race between blocks, so that is the one to report.
    if (target.type.isSlice())
      look(Distance::OtherBlock);
    if (!found || !found->first.isCertain())
      look(Distance::SameBlock);
    if (!found && inquiry.launch.tile)
      look(Distance::SameTile);
    if (!found && inquiry.trace.hasWarpBarriers)
      look(Distance::SameWarp);
    if (!found)
      continue;
    races.sameValue.remove_if([&, buffer = buffer](const auto &entry) {
      return cast<simt::StoreOp>(entry.first).getBuffer() == buffer;
    });
    // One missing barrier often exposes several arrays.
    const auto &[race, interval] = *found;
    const bool barrierHelps =
        race.distance != Distance::OtherBlock && race.sides[0].access != race.sides[1].access;
    if (!barrierHelps || lackingBarrier.insert(interval).second)
      races.harmful.push_back(race);
  }
  return races;
}

} // namespace kernelc::prover
