#include "Order/Locks.h"

#include "Order/Fences.h"
#include "Order/Lingering.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

/// The ops of one block that run while a lock is held.
struct Section {
  const Access *take, *giveUp;
  Operation *first;
  /// Where it is given up. That is a branch if one thread holds the lock for its block.
  Operation *last;
  bool isForBlock() const { return last != giveUp->op; }
};

/// Whether what the holder before `section` has released reaches the holder after it.
bool passesOn(const Section &section, Distance distance) {
  simt::AccessOpInterface take = section.take->op, giveUp = section.giveUp->op;
  // Between two holders of one block there may be one of another.
  auto shared = take.getBuffer().getDefiningOp<simt::SharedOp>();
  if ((!shared || shared.getDistributed()) && isAtomic(take, Distance::OtherBlock))
    distance = Distance::OtherBlock;
  if (!isAtomic(take, distance) || !isAtomic(giveUp, distance))
    return false;
  // An update continues the release sequence, and a store ends it.
  if (giveUp->getNumResults() > 0)
    return true;
  bool hasAcquired = acquires(take, distance);
  auto releasesWithin = [&](Operation *from) {
    for (Operation *op = from; op; op = op->getNextNode()) {
      if (op == giveUp)
        return hasAcquired && releases(op, distance);
      hasAcquired |= isa<simt::FenceOp>(op) && acquires(op, distance);
      if (hasAcquired && isa<simt::FenceOp>(op) && releases(op, distance))
        return true;
    }
    return false;
  };
  return releasesWithin(section.first) ||
         (section.isForBlock() && releasesWithin(&giveUp->getBlock()->front()));
}

class Lock final : public OrderRule {
public:
  Lock(Inquiry &inquiry, std::vector<Section> sections)
      : terms(inquiry.terms), launch(inquiry.launch), sections(std::move(sections)) {}

  Term orders(Distance distance, Occurrence first, Occurrence second) const override {
    const Section *mine = findSection(*first.access, distance),
                  *theirs = findSection(*second.access, distance);
    if (!mine || !theirs || distance == Distance::SameThread ||
        !llvm::all_of(sections, [&](const Section &each) { return passesOn(each, distance); }))
      return terms.truth(false);
    SmallVector<Term> parts;
    const SmallVector<Term> cell = getCell(*mine, first.move, parts),
                            other = getCell(*theirs, second.move, parts);
    parts.push_back(terms.eq(cell, other));
    return terms.all(parts);
  }
  bool treatsAlike(const Access &a, const Access &b) const override {
    return llvm::all_of(std::array{Distance::OtherBlock, Distance::SameBlock}, [&](Distance each) {
      return findSection(a, each) == findSection(b, each);
    });
  }

private:
  const Section *findSection(const Access &access, Distance distance) const;
  /// The address of the lock that covers a thread. Adds to `conditions` that it is held.
  SmallVector<Term> getCell(const Section &section, Move move,
                            SmallVector<Term> &conditions) const {
    Substitution holder;
    if (section.isForBlock()) {
      Term exists = nullptr;
      const Step *guard = section.giveUp->path.guards;
      holder = launch.findElected(guard->condition, exists);
      conditions.push_back(move(terms.all({exists, terms.substitute(guard->condition, holder)})));
    }
    return llvm::map_to_vector(section.take->address,
                               [&](Term term) { return move(terms.substitute(term, holder)); });
  }

  Terms &terms;
  Launch &launch;
  std::vector<Section> sections;
};

} // namespace

/// The section that holds `access` between an acquire and a release, or null.
const Section *Lock::findSection(const Access &access, Distance distance) const {
  for (const Section &section : sections) {
    if (&access < section.take || &access > section.giveUp || isDeferred(access))
      continue;
    simt::AccessOpInterface take = section.take->op, giveUp = section.giveUp->op;
    Operation *inside =
        section.last->getBlock()->findAncestorOpInBlock(*static_cast<Operation *>(access.op));
    if (!inside || isBefore(inside, section.first) || !isAtomic(take, distance) ||
        !isAtomic(giveUp, distance) ||
        (crossesBlocks(distance) && !take.getBuffer().getType().isSlice()))
      return nullptr;
    auto hasFence = [&](Operation *from, Operation *to, bool (*accepts)(Operation *, Distance)) {
      return std::any_of(from->getIterator(), to->getIterator(), [&](Operation &op) {
        return isa<simt::FenceOp>(op) && accepts(&op, distance);
      });
    };
    if (section.isForBlock()) {
      auto hasBarrier = [](Operation *from, Operation *to) {
        return std::any_of(from->getIterator(), to->getIterator(),
                           [](Operation &op) { return prover::orders(&op, InBlock); });
      };
      Block *taken = section.first->getBlock();
      const bool isCovered =
          crossesBlocks(distance) && inside != taken->getParentOp() &&
          hasBarrier(taken->getParentOp(), inside) && hasBarrier(inside, section.last) &&
          (acquires(take, distance) || hasFence(section.first, taken->getTerminator(), acquires)) &&
          (releases(giveUp, distance) || hasFence(&giveUp->getBlock()->front(), giveUp, releases));
      return isCovered ? &section : nullptr;
    }
    const bool isFenced = (acquires(take, distance) || hasFence(section.first, inside, acquires)) &&
                          (releases(giveUp, distance) || hasFence(inside, giveUp, releases));
    return isFenced ? &section : nullptr;
  }
  return nullptr;
}

