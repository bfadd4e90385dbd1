// How many registers and cycles a schedule takes.

#include "Schedule.h"

using namespace mlir;

namespace kernelc::tile {

Timeline::Timeline(const Graph &graph, const Schedule &schedule)
    : round(static_cast<int64_t>(schedule.steps.size())), starts(graph.nodes.size()), ends(starts) {
  for (auto [position, step] : llvm::enumerate(schedule.steps)) {
    auto getTime = [&](bool isLater) {
      return static_cast<int64_t>(position) + (isLater ? round : 0);
    };
    if (step.node) {
      starts[*step.node] = getTime(schedule.late[*step.node]);
      ends[*step.node] = std::max(ends[*step.node], starts[*step.node]);
    }
    for (const Flight flight : step.finished)
      ends[flight.product] = getTime(flight.isCarried || schedule.late[flight.product]);
  }
}

/// It looks only at products and waits. Between those, ptxas interleaves the work on the elements,
/// so that a chain of maps takes no more than its ends.
static int64_t findMostRegisters(const Graph &graph, const Schedule &schedule) {
  const Timeline timeline(graph, schedule);
  const int64_t round = timeline.getRound();
  llvm::MapVector<Value, std::pair<int64_t, int64_t>> lives;
  auto getRoundStart = [&](Value value) { return graph.isLate(value, schedule.late) ? round : 0; };
  for (const Value argument : graph.block.getArguments())
    lives[argument] = {getRoundStart(argument), 0};
  for (auto [number, node] : llvm::enumerate(graph.nodes))
    for (const Value result : node.op->getResults())
      if (!isView(node.op) && !node.isForLoaders)
        lives[result] = {timeline.getStart(number), 0};
  auto use = [&](Value value, int64_t time) {
    if (auto *const life = lives.find(getViewSource(value)); life != lives.end())
      life->second.second = std::max(life->second.second, time);
  };
  for (auto [number, node] : llvm::enumerate(graph.nodes))
    for (auto [position, operand] : llvm::enumerate(node.operands))
      use(operand, position == 0 ? timeline.getEnd(number) : timeline.getStart(number));
  for (const Value yielded : graph.block.getTerminator()->getOperands())
    use(yielded, getRoundStart(yielded) + round);

  SmallVector<int64_t> changes(round + 1);
  for (auto [value, life] : lives) {
    const int64_t registers = countRegisters(value);
    for (int64_t begin = life.first; begin < life.second; begin += round - begin % round) {
      changes[begin % round] += registers;
      changes[std::min(round, begin % round + life.second - begin)] -= registers;
    }
  }
  int64_t most = 0, live = 0;
  for (auto [step, change] : llvm::zip(schedule.steps, changes)) {
    // A wait has not yet freed what its products read.
    most = std::max(most, step.node ? 0 : live);
    live += change;
    if (step.node && isa<MmaOp>(graph.nodes[*step.node].op))
      most = std::max(most, live);
  }
  return most + graph.outerRegisters;
}

/// The cycles of an iteration for a warp that has everything to itself, but `slowdown` times
/// slower.
static double simulate(const Graph &graph, const Schedule &schedule, double slowdown) {
  // From a product's last cycle to the first instruction after the wait.
  constexpr double latency = 60;
  double clock = 0, coresAreFree = 0, start = 0;
  SmallVector<double> finishes(graph.nodes.size()), earlier(finishes);
  for (int rounds = graph.loop ? 3 : 1; rounds > 0; --rounds) {
    start = std::max(clock, coresAreFree);
    earlier = finishes;
    for (const Step &step : schedule.steps) {
      for (const Flight flight : step.finished)
        clock = std::max(clock, (flight.isCarried ? earlier : finishes)[flight.product] + latency);
      if (!step.node)
        continue;
      const Node &node = graph.nodes[*step.node];
      if (node.isProduct)
        finishes[*step.node] = coresAreFree =
            std::max(clock, coresAreFree) + slowdown * node.cost.tensorCores;
      else if (!node.isForLoaders && !(node.isOpaque && node.op->getNumRegions() > 0))
        clock += slowdown * (node.cost.issue + node.cost.tensorCores);
    }
  }
  return std::max(clock, coresAreFree) - start;
}

/// How many groups of products start with no wait between them.
static int countTurns(const Graph &graph, const Schedule &schedule) {
  int turns = 0;
  bool hasTurn = false;
  for (const Step &step : schedule.steps)
    if (!step.node)
      hasTurn = false;
    else if (graph.nodes[*step.node].isProduct && !std::exchange(hasTurn, true))
      ++turns;
  return turns;
}

void evaluate(const Graph &graph, Schedule &schedule, double warps, double blocks) {
  schedule.registers = findMostRegisters(graph, schedule);
  Cost total;
  for (const Node &node : graph.nodes) {
    if (node.isForLoaders || (node.isOpaque && node.op->getNumRegions() > 0))
      continue;
    total.tensorCores += node.cost.tensorCores;
    total.issue += node.cost.issue;
    total.hasBarrier |= node.cost.hasBarrier;
  }
  // Warps that meet at barriers want the same unit at the same time. Others fill each other's gaps,
  // though never all of them.
  constexpr double unfilled = 0.25;
  const double alone = simulate(graph, schedule, total.hasBarrier ? warps : 1) / blocks;
  const double busiest = warps * std::max(total.tensorCores, total.issue);
  // Each turn at the tensor cores goes round all warpgroups, which holds up any beyond two.
  constexpr double handover = 60;
  schedule.cycles = std::max(alone, busiest) + unfilled * alone +
                    handover * std::max(warps - 2, 0.0) * countTurns(graph, schedule);
}

} // namespace kernelc::tile
