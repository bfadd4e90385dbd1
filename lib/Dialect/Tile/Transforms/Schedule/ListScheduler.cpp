// Starts each product as early as its turn allows, and waits for one only when something needs it.

#include "Schedule.h"

#include <deque>

using namespace mlir;

namespace kernelc::tile {
namespace {

class ListScheduler {
public:
  ListScheduler(const Graph &graph, const Strategy &strategy, ArrayRef<unsigned> carried);
  Schedule run();

private:
  /// Whether `need` of `node` has yet to run in this round.
  bool isOpen(unsigned need, unsigned node) const {
    return !done[need] && strategy.late[need] == strategy.late[node];
  }
  /// The open nodes that `node` needs, in program order; with `onlyLazy`, through lazy ones alone.
  SmallVector<unsigned> findOpenNeeds(unsigned node, bool onlyLazy) const;
  bool mustFinishBefore(Flight flight, unsigned node) const;
  /// How many of the products in flight must be finished before `node` and its lazy needs can run.
  size_t countBlockers(unsigned node) const;
  int64_t getGrowth(unsigned node) const;

  void emit(unsigned node);
  void emitWithNeeds(unsigned node);
  void emitUnblocked(unsigned node);
  void wait(size_t count);
  void bringForward(int64_t mostGrowth);

