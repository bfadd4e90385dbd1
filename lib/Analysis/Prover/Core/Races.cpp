// Accesses that differ only by what all threads agree on form a family, and one question covers two
// whole families. Only if that fails are they split, down to a single pair.

#include "Core/Races.h"

#include "Core/Conflicts.h"
#include "Trace/Enumerate.h"
#include "Witness/HandOver.h"
#include "Witness/Witness.h"

#include "Order/Fences.h"
#include "Search/Excuses.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

/// Goes through all pairs of the accesses to one buffer that follow one barrier.
class PairSearch {
public:
  PairSearch(Inquiry &inquiry, const Order &order, Conflicts &conflicts, Races &races)
      : inquiry(inquiry), terms(inquiry.terms), order(order), conflicts(conflicts), races(races) {}

  std::optional<Race> run(std::vector<Item> items);

private:
  bool covers(const Item &stronger, const Item &item) const;
  std::vector<Item> arrange(std::vector<Item> family) const;
  bool neverCollide(Items a, Items b);
  bool areApartByNearPremises(Items a, Items b);
  void compare(Items a, Items b);
  void settle(const Item &a, const Item &b);
  Side describeSide(const Item &item, bool isSecond);

  Inquiry &inquiry;
  Terms &terms;
  const Order &order;
  Conflicts &conflicts;

  Races &races;
  std::optional<Race> race;
  /// After this many doubts, a certain race is no longer looked for.
  int patience = 4;
};

} // namespace

static bool dividesByUnknown(ArrayRef<Term> place) {
  bool divides = false;
  forEachSubterm(place, [&](Term term) {
    divides |= term->kind >= Kind::Div && term->kind <= Kind::Rem && !term->isKnownAtLaunch() &&
               !term->operands[1]->isConstant();
  });
  return divides;
}

/// A quick attempt. Guards that have nothing to do with the places can be all that makes it hard.
bool PairSearch::neverCollide(Items a, Items b) {
  const Term meet = conflicts.collide(a, b);
  // A few small questions about the digits cost less than one about products of quotients.
  const bool triesDigits = inquiry.policy.hasFlatBuffers && meet->has(HasProduct),
             startsWithDigits = triesDigits && dividesByUnknown(a.front().place);
  auto areDigitsApart = [&] {
    return inquiry.isImpossible(conflicts.collide(a, b, Statement::ByProvedDigits));
  };
  if (excuseTickets(inquiry, meet) || (startsWithDigits && areDigitsApart()) ||
      inquiry.isImpossible(meet))
    return true;
  return !inquiry.isPlainlyPossible(meet) &&
         (inquiry.isImpossible(conflicts.collide(a, b, Statement::WithoutHardPremises)) ||
          (triesDigits && (startsWithDigits ? areApartByNearPremises(a, b) : areDigitsApart())));
}

/// Where blocks share out a range of work, the guards say which of them owns a tile.
bool PairSearch::areApartByNearPremises(Items a, Items b) {
  if (a.size() > 1 || b.size() > 1)
    return false;
  const Term near = conflicts.collide(a, b, Statement::ByDigitsAndNearPremises);
  if (near == conflicts.collide(a, b, Statement::ByProvedDigits))
    return false;
  return inquiry.isImpossibleInAnyLaunch(near);
}

Side PairSearch::describeSide(const Item &item, bool isSecond) {
  auto move = [&](Term term) {
    const Term renamed = conflicts.rename(item, term);
    return isSecond ? conflicts.inSecond(renamed) : renamed;
  };
  return {item.access, llvm::map_to_vector<3>(item.access->address, move),
          llvm::map_to_vector<2>(item.access->counters, move)};
}

void PairSearch::settle(const Item &a, const Item &b) {
  const Distance distance = conflicts.distance;
  if (!crossesBlocks(distance) && distance != Distance::SameThread && !conflicts.target.hasRuns &&
      areDisjointByEnumeration(terms, inquiry.launch, {ArrayRef(a.place).drop_back(), a.premises},
                               {ArrayRef(b.place).drop_back(), b.premises}))
    return;
  if (neverCollide(a, b))
    return;
  if (isAtomic(a.access->op, distance) && isAtomic(b.access->op, distance) &&
      distance != Distance::SameThread) {
    for (const Item *item : {&a, &b})
      if (item->access->isSettled)
        races.wrongGuesses.insert(
            {simt::AccessOpInterface(item->access->op).getOperation(), GuessedSettled});
    return;
  }
  const Term meet = conflicts.collide(a, b);
  auto inFirst = [&](Term term) { return conflicts.rename(a, term); };
  auto inSecond = [&](Term term) { return conflicts.inSecond(conflicts.rename(b, term)); };
  const Occurrence first{a.access, a.premises, inFirst},
      second{b.access, conflicts.inSecond(b.premises), inSecond};
  if (const OrderRule *rule = order.findRule(meet, distance, first, second)) {
    for (const Value alias : getAliases(conflicts.target.buffer))
      if (!rule->keepsProgramOrder() && inquiry.trace.steadyBuffers.contains(alias))
        races.wrongGuesses.insert({alias.getAsOpaquePointer(), GuessedSteady});
    return;
  }
  auto getChecks = [&] {
    return terms.all({inFirst(terms.all(getConditions(a.access->path.checks))),
                      inSecond(terms.all(getConditions(b.access->path.checks)))});
  };
  const Term conflict = terms.all({meet, order.areUnordered(distance, first, second)});
  const Finding finding = inquiry.settle(conflict, getChecks);
  if (finding.answer == Answer::Impossible)
    return;
  Race found{conflicts.distance, {describeSide(a, false), describeSide(b, true)}, finding};
  if (const Term alike = conflicts.storeAlike(a, b);
      !alike->isFalse() && inquiry.isImpossible(terms.all({meet, terms.negate(alike)}))) {
    races.sameValue.try_emplace(a.access->op, std::move(found));
    return;
  }
  found.reach = terms.all({first.premises, second.premises});
  found.conflict = terms.all({conflict, getChecks()});
  if (const Term handsOver = mayHandOver(inquiry, distance, first, second); !handsOver->isFalse()) {
    const Term unfenced =
        inquiry.facts.suppose(terms.all({finding.formula, terms.negate(handsOver)}));
    found.mayBeFenced = inquiry.solver.decide(unfenced) != Answer::Possible;
    if (!found.mayBeFenced)
      found.finding = {Answer::Possible, unfenced};
    found.conflict = terms.all({found.conflict, terms.negate(handsOver)});
  }
  patience = isCertain(found) ? 0 : patience - 1;
  if (!race || isCertain(found))
    race = std::move(found);
}

