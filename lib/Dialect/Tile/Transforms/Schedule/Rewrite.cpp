// Writes a schedule into the IR: its order, its waits, and for late nodes a prologue and an
// epilogue.

#include "../Steps.h"
#include "Schedule.h"

#include "kernelc/Dialect/Simt/IR/Hopper.h"

using namespace mlir;

namespace kernelc::tile {

/// Adds a branch on whether `loop` has any iteration, which replaces it. Leaves the builder in the
/// empty block for when it has.
static void branchOnEntry(ImplicitLocOpBuilder &builder, Operation *loop) {
  builder.setInsertionPoint(loop);
  Value runs;
  SmallVector<Value> otherwise;
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    runs = arith::CmpIOp::create(
        builder, counted.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
        counted.getLowerBound(), counted.getUpperBound());
    otherwise = counted.getInitArgs();
  } else {
    auto general = cast<scf::WhileOp>(loop);
    IRMapping first;
    first.map(general.getBeforeArguments(), general.getInits());
    for (Operation &op : general.getBeforeBody()->without_terminator())
      builder.clone(op, first);
    runs = first.lookupOrDefault(general.getConditionOp().getCondition());
    for (const Value passed : general.getConditionOp().getArgs())
      otherwise.push_back(first.lookupOrDefault(passed));
  }
  auto branch = scf::IfOp::create(builder, loop->getResultTypes(), runs, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  loop->replaceAllUsesWith(branch);
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, otherwise);
  builder.setInsertionPointToStart(branch.thenBlock());
}

static void addStagedOperands(Operation *product, SetVector<Value> &reads) {
  for (const Value operand : product->getOperands())
    if (getStaging(operand))
      reads.insert(getViewSource(operand));
}

namespace {

class Rewriter {
public:
  Rewriter(const Graph &graph, const Schedule &schedule)
      : graph(graph), schedule(schedule),
        form(graph.block.getTerminator()->getParentOfType<simt::KernelOp>()),
        builder(graph.block.getParentOp()->getLoc(), form.getContext()) {}
  void run();

private:
  void addWait(ArrayRef<Flight> flights, unsigned pending, bool isPinned, const BitVector &started);
  void addPin(unsigned node, unsigned inFlight);
  void addSteps();
  bool takesTurns();
  void addTurns();
  void finishCarried(ArrayRef<Value> sums, ArrayRef<ChannelOp> held);

  /// Copies the early ops for one iteration, the late ones for the iteration before, or both.
  void copyRound(IRMapping *early, IRMapping *late);
  void expand(ArrayRef<bool> carriesLate);

  const Graph &graph;
  const Schedule &schedule;
  simt::KernelOp form;
  ImplicitLocOpBuilder builder;
  Program program;
  /// For each wait, the newest product that it finishes.
  DenseMap<Operation *, Operation *> awaited;
};

} // namespace

/// For `flights` of one iteration.
void Rewriter::addWait(ArrayRef<Flight> flights, unsigned pending, bool isPinned,
                       const BitVector &started) {
  SmallVector<Value> sums;
  SetVector<Value> reads;
  for (const Flight flight : flights) {
    const Node &node = graph.nodes[flight.product];
    if (flight.isCarried)
      continue;
    addStagedOperands(node.op, reads);
    if (!node.successor || !started[*node.successor] ||
        schedule.late[*node.successor] != schedule.late[flight.product])
      sums.push_back(node.op->getResult(0));
  }
  auto await = AwaitOp::create(builder, ValueRange(sums).getTypes(), pending, sums,
                               reads.getArrayRef(), isPinned);
  for (auto [sum, finished] : llvm::zip(sums, await.getResults()))
    sum.replaceAllUsesExcept(finished, await);
  awaited[await] = graph.nodes[flights.back().product].op;
  program.back().push_back({await, schedule.late[flights.back().product]});
}

/// LLVM and ptxas would put off work that only the next iteration needs, and so keep its operands
/// in registers during a later product. A wait that finishes nothing holds it in place.
void Rewriter::addPin(unsigned node, unsigned inFlight) {
  constexpr int64_t manyRegisters = 32;
  for (const Carried &each : graph.carried) {
    Value tile = getViewSource(each.yielded);
    if (tile.getDefiningOp() != graph.nodes[node].op || !isa<MapOp>(graph.nodes[node].op) ||
        getTileType(tile).getElement() != Element::f32 || countRegisters(tile) < manyRegisters)
      continue;
    auto pin =
        AwaitOp::create(builder, tile.getType(), inFlight, tile, ValueRange(), /*pinned=*/true);
    tile.replaceAllUsesExcept(pin.getResult(0), pin);
    program.back().push_back({pin, schedule.late[node]});
  }
}

