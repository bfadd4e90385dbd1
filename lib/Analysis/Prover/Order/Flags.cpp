#include "Order/Flags.h"

#include "Order/Fences.h"
#include "Order/Lingering.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

class Flag final : public OrderRule {
public:
  Flag(Inquiry &inquiry, const Access &acquire, SmallVector<const Access *> writes)
      : inquiry(inquiry), terms(inquiry.terms), launch(inquiry.launch), acquire(acquire),
        op(acquire.op), writes(std::move(writes)) {}

  Term orders(Distance distance, Occurrence first, Occurrence second) const override {
    if (distance == Distance::SameThread || !isAtomic(op, distance) ||
        (crossesBlocks(distance) && !op.getBuffer().getType().isSlice()))
      return terms.truth(false);
    return terms.any({follows(distance, first, second), follows(distance, second, first)});
  }
  bool treatsAlike(const Access &a, const Access &b) const override { return &a == &b; }
  void assume(Occurrence, Occurrence) const override {
    if (!inquiry.policy.enforcesChecks && op.getBuffer().getType().isSlice())
      inquiry.assume({Assumption::Kind::CounterStartsAtZero, op});
  }

private:
  Term follows(Distance distance, Occurrence late, Occurrence early) const;
  Term describe(const Path &path) const;
  Term describeBlock(const Collective &barrier, Occurrence late, Occurrence early) const;
  Term wasWritten(Term found, Move inBlock) const;
  Term followsAccess(Distance distance, const Access &write, Move inWriter, Occurrence early) const;
  /// The thread of a block whose `access` has the last index `index`, if that index steps with x.
  std::optional<Substitution> findThread(const Access &access, Term index, Move inBlock,
                                         Term &exists) const;

  Inquiry &inquiry;
  Terms &terms;
  Launch &launch;
  const Access &acquire;
  mutable simt::AccessOpInterface op;
  SmallVector<const Access *> writes;
};

} // namespace

/// Of the `events` whose ops a thread has certainly run when it gets to `access`, the latest that
/// `accepts`; or null.
template <typename Event>
static const Event *findLatest(const std::vector<Event> &events, const Access &access,
                               function_ref<bool(const Event &)> accepts) {
  const SmallVector<Operation *> dominators = getDominators(access.op);
  for (const Event &event : llvm::reverse(events))
    if (event.position < access.position && accepts(event) &&
        llvm::is_contained(dominators, event.op))
      return &event;
  return nullptr;
}

static bool isBlockBarrier(const Collective &collective) { return orders(collective.op, InBlock); }

static bool isWarpBarrier(const Collective &collective) {
  return orders(collective.op, InWarp) && collective.members && collective.members->isTrue();
}

/// All that `path` says of what the atomic found.
Term Flag::describe(const Path &path) const {
  SmallVector<Term> facts;
  for (const Term invariant : getConditions(path.invariants)) {
    bool isRelated = false;
    forEachSubterm(invariant,
                   [&](Term term) { isRelated |= term->symbol == acquire.result->symbol; });
    if (isRelated)
      facts.push_back(invariant);
  }
  facts.append(getPremises(path, facts));
  return terms.all(facts);
}

std::optional<Substitution> Flag::findThread(const Access &access, Term index, Move inBlock,
                                             Term &exists) const {
  const Term x = launch.thread[0], start = terms.sub(access.address[access.address.size() - 2], x);
  if (x->isConstant() || start->level > Level::Block)
    return std::nullopt;
  const Term place = terms.sub(index, inBlock(start));
  exists = terms.all({terms.le(terms.number(0), place), terms.lt(place, launch.blockSize[0])});
  return Substitution{{inBlock(x), place}};
}

/// What holds at a barrier holds of each thread of the block. This states it of those that may have
/// waited for the others.
Term Flag::describeBlock(const Collective &barrier, Occurrence late, Occurrence early) const {
  const Term facts = describe(barrier.path);
  Term exists = nullptr;
  const Substitution elected =
      launch.findElected(terms.all(getConditions(acquire.path.guards)), exists);
  SmallVector<Term> parts{late.move(terms.implies(exists, terms.substitute(facts, elected)))};
  for (const Access *write : writes)
    if (const auto waiter = findThread(
            acquire, early.move(write->address[write->address.size() - 2]), late.move, exists))
      parts.push_back(terms.implies(exists, terms.substitute(late.move(facts), *waiter)));
  return terms.all(parts);
}