void PairSearch::compare(Items a, Items b) {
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

/// Whether `stronger` races with all that `item` would.
bool PairSearch::covers(const Item &stronger, const Item &item) const {
  Operation *op = stronger.access->op;
  // Two stores of one value are excused, so such a store speaks only for its like.
  if (simt::hasMark<simt::ComparedMark>(op) &&
      (stronger.use != item.use || stronger.access->operand != item.access->operand ||
       op->getOperand(0).getType() != item.access->op->getOperand(0).getType()))
    return false;
  return (stronger.use == item.use || stronger.use == Write) && stronger.place == item.place &&
         stronger.premises == item.premises &&
         stronger.access->path.checks == item.access->path.checks &&
         order.treatsAlike(*stronger.access, *item.access);
}

/// Neighbours stay together when a family is split, and writes come first.
std::vector<Item> PairSearch::arrange(std::vector<Item> family) const {
  auto rank = [](const Item &item) {
    auto rankCoordinate = [](Term term) { return std::pair(term->constant, term->id); };
    return std::tuple(llvm::map_to_vector(item.place, rankCoordinate), item.use != Write,
                      item.access, item.premises->id);
  };
  llvm::sort(family, [&](const Item &a, const Item &b) { return rank(a) < rank(b); });
  std::vector<Item> kept;
  for (Item &item : family)
    if (kept.empty() || !covers(kept.back(), item))
      kept.push_back(std::move(item));
  return kept;
}

std::optional<Race> PairSearch::run(std::vector<Item> items) {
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
  for (auto &[key, family] : families)
    family = arrange(std::move(family));
  for (auto a = families.begin(); a != families.end(); ++a) {
    for (auto b = a; b != families.end() && !terms.budget.isSpent(); ++b) {
      terms.budget.spend(1);
      compare(a->second, b->second);
    }
  }
  return race;
}

Races findRaces(Inquiry &inquiry, ArrayRef<const Fork *> exits) {
  const Order order(inquiry, exits);
  llvm::MapVector<Value, std::vector<const Access *>> byBuffer;
  for (const Access &access : inquiry.trace.accesses)
    if (simt::AccessOpInterface op = access.op; !simt::isUnsafe(op))
      for (const Value buffer : getAliases(op.getBuffer()))
        if (cast<simt::BufferType>(buffer.getType()).getMemory() != simt::Memory::aliased)
          byBuffer[buffer].push_back(&access);

  // Races in shared memory are the likeliest to be real, so a tensor must neither use up the budget
  // before them nor stand for them in the report.
  SmallVector<Value> buffers;
  for (const bool isSlice : {false, true})
    llvm::copy_if(byBuffer.keys(), std::back_inserter(buffers), [&](Value buffer) {
      return cast<simt::BufferType>(buffer.getType()).isSlice() == isSlice;
    });

  Races races;
  DenseSet<unsigned> lackingBarrier;
  for (const Value buffer : buffers) {
    const std::vector<const Access *> &accesses = byBuffer[buffer];
    const Target target(buffer, inquiry.policy);
    // The race to report, and the barrier that it follows.
    std::optional<Race> found;
    unsigned after = 0;
    for (const Distance distance : order.getDistances(buffer)) {
      // A barrier is no cure for a race between blocks, so that is the one to report.
      if (found && (isCertain(*found) || distance > Distance::SameBlock))
        break;
      for (const auto &[barrier, members] : order.groupByBarrier(accesses, distance)) {
        Conflicts conflicts(inquiry, order, target, distance, inquiry.trace.barriers[barrier]);
        std::vector<Item> items;
        for (const auto &[access, phase] : members)
          if (std::optional<Item> item = inquiry.terms.budget.isSpent()
                                             ? std::nullopt
                                             : conflicts.makeItem(*access, phase))
            items.push_back(std::move(*item));
        const std::optional<Race> race =
            PairSearch(inquiry, order, conflicts, races).run(std::move(items));
        if (!race)
          continue;
        if (!found || isCertain(*race))
          std::tie(found, after) = std::pair(race, barrier);
        // One barrier may cure all that follow.
        break;
      }
    }
    if (!found)
      continue;
    races.sameValue.remove_if(
        [&](const auto &entry) { return cast<simt::StoreOp>(entry.first).getBuffer() == buffer; });
    // One missing barrier often exposes several arrays.
    const bool barrierHelps =
        !crossesBlocks(found->distance) && found->sides[0].access != found->sides[1].access;
    if (!barrierHelps || lackingBarrier.insert(after).second)
      races.harmful.push_back(*found);
  }
  if (const std::optional<Race> repeat = findRepeatedPublish(inquiry))
    races.harmful.push_back(*repeat);
  return races;
}

} // namespace kernelc::prover