void Rewriter::addSteps() {
  BitVector started(graph.nodes.size());
  double work = 0;
  const Step *lastProduct = schedule.steps.begin();
  for (const Step &step : schedule.steps)
    lastProduct = step.node && graph.nodes[*step.node].isProduct ? &step : lastProduct;
  unsigned inFlight = schedule.carried.size();
  for (const Step &step : schedule.steps) {
    program.emplace_back();
    if (step.node) {
      const Node &node = graph.nodes[*step.node];
      started.set(*step.node);
      work = node.isProduct ? 0 : work + node.cost.issue;
      inFlight += node.isProduct ? 1 : 0;
      program.back().push_back({node.op, schedule.late[*step.node]});
      if (node.isProduct)
        cast<MmaOp>(node.op).setAsync(true);
      else if (&step < lastProduct)
        addPin(*step.node, inFlight);
      continue;
    }
    inFlight = step.pending;
    // A short product is done by the time that the work gets going, which is then better off mixed
    // with what follows the wait.
    constexpr double shortProduct = 256, muchWork = 128;
    bool isPinned = std::exchange(work, 0) >= muchWork &&
                    graph.nodes[step.finished.back().product].cost.tensorCores > shortProduct;
    for (ArrayRef<Flight> rest = step.finished; !rest.empty(); isPinned = false) {
      const ArrayRef<Flight> alike = rest.take_while([&](Flight flight) {
        return schedule.late[flight.product] == schedule.late[rest.front().product];
      });
      rest = rest.drop_front(alike.size());
      addWait(alike, step.pending + rest.size(), isPinned, started);
    }
  }
}

/// Left alone, warpgroups stay in step, and all do their other work at once.
bool Rewriter::takesTurns() {
  if (!graph.loop || graph.products.empty() || form.getBlockThreads() <= simt::warpgroupThreads)
    return false;
  Cost total;
  for (const Node &node : graph.nodes) {
    total.tensorCores += node.cost.tensorCores;
    total.issue += node.isForLoaders ? 0 : node.cost.issue;
    total.hasBarrier |= node.cost.hasBarrier || node.isOpaque;
  }
  constexpr double littleWork = 0.1;
  return !total.hasBarrier && total.issue > littleWork * total.tensorCores;
}

/// A turn spans the products that start with no wait between them.
void Rewriter::addTurns() {
  auto startsProduct = [&](size_t position) {
    const std::optional<unsigned> node = schedule.steps[position].node;
    return node && graph.nodes[*node].isProduct;
  };
  for (size_t first = 0; first < program.size(); ++first) {
    if (!startsProduct(first))
      continue;
    size_t last = first;
    for (size_t next = first; next < program.size() && schedule.steps[next].node; ++next)
      last = startsProduct(next) ? next : last;
    program[first].insert(program[first].begin(), {TurnOp::create(builder, /*ends=*/false)});
    program[last].push_back({TurnOp::create(builder, /*ends=*/true)});
    first = last;
  }
  addNote(form, "warpgroups take turns at the tensor cores");
}

/// If the wait also followed the path without an iteration, ptxas would take the sums' first values
/// for writes to a product in flight.
void Rewriter::finishCarried(ArrayRef<Value> sums, ArrayRef<ChannelOp> held) {
  branchOnEntry(builder, graph.loop);
  graph.loop->remove();
  builder.insert(graph.loop);
  SetVector<Value> reads;
  for (const unsigned product : schedule.carried)
    addStagedOperands(graph.nodes[product].op, reads);
  auto await = AwaitOp::create(builder, ValueRange(sums).getTypes(), 0, sums, reads.getArrayRef());
  for (ChannelOp channel : held) {
    auto users = channel->getUsers();
    builder.clone(**llvm::find_if(users, llvm::IsaPred<ReleaseOp>))
        ->setAttr("keep", builder.getI32IntegerAttr(0));
  }
  SmallVector<Value> results(graph.loop->getResults());
  for (auto [sum, finished] : llvm::zip(sums, await.getResults()))
    results[cast<OpResult>(sum).getResultNumber()] = finished;
  scf::YieldOp::create(builder, results);
}