/// That the cell had a write of this launch when it gave `found`, in the block that `inBlock`
/// names.
Term Flag::wasWritten(Term found, Move inBlock) const {
  if (startsAtZero(inquiry.policy, op.getBuffer()))
    return terms.ne(found, terms.number(0));
  const ArrayRef<Term> cell =
      ArrayRef(found->operands).slice(Draw::cellStart, acquire.address.size());
  const Collective *barrier =
      findLatest<Collective>(inquiry.trace.collectives, acquire, isBlockBarrier);
  SmallVector<Term> cases;
  for (const Access *write : writes) {
    bool isCertain = barrier && write->counters.empty() && write->position < barrier->position &&
                     !isDeferred(*write) && !isa<simt::AtomicCasOp>(write->op) &&
                     !releases(write->op, Distance::SameBlock);
    for (const Step *guard = write->path.guards; guard; guard = guard->previous)
      isCertain &= guard->isExact;
    if (!isCertain)
      continue;
    const Term guards = terms.all(getConditions(write->path.guards));
    auto addCase = [&](Term exists, Move inWriter) {
      cases.push_back(terms.all({exists, inWriter(guards),
                                 terms.eq(llvm::map_to_vector(write->address, inWriter), cell)}));
    };
    Term exists = nullptr;
    const Substitution elected = launch.findElected(guards, exists);
    addCase(inBlock(exists), [&](Term term) { return inBlock(terms.substitute(term, elected)); });
    if (const auto writer = findThread(*write, cell[cell.size() - 2], inBlock, exists))
      addCase(exists, [&](Term term) { return terms.substitute(inBlock(term), *writer); });
  }
  return terms.any(cases);
}

/// That `write`, as the thread `inWriter` makes it, releases `early`.
Term Flag::followsAccess(Distance distance, const Access &write, Move inWriter,
                         Occurrence early) const {
  const Fence *fence = findLatest<Fence>(
      inquiry.trace.fences, write, [&](const Fence &each) { return releases(each.op, distance); });
  const bool isRelease = releases(write.op, distance);
  if (!isAtomic(write.op, distance) || (!isRelease && !fence))
    return terms.truth(false);
  const Moment access = Moment::of(*early.access, early.move),
               release = isRelease ? Moment::of(write, inWriter) : Moment::of(*fence, inWriter);
  auto agreeOn = [&](Level level) {
    const SmallVector<Term> ids = launch.getIds(level);
    return terms.eq(llvm::map_to_vector(ids, inWriter), llvm::map_to_vector(ids, early.move));
  };
  SmallVector<Term> cases{terms.all({agreeOn(Level::Thread), isEarlier(terms, access, release)})};
  for (const Level level : {Level::Block, Level::Warp})
    if (const auto *barrier =
            findLatest<Collective>(inquiry.trace.collectives, write, [&](const Collective &each) {
              return each.position < release.position &&
                     (level == Level::Block ? isBlockBarrier(each) : isWarpBarrier(each));
            }))
      cases.push_back(
          terms.all({agreeOn(level), isEarlier(terms, access, Moment::of(*barrier, inWriter))}));
  // CUDA's custom is for each thread to fence before the barrier, which PTX's model does not count.
  const auto *barrier = findLatest<Collective>(inquiry.trace.collectives, write, isBlockBarrier);
  if (!inquiry.policy.enforcesChecks && fence && barrier && fence->position < barrier->position)
    cases.push_back(
        terms.all({agreeOn(Level::Block), isEarlier(terms, access, Moment::of(*fence, inWriter))}));
  return terms.any(cases);
}