  const Graph &graph;
  const Strategy &strategy;
  Schedule schedule;
  BitVector done;
  std::deque<Flight> flights;
};

} // namespace

ListScheduler::ListScheduler(const Graph &graph, const Strategy &strategy,
                             ArrayRef<unsigned> carried)
    : graph(graph), strategy(strategy), done(graph.nodes.size()) {
  schedule.late = strategy.late;
  for (const unsigned product : carried)
    flights.push_back({product, /*isCarried=*/true});
}

SmallVector<unsigned> ListScheduler::findOpenNeeds(unsigned node, bool onlyLazy) const {
  SetVector<unsigned> found;
  found.insert(node);
  for (size_t next = 0; next < found.size(); ++next)
    if (next == 0 || !onlyLazy || graph.nodes[found[next]].isLazy)
      for (const unsigned need : graph.nodes[found[next]].needs)
        if (isOpen(need, node))
          found.insert(need);
  SmallVector<unsigned> needs(found.getArrayRef().drop_front());
  llvm::sort(needs);
  return needs;
}

/// A selection by position folds away in most registers, and leaves them to its operand.
static bool isSelectedFrom(Value tile, Operation *source) {
  auto map = getViewSource(tile).getDefiningOp<MapOp>();
  if (!map)
    return false;
  Block &body = map->getRegion(0).front();
  auto select = body.getTerminator()->getOperand(0).getDefiningOp<arith::SelectOp>();
  return select && llvm::any_of(body.getArguments(), [&](BlockArgument element) {
           return llvm::is_contained(select->getOperands(), element) &&
                  getViewSource(map->getOperand(element.getArgNumber())).getDefiningOp() == source;
         });
}

bool ListScheduler::mustFinishBefore(Flight flight, unsigned number) const {
  const Node &node = graph.nodes[number], &product = graph.nodes[flight.product];
  if (node.isOpaque)
    return true;
  const bool sameIteration =
      !flight.isCarried && strategy.late[number] == strategy.late[flight.product];
  // An earlier iteration's product still reads the registers of its left operand.
  // With two sets of more than these, ptxas runs one product at a time.
  constexpr int64_t mostDoubled = 16;
  if (!sameIteration) {
    const Value left = product.op->getOperand(0);
    if (isShared(left))
      return false;
    if (getViewSource(left).getDefiningOp() == node.op)
      return flight.isCarried || strategy.reusesOperands || countRegisters(left) > mostDoubled;
    return isSelectedFrom(left, node.op);
  }
  return product.successor != number && llvm::any_of(node.operands, [&](Value operand) {
           return getViewSource(operand).getDefiningOp() == product.op;
         });
}

size_t ListScheduler::countBlockers(unsigned node) const {
  if (flights.empty())
    return 0;
  SmallVector<unsigned> all = findOpenNeeds(node, /*onlyLazy=*/true);
  // A view does nothing, and its user speaks for it.
  llvm::erase_if(all, [&](unsigned need) { return isView(graph.nodes[need].op); });
  all.push_back(node);
  size_t count = flights.size();
  while (count > 0 && llvm::none_of(all, [&](unsigned each) {
           return mustFinishBefore(flights[count - 1], each);
         }))
    --count;
  return count;
}

/// How many more registers are taken after the node than before.
int64_t ListScheduler::getGrowth(unsigned number) const {
  const Node &node = graph.nodes[number];
  auto isOver = [&](Operation *user) {
    const std::optional<unsigned> other = graph.findNode(user);
    return other == number ||
           (other && done[*other] && !graph.nodes[*other].isProduct && !isView(user));
  };
  int64_t growth = 0;
  for (const Value result : node.op->getResults())
    growth += countRegisters(result);
  for (Value operand : node.op->getOperands())
    if (operand.getParentBlock() == &graph.block && llvm::all_of(operand.getUsers(), isOver))
      growth -= countRegisters(operand);
  return growth;
}

void ListScheduler::emitUnblocked(unsigned node) {
  SmallVector<unsigned> all = findOpenNeeds(node, /*onlyLazy=*/true);
  all.push_back(node);
  for (const unsigned each : all) {
    schedule.steps.push_back({each});
    done.set(each);
  }
  if (graph.nodes[node].isProduct)
    flights.push_back({node});
}

void ListScheduler::wait(size_t count) {
  if (count == 0)
    return;
  Step step{.finished = {flights.begin(), flights.begin() + static_cast<ptrdiff_t>(count)}};
  flights.erase(flights.begin(), flights.begin() + static_cast<ptrdiff_t>(count));
  step.pending = flights.size();
  schedule.steps.push_back(std::move(step));
}

/// Runs what is ready, and takes at most so many more registers.
void ListScheduler::bringForward(int64_t mostGrowth) {
  int64_t spare = std::max<int64_t>(2 * mostGrowth, 0);
  for (auto [number, node] : llvm::enumerate(graph.nodes)) {
    if (done[number] || node.isProduct || (node.isLazy && !isa<ConvertOp>(node.op)) ||
        llvm::any_of(node.needs, [&](unsigned need) {
          return isOpen(need, number) && !graph.nodes[need].isLazy;
        }))
      continue;
    int64_t growth = getGrowth(number);
    bool isReady = countBlockers(number) == 0;
    for (const unsigned need : findOpenNeeds(number, /*onlyLazy=*/true)) {
      growth += getGrowth(need);
      isReady &= graph.nodes[need].isLazy;
    }
    if (!isReady || growth > std::min(spare, mostGrowth))
      continue;
    spare -= growth;
    emitUnblocked(number);
  }
}

void ListScheduler::emit(unsigned node) {
  if (countBlockers(node) > 0 && graph.loop)
    bringForward(strategy.spareRegisters);
  if (done[node])
    return;
  wait(countBlockers(node));
  emitUnblocked(node);
}

void ListScheduler::emitWithNeeds(unsigned node) {
  for (const unsigned need : findOpenNeeds(node, /*onlyLazy=*/false))
    if (!graph.nodes[need].isLazy && !done[need])
      emit(need);
  if (graph.nodes[node].isProduct && graph.loop)
    bringForward(-1);
  emit(node);
}

Schedule ListScheduler::run() {
  // Tiles can share a slot only if all their places are known when it is acquired.
  if (graph.loop)
    for (auto [number, node] : llvm::enumerate(graph.nodes))
      if (getFetcher(node.op) && !node.isOrdered)
        for (const Value index : node.operands)
          if (const std::optional<unsigned> source = graph.findDefinition(index);
              source &&
              llvm::none_of(findOpenNeeds(*source, /*onlyLazy=*/false),
                            [&](unsigned need) {
                              return graph.nodes[need].isProduct || graph.nodes[need].isOrdered;
                            }) &&
              graph.nodes[*source].op->getNumRegions() == 0)
            emitWithNeeds(*source);

  for (const unsigned product : strategy.order)
    emitWithNeeds(product);
  // This bounds how long a slot is held.
  wait(llvm::count_if(flights, [](Flight flight) { return flight.isCarried; }));
  for (auto [number, node] : llvm::enumerate(graph.nodes))
    if (!node.isLazy && !done[number])
      emit(number);

  size_t due = flights.size();
  while (strategy.carries && due > 0 && graph.nodes[flights[due - 1].product].mayOutliveIteration)
    --due;
  wait(due);
  for (const unsigned number : llvm::seq<unsigned>(graph.nodes.size()))
    if (!done[number])
      emitUnblocked(number);
  for (const Flight flight : flights)
    schedule.carried.push_back(flight.product);
  return std::move(schedule);
}

FailureOr<Schedule> followStrategy(const Graph &graph, const Strategy &strategy) {
  Schedule first = ListScheduler(graph, strategy, {}).run();
  if (first.carried.empty())
    return first;
  Schedule steady = ListScheduler(graph, strategy, first.carried).run();
  if (steady.carried != first.carried)
    return failure();
  return steady;
}

} // namespace kernelc::tile
