#include "Order/Order.h"

#include "Order/Flags.h"
#include "Order/LastBlock.h"
#include "Order/Lingering.h"
#include "Order/Locks.h"
#include "Order/Rings.h"
#include "Search/Excuses.h"

using namespace mlir;

namespace kernelc::prover {

Order::Order(Inquiry &inquiry, ArrayRef<const Fork *> exits)
    : inquiry(inquiry), exits(exits), hasCopies(llvm::any_of(inquiry.trace.accesses, isDeferred)) {
  if (hasCopies)
    rules.push_back(createProgramOrder(inquiry.terms));
  addRingRules(inquiry, rules);
  exactRules = rules.size();
  // These let one thread release or acquire for all those at a barrier, which then must be all.
  if (llvm::any_of(exits, [](const Fork *exit) {
        return isa<simt::BarrierOp, simt::BarrierCountOp>(exit->collective);
      }))
    return;
  addLastBlockRules(inquiry, rules);
  addLockRules(inquiry, rules);
  addFlagRules(inquiry, rules);
}

SmallVector<Distance> Order::getDistances(Value buffer) const {
  SmallVector<Distance> distances;
  auto shared = buffer.getDefiningOp<simt::SharedOp>();
  if (!shared)
    distances.push_back(Distance::OtherBlock);
  if (inquiry.launch.cluster && (!shared || shared.getDistributed()))
    distances.push_back(Distance::SameCluster);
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
  const ArrayRef<Term> ids = crossesBlocks(distance) ? launch.block : launch.thread;
  SmallVector<Term> parts{terms.negate(terms.eq(ids, llvm::map_to_vector(ids, inSecond)))};
  if (launch.cluster && crossesBlocks(distance)) {
    const std::array<Term, 3> cluster{launch.cluster, launch.block[1], launch.block[2]};
    const Term same = terms.eq(cluster, llvm::map_to_vector(cluster, inSecond));
    parts.push_back(distance == Distance::SameCluster ? same : terms.negate(same));
  }
  if (crossesBlocks(distance))
    return terms.all(parts);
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
  case Distance::SameCluster:
    return InCluster;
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

const OrderRule *Order::findRule(Term conflict, Distance distance, Occurrence first,
                                 Occurrence second) const {
  Terms &terms = inquiry.terms;
  for (const std::unique_ptr<OrderRule> &rule : rules) {
    const Term ordered = rule->orders(distance, first, second);
    if (ordered->isFalse())
      continue;
    if (const Term escapes = terms.all({conflict, terms.negate(ordered)});
        !inquiry.isImpossible(escapes) && !excuseTickets(inquiry, escapes) &&
        inquiry.solver.decide(escapes) != Answer::Impossible)
      continue;
    rule->assume(first, second);
    return rule.get();
  }
  return nullptr;
}

Term Order::areUnordered(Distance distance, Occurrence first, Occurrence second) const {
  SmallVector<Term> ways;
  for (const std::unique_ptr<OrderRule> &rule : ArrayRef(rules).take_front(exactRules))
    ways.push_back(rule->orders(distance, first, second));
  return inquiry.terms.negate(inquiry.terms.any(ways));
}

bool Order::treatsAlike(const Access &a, const Access &b) const {
  return llvm::all_of(rules, [&](const auto &rule) { return rule->treatsAlike(a, b); });
}

} // namespace kernelc::prover