/// The values that the facts at `late` speak of were all found before it. One that was never found
/// can be taken for the cell's first value, of which nothing follows.
Term Flag::follows(Distance distance, Occurrence late, Occurrence early) const {
  Operation *acquired =
      acquires(op, distance) ? op.getOperation() : findFenceAfter(op, acquires, distance);
  if (isDeferred(*early.access) || !acquired ||
      (acquired != op && !isBefore(acquired, late.access->op)))
    return terms.truth(false);
  const Collective *barrier =
      findLatest<Collective>(inquiry.trace.collectives, *late.access, [&](const Collective &each) {
        return isBlockBarrier(each) && isBefore(acquired, each.op);
      });
  const Term facts =
      terms.all({late.move(describe(late.access->path)),
                 barrier ? describeBlock(*barrier, late, early) : terms.truth(true)});
  const SmallVector<Term> ids =
      llvm::map_to_vector(launch.getIds(barrier ? Level::Block : Level::Thread), late.move);
  const size_t idStart =
      Draw::cellStart + inquiry.trace.draws.lookup(acquire.result->symbol).cellSize;
  SmallVector<Term> cases;
  constexpr size_t maxCases = 12;
  forEachSubterm(facts, [&](Term found) {
    if (found->symbol != acquire.result->symbol || cases.size() == maxCases)
      return;
    const ArrayRef<Term> operands = found->operands;
    SmallVector<Term> parts{terms.eq(operands.slice(idStart, ids.size()), ids),
                            wasWritten(found, late.move)};
    for (const Access *write : writes) {
      AnyThread writer(terms);
      SmallVector<Term> subjects(write->address.begin(), write->address.end());
      if (write->stored)
        subjects.push_back(write->stored);
      const SmallVector<Term> block =
          launch.getIds(op.getBuffer().getType().isSlice() ? Level::Launch : Level::Block);
      const Term wasRead = terms.all(
          {writer(terms.all(getPremises(write->path, subjects))), writer(terms.all(launch.limits)),
           terms.eq(llvm::map_to_vector(write->address, std::ref(writer)),
                    operands.slice(Draw::cellStart, write->address.size())),
           terms.eq(llvm::map_to_vector(block, std::ref(writer)),
                    llvm::map_to_vector(block, late.move)),
           write->stored ? haveSameBits(terms, op, writer(write->stored), found)
                         : terms.truth(true)});
      parts.push_back(terms.implies(wasRead, followsAccess(distance, *write, writer, early)));
    }
    cases.push_back(terms.all(parts));
  });
  return terms.any(cases)->isFalse() ? terms.truth(false) : terms.implies(facts, terms.any(cases));
}

bool startsAtZero(const Policy &policy, Value buffer) {
  auto slice = buffer.getDefiningOp<simt::SliceOp>();
  return slice && (!policy.enforcesChecks || slice.getGuarantee() == simt::Guarantee::zeroed);
}

void addFlagRules(Inquiry &inquiry, OrderRules &rules) {
  const std::vector<Access> &accesses = inquiry.trace.accesses;
  for (const Access &acquire : accesses) {
    simt::AccessOpInterface op = acquire.op;
    auto shared = op.getBuffer().getDefiningOp<simt::SharedOp>();
    if (!acquire.result || !inquiry.trace.draws.contains(acquire.result->symbol) ||
        !op.getAccessedType().isInteger() || (shared && shared.getDistributed()) ||
        !(acquires(op, Distance::SameBlock) || findFenceAfter(op, acquires, Distance::SameBlock)))
      continue;
    SmallVector<const Access *> writes;
    // An update continues a release sequence, so one that keeps the value passes on what it found.
    for (const Access &access : accesses)
      if (isWrite(access.op) && !keepsValue(access.op) &&
          simt::AccessOpInterface(access.op).getBuffer() == op.getBuffer())
        writes.push_back(&access);
    // Then two accesses overlap only if they have the same address.
    const bool areAlike = llvm::all_of(writes, [&](const Access *write) {
      simt::AccessOpInterface other = write->op;
      return other.getAccessedType() == op.getAccessedType() && !simt::isUnsafe(other) &&
             other.getAlignment() >= simt::getStoredBytes(op.getAccessedType());
    });
    constexpr size_t maxWrites = 16;
    if (areAlike && writes.size() <= maxWrites)
      rules.push_back(std::make_unique<Flag>(inquiry, acquire, std::move(writes)));
  }
}

} // namespace kernelc::prover