void Rewriter::copyRound(IRMapping *early, IRMapping *late) {
  SmallVector<Operation *> started;
  for (const ArrayRef<Line> lines : program) {
    for (const Line &line : lines) {
      IRMapping *mapping = line.isLate ? late : early;
      if (!mapping || (isa<TurnOp>(line.op) && !late))
        continue;
      Operation *copy = builder.clone(*line.op, *mapping);
      if (auto mma = dyn_cast<MmaOp>(copy); mma && mma.getAsync())
        started.push_back(line.op);
      if (auto await = dyn_cast<AwaitOp>(copy); await && awaited.contains(line.op)) {
        await.setPending(started.end() - llvm::find(started, awaited.lookup(line.op)) - 1);
        await.setPinned(await.getPinned() && early && late);
      }
    }
  }
}

/// The new loop carries what the old one did, and then what the late ops need of the early ones.
void Rewriter::expand(ArrayRef<bool> carriesLate) {
  auto loop = cast<scf::ForOp>(graph.loop);
  DenseSet<Value> lateValues;
  for (auto [argument, isLate] : llvm::zip(loop.getRegionIterArgs(), carriesLate))
    if (isLate)
      lateValues.insert(argument);
  SetVector<Value> handedOn;
  for (const ArrayRef<Line> lines : program) {
    for (const Line &line : llvm::make_filter_range(lines, std::mem_fn(&Line::isLate))) {
      line.op->walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          if (operand.getParentBlock() == loop.getBody() && !lateValues.contains(operand))
            handedOn.insert(operand);
      });
      lateValues.insert_range(line.op->getResults());
    }
  }

  // Each gives the state after it. Without a counter, there are no early ops.
  auto emitRound = [&](Value counter, ValueRange state, bool withLate) {
    IRMapping early, late;
    early.map(loop.getInductionVar(), counter);
    early.map(loop.getRegionIterArgs(), state);
    late.map(loop.getRegionIterArgs(), state);
    late.map(handedOn, state.drop_front(carriesLate.size()));
    copyRound(counter ? &early : nullptr, withLate ? &late : nullptr);
    SmallVector<Value> next(state.take_front(carriesLate.size()));
    for (auto [value, yielded, isLate] : llvm::zip(next, loop.getYieldedValues(), carriesLate))
      if (isLate ? withLate : counter != nullptr)
        value = (isLate ? late : early).lookupOrDefault(yielded);
    for (const Value value : counter ? handedOn.getArrayRef() : ArrayRef<Value>())
      next.push_back(early.lookup(value));
    return next;
  };
  branchOnEntry(builder, loop);
  const SmallVector<Value> first =
      emitRound(loop.getLowerBound(), loop.getInitArgs(), /*withLate=*/false);
  auto rest = scf::ForOp::create(
      builder, arith::AddIOp::create(builder, loop.getLowerBound(), loop.getStep()),
      loop.getUpperBound(), loop.getStep(), first,
      [&](OpBuilder &, Location, Value counter, ValueRange state) {
        scf::YieldOp::create(builder, emitRound(counter, state, /*withLate=*/true));
      },
      loop.getUnsignedCmp());
  scf::YieldOp::create(builder, emitRound(nullptr, rest.getResults(), /*withLate=*/true));
  loop.erase();
}

void Rewriter::run() {
  SmallVector<bool> carriesLate;
  SmallVector<Value> sumsInFlight;
  for (const Carried &each : graph.carried) {
    carriesLate.push_back(graph.isLate(each.argument, schedule.late));
    if (const std::optional<unsigned> source = graph.findDefinition(getViewSource(each.yielded));
        source && llvm::is_contained(schedule.carried, *source))
      sumsInFlight.push_back(each.result);
  }
  addSteps();
  if (takesTurns())
    addTurns();
  const SmallVector<ChannelOp> held = addChannels(graph, schedule, program);
  for (const bool isLate : {false, true}) {
    for (const ArrayRef<Line> lines : program) {
      for (const Line &line : lines) {
        if (line.isLate != isLate)
          continue;
        if (line.op->getBlock())
          line.op->remove();
        OpBuilder(graph.block.getTerminator()).insert(line.op);
      }
    }
  }

  if (!schedule.carried.empty()) {
    addNote(form, "products stay in flight from one iteration of a loop to the next");
    finishCarried(sumsInFlight, held);
  } else if (schedule.late.any()) {
    addNote(form, "a product runs one iteration late, under the next one's other work");
    expand(carriesLate);
  } else if (graph.loop &&
             llvm::any_of(schedule.steps, [](const Step &step) { return step.pending > 0; })) {
    addNote(form, "products run under the work on earlier ones");
  }
}

void rewrite(const Graph &graph, const Schedule &schedule) { Rewriter(graph, schedule).run(); }

} // namespace kernelc::tile
