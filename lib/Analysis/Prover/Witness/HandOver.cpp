#include "Witness/HandOver.h"

#include "Order/Fences.h"
#include "Order/Lingering.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::prover {

/// Whether a thread may run `late` after `early`.
static bool mayFollow(Operation *early, Operation *late) {
  for (Operation *op = early->getParentOp(); op; op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op) && op->isAncestor(late))
      return true;
  return isBefore(early, late);
}

namespace {

class HandOver {
public:
  HandOver(Inquiry &inquiry, Distance distance) : inquiry(inquiry), distance(distance) {
    inquiry.kernel.walk([&](simt::FenceOp fence) { fences.push_back(fence); });
  }

  /// That a flag may be raised after `access`, by a release.
  Term mayRelease(Occurrence access) const {
    return findFlag(access, [&](Operation *own, Operation *flag) {
      return isWrite(flag) && mayFollow(own, flag) &&
             (releases(flag, distance) || hasFence(own, flag, releases));
    });
  }
  /// That a flag may be seen before `access`, by an acquire unless the access needs none.
  Term mayAcquire(Occurrence access) const {
    return findFlag(access, [&](Operation *own, Operation *flag) {
      return !flag->use_empty() && mayFollow(flag, own) &&
             (isWrite(own) || isStrong(own) || acquires(flag, distance) ||
              hasFence(flag, own, acquires));
    });
  }

  SmallVector<Operation *> fences;

private:
  bool hasFence(Operation *early, Operation *late, bool (*accepts)(Operation *, Distance)) const {
    return llvm::any_of(fences, [&](Operation *fence) {
      return accepts(fence, distance) && mayFollow(early, fence) && mayFollow(fence, late);
    });
  }
  bool isSeenAfar(const Access &flag) const;
  Term findFlag(Occurrence access, function_ref<bool(Operation *, Operation *)> serves) const;

  Inquiry &inquiry;
  Distance distance;
};

} // namespace

bool HandOver::isSeenAfar(const Access &flag) const {
  return distance != Distance::OtherBlock ||
         simt::AccessOpInterface(flag.op).getBuffer().getType().getMemory() != simt::Memory::shared;
}

/// A flag in shared memory reaches another block only through a second flag.
Term HandOver::findFlag(Occurrence access,
                        function_ref<bool(Operation *, Operation *)> serves) const {
  Terms &terms = inquiry.terms;
  Operation *own = access.access->op;
  SmallVector<Term> cases;
  for (const Access &flag : inquiry.trace.accesses) {
    if (!isStrong(flag.op) || !serves(own, flag.op))
      continue;
    if (!isSeenAfar(flag) && llvm::none_of(inquiry.trace.accesses, [&](const Access &relay) {
          return isStrong(relay.op) && isSeenAfar(relay) && serves(own, relay.op);
        }))
      continue;
    // Across a barrier, another thread may do it for this one.
    if (llvm::any_of(inquiry.trace.collectives, [&](const Collective &each) {
          return each.barrier != 0 && ((mayFollow(own, each.op) && mayFollow(each.op, flag.op)) ||
                                       (mayFollow(flag.op, each.op) && mayFollow(each.op, own)));
        }))
      return terms.truth(true);
    cases.push_back(access.move(
        terms.all(llvm::filter_to_vector(getConditions(flag.path.guards), [](Term guard) {
          return !guard->has(HasCounter | HasUnknown);
        }))));
  }
  return terms.any(cases);
}

/// Whether both run only after one wrapping counter gave them a certain number. No axiom keeps a
/// witness from giving them the same.
static bool dependOnOneDraw(const Trace &trace, const Access &first, const Access &second) {
  return llvm::any_of(trace.accesses, [&](const Access &draw) {
    auto update = dyn_cast<simt::AtomicUpdateOp>(*simt::AccessOpInterface(draw.op));
    auto isGuarded = [&](const Access &access) {
      bool found = false;
      forEachSubterm(getConditions(access.path.guards),
                     [&](Term term) { found |= term->symbol == draw.result->symbol; });
      return found;
    };
    return update && update.getKind() == LLVM::AtomicBinOp::uinc_wrap && draw.result &&
           draw.result->symbol && isGuarded(first) && isGuarded(second);
  });
}

/// Whether a third thread may pass on what it has waited for in a ring: through a barrier, or from
/// one pair of rings to the next.
static bool mayRelayRing(const Trace &trace, const Access &access) {
  constexpr size_t pair = 2;
  return access.progress.rings.size() > pair ||
         llvm::any_of(trace.collectives, [](const Collective &each) {
           return each.barrier != 0 &&
                  llvm::any_of(llvm::make_second_range(each.progress.rings),
                               [&](const RingProgress &ring) {
                                 return !simt::spansWarps(each.op) ||
                                        std::max({ring.waited->level, ring.acquired->level,
                                                  ring.drained->level}) > Level::Block;
                               });
         });
}

/// Whether a thread may wait for the group of `copy`, and then hand it on through a ring.
static bool mayRelayGroup(const Trace &trace, const Access &copy) {
  return isDeferred(copy) && !simt::hasMark<simt::RingMark>(copy.op) &&
         !copy.progress.rings.empty() && llvm::any_of(trace.accesses, [](const Access &each) {
           return each.progress.completed->range.high > 0;
         });
}

Term mayHandOver(Inquiry &inquiry, Distance distance, Occurrence first, Occurrence second) {
  Terms &terms = inquiry.terms;
  if (distance == Distance::SameThread)
    return terms.truth(false);
  if (dependOnOneDraw(inquiry.trace, *first.access, *second.access))
    return terms.truth(true);
  if (mayRelayRing(inquiry.trace, *first.access) || mayRelayGroup(inquiry.trace, *first.access) ||
      mayRelayGroup(inquiry.trace, *second.access))
    return terms.truth(true);
  const HandOver handOver(inquiry, distance);
  // The two may be the volatile flag itself.
  if (!handOver.fences.empty() && isStrong(first.access->op) && isStrong(second.access->op) &&
      (isWrite(first.access->op) != isWrite(second.access->op)) &&
      llvm::any_of(std::array{first, second}, [](Occurrence each) {
        return !isWrite(each.access->op) && each.access->op->getParentOfType<scf::WhileOp>();
      }))
    return terms.truth(true);
  return terms.any({terms.all({handOver.mayRelease(first), handOver.mayAcquire(second)}),
                    terms.all({handOver.mayRelease(second), handOver.mayAcquire(first)})});
}

} // namespace kernelc::prover
