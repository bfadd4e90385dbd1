// Enumerates a block's strategies, and is the pass that schedules each block of a form.

#include "../Steps.h"
#include "Schedule.h"

#include "kernelc/Dialect/Simt/IR/Hopper.h"

#include <cmath>

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_SCHEDULEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class Search {
public:
  Search(const Graph &graph, int64_t registers, int64_t threads);
  Schedule run();

private:
  void tryOrders(Strategy &strategy);
  void tryVariants(Strategy strategy);
  void tryOut(const Strategy &strategy);
  bool hasEarlyWork(const BitVector &late) const;

  const Graph &graph;
  int64_t registers;
  double warps, blocks;
  /// For each node, a bit for each of the first products that it needs.
  SmallVector<uint64_t> neededProducts;
  std::optional<Schedule> best;
  /// How many more nodes may be scheduled. It bounds the time for any block.
  int64_t budget = 100'000;
};

} // namespace

/// With more, only the order of the program is tried.
static constexpr size_t mostProducts = 8;

Search::Search(const Graph &graph, int64_t registers, int64_t threads)
    : graph(graph), registers(registers),
      warps(std::max(static_cast<double>(threads) / simt::warpgroupThreads, 1.0)),
      blocks(threads <= simt::warpgroupThreads ? 2 : 1), neededProducts(graph.nodes.size()) {
  for (auto [bit, product] : llvm::enumerate(ArrayRef(graph.products).take_front(mostProducts))) {
    for (const unsigned number : llvm::seq<unsigned>(product + 1, graph.nodes.size()))
      for (const unsigned need : graph.nodes[number].needs)
        if (need == product || (neededProducts[need] >> bit & 1) != 0)
          neededProducts[number] |= uint64_t{1} << bit;
  }
}

void Search::tryOut(const Strategy &strategy) {
  budget -= static_cast<int64_t>(graph.nodes.size());
  FailureOr<Schedule> schedule = followStrategy(graph, strategy);
  if (failed(schedule))
    return;
  evaluate(graph, *schedule, warps, blocks);
  // Simpler strategies come first. Late nodes also cost a prologue, and hold slots for longer.
  const double gain = strategy.late.any() && best && best->late.none() ? 0.97 : 0.99;
  if (!best || (best->registers > registers
                    ? schedule->registers < best->registers
                    : schedule->registers <= registers && schedule->cycles < gain * best->cycles))
    best = std::move(*schedule);
}

void Search::tryVariants(Strategy strategy) {
  for (const int64_t spare : {4, 16}) {
    strategy.spareRegisters = spare;
    for (const bool other : {false, true}) {
      strategy.carries = other && strategy.late.none();
      strategy.reusesOperands = !other || strategy.late.none();
      tryOut(strategy);
    }
  }
}

/// Extends the order in each way that keeps the dependences within one iteration.
void Search::tryOrders(Strategy &strategy) {
  if (strategy.order.size() == graph.products.size())
    return tryVariants(strategy);
  for (const unsigned product : graph.products) {
    const bool isReady = llvm::all_of(llvm::enumerate(graph.products), [&](auto other) {
      return (neededProducts[product] >> other.index() & 1) == 0 ||
             strategy.late[other.value()] != strategy.late[product] ||
             llvm::is_contained(strategy.order, other.value());
    });
    if (!isReady || llvm::is_contained(strategy.order, product) || budget < 0)
      continue;
    strategy.order.push_back(product);
    tryOrders(strategy);
    strategy.order.pop_back();
  }
}

bool Search::hasEarlyWork(const BitVector &late) const {
  return llvm::any_of(llvm::enumerate(graph.nodes), [&](auto node) {
    return !late[node.index()] && llvm::any_of(node.value().op->getResults(), [](Value result) {
      return countRegisters(result) >= 8;
    });
  });
}

Schedule Search::run() {
  // With no order given, each product starts where the program has it.
  Strategy strategy{.late = BitVector(graph.nodes.size())};
  tryOut(strategy);
  if (!graph.loop || graph.products.empty())
    return std::move(*best);
  if (graph.products.size() > mostProducts) {
    strategy.order = graph.products;
    tryVariants(strategy);
    return std::move(*best);
  }
  tryOrders(strategy);

  SmallVector<BitVector> tried;
  const uint64_t subsets = isa<scf::ForOp>(graph.loop) ? uint64_t{1} << graph.products.size() : 1;
  for (uint64_t subset = subsets - 1; subset > 0 && budget >= 0; --subset) {
    SmallVector<unsigned> products;
    for (auto [bit, product] : llvm::enumerate(graph.products))
      if ((subset >> bit & 1) != 0)
        products.push_back(product);
    const FailureOr<BitVector> late = graph.findLateNodes(products);
    if (failed(late) || llvm::is_contained(tried, *late) || !hasEarlyWork(*late))
      continue;
    strategy.late = tried.emplace_back(*late);
    tryOrders(strategy);
  }
  return std::move(*best);
}

Schedule findSchedule(const Graph &graph, int64_t registers, int64_t threads) {
  return Search(graph, registers, threads).run();
}

ScheduleEstimate schedule(simt::KernelOp form) {
  const RolePlan roles(form);
  SmallVector<Block *> blocks;
  form->walk([&](Block *block) {
    if (llvm::any_of(*block, [](Operation &op) { return isa<MmaOp>(op) || getFetcher(&op); }) ||
        (getForm(form) == Form::tma && block->getParentOp() == form))
      blocks.push_back(block);
  });
  // Where registers are scarce, ptxas recomputes more of its scalars.
  const int64_t forTiles = roles.consumerRegisters - std::min<int64_t>(RolePlan::scalarRegisters,
                                                                       roles.consumerRegisters / 5);
  ScheduleEstimate estimate;
  for (Block *block : blocks) {
    const Graph graph(*block);
    const Schedule best = findSchedule(graph, forTiles, roles.consumers);
    constexpr double iterations = 32;
    estimate.cycles += best.cycles * std::pow(iterations, getLoopDepth(block->getTerminator()));
    estimate.registers = std::max(estimate.registers, best.registers);
    rewrite(graph, best);
  }
  return estimate;
}

namespace {

struct SchedulePass : impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override { llvm::for_each(getTileKernels(getOperation()), schedule); }
};

} // namespace
} // namespace kernelc::tile
