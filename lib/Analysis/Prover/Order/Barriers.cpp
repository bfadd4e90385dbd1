#include "Order/Barriers.h"

#include "kernelc/Dialect/Simt/IR/Simt.h"

using namespace mlir;

namespace kernelc::prover {

Level getGroup(Operation *collective) {
  if (simt::isBarrier(collective, simt::CollectiveScope::grid))
    return Level::Launch;
  return orders(collective, InBlock) ? Level::Block : Level::Warp;
}

Level getWidestGroup(Operation *collective) {
  return simt::isBarrier(collective, simt::CollectiveScope::cluster) ? Level::Launch
                                                                     : getGroup(collective);
}

Level getGroup(Reach reach) {
  return reach == InGrid                          ? Level::Launch
         : reach == InBlock || reach == InCluster ? Level::Block
                                                  : Level::Warp;
}

bool orders(Operation *op, Reach reach) {
  if (reach == InGrid)
    return simt::isBarrier(op, simt::CollectiveScope::grid);
  if (reach == InCluster)
    return simt::getCollectiveScope(op) >= simt::CollectiveScope::cluster;
  if (reach == InBlock && simt::isBarrier(op, simt::CollectiveScope::tile))
    return false;
  return simt::spansWarps(op) ||
         (reach == InWarp && simt::isBarrier(op, simt::CollectiveScope::warp));
}

void mergePhases(Terms &terms, Phases &into, const Phases &from, Term condition) {
  for (const Phase &phase : from) {
    const Term holds = terms.all({phase.condition, condition});
    auto *same = llvm::find_if(into, [&](const Phase &other) {
      return other.barrier == phase.barrier && other.iteration == phase.iteration;
    });
    if (same != into.end())
      same->condition = terms.any({same->condition, holds});
    else if (!holds->isFalse())
      into.push_back({phase.barrier, phase.iteration, holds});
  }
}

Phases substitute(Terms &terms, Phases phases, const Substitution &substitution) {
  for (Phase &phase : phases) {
    phase.condition = terms.substitute(phase.condition, substitution);
    for (Term &value : phase.iteration)
      value = terms.substitute(value, substitution);
  }
  return phases;
}

Phases findHeadPhases(Terms &terms, const Phases &before, const Phases &atEnd, unsigned standIn,
                      Term counter, function_ref<Term()> makeLast) {
  Phases ends;
  Term passesNone = terms.truth(false);
  for (const Phase &phase : atEnd) {
    if (phase.barrier == standIn)
      passesNone = phase.condition;
    else
      ends.push_back(phase);
  }
  auto passesNoneAt = [&](Term iteration) {
    return terms.substitute(passesNone, {{counter, iteration}});
  };
  const Term zero = terms.number(0), previous = terms.add(counter, -1);
  const Term last = passesNone->isFalse() ? previous : makeLast();
  // Of a run of iterations without a barrier only the ends are stated, which admits more pairs.
  Phases head;
  mergePhases(
      terms, head, before,
      terms.any({terms.isZero(counter), terms.all({passesNoneAt(zero), passesNoneAt(previous)})}));
  mergePhases(
      terms, head, substitute(terms, ends, {{counter, last}}),
      terms.all(
          {terms.le(zero, last), terms.le(last, previous),
           terms.any({terms.eq(last, previous),
                      terms.all({passesNoneAt(previous), passesNoneAt(terms.add(last, 1))})})}));
  return head;
}

void replaceStandIn(Terms &terms, Phases &phases, unsigned standIn, const Phases &head) {
  auto *open = llvm::find_if(phases, [&](const Phase &phase) { return phase.barrier == standIn; });
  if (open == phases.end())
    return;
  const Term condition = open->condition;
  phases.erase(open);
  mergePhases(terms, phases, head, condition);
}

} // namespace kernelc::prover
