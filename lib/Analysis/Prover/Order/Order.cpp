#include "Order/Order.h"

#include "Order/LastBlock.h"
#include "Order/Lingering.h"
#include "Order/Locks.h"

using namespace mlir;

namespace kernelc::prover {

Order::Order(Inquiry &inquiry, ArrayRef<const Fork *> exits)
    : inquiry(inquiry), exits(exits), hasCopies(llvm::any_of(inquiry.trace.accesses, isDeferred)) {
  if (hasCopies)
    rules.push_back(createProgramOrder(inquiry.terms));
  if (!inquiry.policy.fencesOrder)
    return;
  addLastBlockRules(inquiry, rules);
  addLockRules(inquiry, rules);
}

SmallVector<Distance> Order::getDistances(simt::BufferType type) const {
  SmallVector<Distance> distances;
  if (type.isSlice())
    distances.push_back(Distance::OtherBlock);
  distances.push_back(Distance::SameBlock);
  if (inquiry.launch.tile)
    distances.push_back(Distance::SameTile);
  if (inquiry.trace.hasWarpBarriers)
    distances.push_back(Distance::SameWarp);
  if (hasCopies)
    distances.push_back(Distance::SameThread);
  return distances;
}

Term Order::areApart(Distance distance, Move inSecond) const {
  Terms &terms = inquiry.terms;
  const Launch &launch = inquiry.launch;
  if (distance == Distance::SameThread)
    return terms.truth(true);
  const ArrayRef<Term> ids = distance == Distance::OtherBlock ? launch.block : launch.thread;
  SmallVector<Term> parts{terms.negate(terms.eq(ids, llvm::map_to_vector(ids, inSecond)))};
  if (distance == Distance::OtherBlock)
    return parts.front();
  auto addWhetherSame = [&](Term number, bool isSame) {
    const Term same = terms.eq(number, inSecond(number));
    parts.push_back(isSame ? same : terms.negate(same));
  };
  if (launch.tile)
    addWhetherSame(launch.tile, distance != Distance::SameBlock);
  if (inquiry.trace.hasWarpBarriers)
    addWhetherSame(launch.warp, distance == Distance::SameWarp);
  if (distance == Distance::SameWarp && launch.partner)
    parts.append({terms.eq(launch.partner, inSecond(launch.lane)),
                  terms.eq(inSecond(launch.partner), launch.lane)});
  return terms.all(parts);
}

static Reach getReach(Distance distance) {
  switch (distance) {
  case Distance::OtherBlock:
    return InGrid;
  case Distance::SameBlock:
    return InBlock;
  case Distance::SameTile:
    return InTile;
  case Distance::SameWarp:
  case Distance::SameThread:
    return InWarp;
  }
  llvm_unreachable("unknown distance");
}

std::map<unsigned, SmallVector<Order::Member, 1>>
Order::groupByBarrier(ArrayRef<const Access *> accesses, Distance distance) const {
  const Reach reach = getReach(distance);
  std::map<unsigned, SmallVector<Member, 1>> groups;
  for (const Access *access : accesses) {
    Phases phases = access->phases[reach];
    if (isDeferred(*access))
      phases.append(findPhasesOfCopy(inquiry, *access, reach));
    if (!exits.empty() && distance != Distance::SameThread)
      phases.append(findPhasesAfterExit(inquiry, *access, reach, exits));
    for (Phase &phase : phases)
      groups[phase.barrier].push_back({access, std::move(phase)});
  }
  return groups;
}

bool Order::isOrdered(Term conflict, Distance distance, Occurrence first, Occurrence second) const {
  Terms &terms = inquiry.terms;
  for (const std::unique_ptr<OrderRule> &rule : rules) {
    const Term ordered = rule->orders(distance, first, second);
    if (ordered->isFalse())
      continue;
    if (const Term escapes = terms.all({conflict, terms.negate(ordered)});
        !inquiry.isImpossible(escapes) && inquiry.solver.decide(escapes) != Answer::Impossible)
      continue;
    rule->assume(first, second);
    return true;
  }
  return false;
}

Term Order::areUnordered(Distance distance, Occurrence first, Occurrence second) const {
  return distance == Distance::SameThread
             ? inquiry.terms.negate(rules.front()->orders(distance, first, second))
             : inquiry.terms.truth(true);
}

bool Order::treatsAlike(const Access &a, const Access &b) const {
  return llvm::all_of(rules, [&](const auto &rule) { return rule->treatsAlike(a, b); });
}

} // namespace kernelc::prover
