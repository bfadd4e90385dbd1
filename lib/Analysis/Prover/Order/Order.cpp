#include "Order/Order.h"

#include "Order/LastBlock.h"

using namespace mlir;

namespace kernelc::prover {

Order::Order(Inquiry &inquiry) : inquiry(inquiry) {
  if (!inquiry.policy.fencesOrder)
    return;
  for (const Access &access : inquiry.trace.accesses)
    if (std::unique_ptr<OrderRule> rule = LastBlock::recognise(inquiry, access))
      rules.push_back(std::move(rule));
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
  return distances;
}

Term Order::areApart(Distance distance, MoveToSecond inSecond) const {
  Terms &terms = inquiry.terms;
  const Launch &launch = inquiry.launch;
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
    return InWarp;
  }
  llvm_unreachable("unknown distance");
}

std::map<unsigned, SmallVector<Order::Member>>
Order::groupByBarrier(ArrayRef<const Access *> accesses, Distance distance) const {
  std::map<unsigned, SmallVector<Member>> groups;
  for (const Access *access : accesses)
    for (const Phase &phase : access->phases[getReach(distance)])
      groups[phase.barrier].push_back({access, &phase});
  return groups;
}

bool Order::isOrdered(Term conflict, Distance distance, Occurrence first, Occurrence second,
                      MoveToSecond inSecond) const {
  Terms &terms = inquiry.terms;
  for (const std::unique_ptr<OrderRule> &rule : rules) {
    const Term ordered = rule->orders(distance, first, second, inSecond);
    if (ordered->isFalse() || !inquiry.isImpossible(terms.all({conflict, terms.negate(ordered)})))
      continue;
    if (const std::optional<Assumption> assumption = rule->getAssumption())
      inquiry.assume(*assumption);
    return true;
  }
  return false;
}

bool Order::treatsAlike(const Access &a, const Access &b) const {
  return llvm::all_of(rules, [&](const auto &rule) { return rule->treatsAlike(a, b); });
}

} // namespace kernelc::prover