/// What `op` puts into its cell whatever was there, or null.
static Value getOverwritten(Operation *op) {
  return isa<simt::StoreOp, simt::AtomicCasOp>(op) ? nullptr : getStoredValue(op);
}

/// Whether `op` leaves its cell nonzero, and gives 0 only if it found it so.
static bool triesToTake(Operation *op) {
  if (auto exchange = dyn_cast<simt::AtomicCasOp>(op))
    return matchPattern(exchange.getExpected(), m_Zero()) &&
           matchPattern(exchange.getValue(), m_NonZero());
  return op->getNumResults() == 1 && getOverwritten(op) &&
         matchPattern(getOverwritten(op), m_NonZero());
}

/// The value that `condition` has just if `found` is 0. Nothing if it says something else.
static std::optional<bool> whenZero(Value condition, Value found) {
  if (auto negation = condition.getDefiningOp<arith::XOrIOp>();
      negation && matchPattern(negation.getRhs(), m_One())) {
    const std::optional<bool> inner = whenZero(negation.getLhs(), found);
    return inner ? std::optional(!*inner) : std::nullopt;
  }
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() > arith::CmpIPredicate::ne || compare.getLhs() != found ||
      !matchPattern(compare.getRhs(), m_Zero()))
    return std::nullopt;
  return compare.getPredicate() == arith::CmpIPredicate::eq;
}

/// The first op that runs once for each success of `take`, and only then. Null if none is found.
static Operation *findFirstHeld(Operation *take) {
  for (Operation *op = take->getNextNode(); op; op = op->getNextNode()) {
    const std::optional<bool> succeeds = isa<scf::IfOp, scf::ConditionOp>(op)
                                             ? whenZero(op->getOperand(0), take->getResult(0))
                                             : std::nullopt;
    if (succeeds && isa<scf::ConditionOp>(op))
      return *succeeds ? nullptr : op->getParentOp()->getNextNode();
    if (Region *arm = succeeds ? &op->getRegion(*succeeds ? 0 : 1) : nullptr;
        arm && llvm::any_of(arm->getOps(), [](Operation &inner) { return isWrite(&inner); }))
      return &arm->front().front();
  }
  return nullptr;
}

/// `giveUp` if it runs once after each run of `first`, or the branch around it if that has the same
/// condition as the one around `first`; else null.
static Operation *findLastHeld(Operation *first, Operation *giveUp) {
  if (giveUp->getBlock() == first->getBlock())
    return giveUp->isBeforeInBlock(first) ? nullptr : giveUp;
  auto taking = dyn_cast<scf::IfOp>(first->getParentOp()),
       giving = dyn_cast<scf::IfOp>(giveUp->getParentOp());
  const bool arePaired =
      taking && giving && taking.getCondition() == giving.getCondition() &&
      first->getBlock() == taking.thenBlock() && giveUp->getBlock() == giving.thenBlock() &&
      taking->getBlock() == giving->getBlock() && taking->isBeforeInBlock(giving);
  return arePaired ? giving : nullptr;
}

/// Nothing unless `writes` are pairs of a take and of giving up the same cell once it is held.
static std::vector<Section> findSections(ArrayRef<const Access *> writes) {
  std::vector<Section> sections;
  for (size_t next = 0; next < writes.size(); next += 2) {
    simt::AccessOpInterface take = writes[next]->op;
    Operation *first =
        next + 1 < writes.size() && triesToTake(take) ? findFirstHeld(take) : nullptr;
    if (!first)
      return {};
    simt::AccessOpInterface giveUp = writes[next + 1]->op;
    const Value left = getOverwritten(giveUp);
    const int64_t bytes = take.getBuffer().getType().getElementBytes();
    Operation *last = findLastHeld(first, giveUp);
    if (!left || !matchPattern(left, m_Zero()) || !last ||
        writes[next]->address != writes[next + 1]->address ||
        llvm::any_of(std::array{take, giveUp}, [&](simt::AccessOpInterface op) {
          return simt::getStoredBytes(op.getAccessedType()) != bytes;
        }))
      return {};
    sections.push_back({writes[next], writes[next + 1], first, last});
  }
  return sections;
}

/// A plain store before any barrier, which races with the atomics unless one parts them from it.
static bool setsUp(const Access &access) {
  return (isa<simt::StoreOp>(access.op) || access.startsEpoch) && access.counters.empty() &&
         llvm::all_of(access.phases[InWarp], [](const Phase &phase) { return phase.barrier == 0; });
}

void addLockRules(Inquiry &inquiry, OrderRules &rules) {
  llvm::MapVector<Value, SmallVector<const Access *>> writes;
  for (const Access &access : inquiry.trace.accesses)
    if (simt::AccessOpInterface op = access.op;
        isWrite(op) && (writes.contains(op.getBuffer()) || !setsUp(access)))
      writes[op.getBuffer()].push_back(&access);
  for (const auto &[buffer, own] : writes)
    if (std::vector<Section> sections = findSections(own); !sections.empty())
      rules.push_back(std::make_unique<Lock>(inquiry, std::move(sections)));
}

} // namespace kernelc::prover
