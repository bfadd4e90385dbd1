#include "Witness/Replay.h"

#include "kc/abi.h"

#include "mlir/IR/Matchers.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

constexpr unsigned warpSize = kc::abi::warp_size;

/// A value in one lane: a constant, an undefined value, or else unknown.
struct Cell {
  Attribute constant = {};
  /// For an undefined one, where it came from.
  Operation *shuffle = nullptr;
  unsigned reader = 0, source = 0;
};

using Cells = std::array<Cell, warpSize>;
using Lanes = uint32_t;

/// Runs the lanes in step. A lane skips a branch or leaves a loop whose way it does not know.
class Replay {
public:
  Replay(Inquiry &inquiry, Valuation &launch, bool runsLastWarp);
  void run(Block &block, Lanes active);

  Lanes present = 0;
  std::optional<UndefinedStore> found;

private:
  Cell get(Value value, unsigned lane) const {
    const auto cells = values.find(value);
    return cells == values.end() ? Cell() : (*cells->second)[lane];
  }
  void set(Value value, Lanes lanes, function_ref<Cell(unsigned)> compute);
  void pass(ValueRange from, ValueRange to, Lanes lanes);
  /// Those of `active` in which `condition` is known to be `wanted`.
  Lanes where(Value condition, bool wanted, Lanes active) const;
  Cell number(Value value, const Number &number) const;

  void runBranch(scf::IfOp branch, Lanes active);
  void runLoop(scf::ForOp loop, Lanes active);
  void runLoop(scf::WhileOp loop, Lanes active);
  void runStore(simt::AccessOpInterface store, Lanes active);
  Cell shuffle(simt::ShuffleOp op, unsigned lane, Lanes active) const;
  Cell ballot(simt::BallotOp op, unsigned lane, Lanes active) const;
  Cell load(simt::LoadOp op) const;
  Cell compute(Operation *op, unsigned lane, Lanes active) const;

  Inquiry &inquiry;
  Valuation &launch;
  std::array<int64_t, 3> blockSize;
  int64_t firstThread;
  DenseMap<Value, std::unique_ptr<Cells>> values;
};

} // namespace

static auto getLanes(Lanes lanes) {
  return llvm::make_filter_range(llvm::seq(warpSize),
                                 [=](unsigned lane) { return (lanes >> lane & 1) != 0; });
}

static std::optional<APInt> getBits(const Cell &cell) {
  const auto integer = dyn_cast_or_null<IntegerAttr>(cell.constant);
  return integer ? std::optional(integer.getValue()) : std::nullopt;
}

Replay::Replay(Inquiry &inquiry, Valuation &launch, bool runsLastWarp)
    : inquiry(inquiry), launch(launch) {
  for (auto [own, size] : llvm::zip(blockSize, inquiry.launch.blockSize))
    own = static_cast<int64_t>(launch.evaluate(size));
  const int64_t threads = blockSize[0] * blockSize[1] * blockSize[2];
  firstThread = runsLastWarp ? (threads - 1) / warpSize * warpSize : 0;
  present = llvm::maskTrailingOnes<Lanes>(std::min<int64_t>(threads - firstThread, warpSize));
}

void Replay::set(Value value, Lanes lanes, function_ref<Cell(unsigned)> compute) {
  if (!values.contains(value))
    values[value] = std::make_unique<Cells>();
  Cells &cells = *values[value];
  for (const unsigned lane : getLanes(lanes))
    cells[lane] = compute(lane);
}

void Replay::pass(ValueRange from, ValueRange to, Lanes lanes) {
  // A loop may swap what it carries.
  SmallVector<Cells, 0> passed(from.size());
  for (auto [cells, source] : llvm::zip(passed, from))
    for (const unsigned lane : getLanes(lanes))
      cells[lane] = get(source, lane);
  for (auto [cells, target] : llvm::zip(passed, to))
    set(target, lanes, [&, &cells = cells](unsigned lane) { return cells[lane]; });
}

Lanes Replay::where(Value condition, bool wanted, Lanes active) const {
  Lanes lanes = 0;
  for (const unsigned lane : getLanes(active))
    if (const std::optional<APInt> bit = getBits(get(condition, lane));
        bit && bit->isOne() == wanted)
      lanes |= 1U << lane;
  return lanes;
}

Cell Replay::number(Value value, const Number &number) const {
  constexpr unsigned wide = 160;
  const APInt bits(wide, toString(number), 10);
  return {
      IntegerAttr::get(value.getType(), bits.sextOrTrunc(value.getType().getIntOrFloatBitWidth()))};
}

void Replay::runBranch(scf::IfOp branch, Lanes active) {
  for (const Value result : branch.getResults())
    set(result, active, [&](unsigned lane) {
      const Cell condition = get(branch.getCondition(), lane);
      return condition.shuffle ? condition : Cell();
    });
  for (auto [side, region] : llvm::enumerate(branch->getRegions())) {
    const Lanes lanes = where(branch.getCondition(), side == 0, active);
    if (lanes == 0 || region.empty())
      continue;
    run(region.front(), lanes);
    pass(region.front().getTerminator()->getOperands(), branch.getResults(), lanes);
  }
}

void Replay::runLoop(scf::ForOp loop, Lanes active) {
  const Value counter = loop.getInductionVar();
  for (const Value result : loop.getResults())
    set(result, active, [](unsigned) { return Cell(); });
  pass(loop.getLowerBound(), counter, active);
  pass(loop.getInitArgs(), loop.getRegionIterArgs(), active);
  while (active != 0 && !found && !inquiry.terms.budget.isSpent()) {
    Lanes going = 0, done = 0;
    for (const unsigned lane : getLanes(active)) {
      const std::optional<APInt> at = getBits(get(counter, lane)),
                                 end = getBits(get(loop.getUpperBound(), lane));
      if (at && end)
        ((loop.getUnsignedCmp() ? at->ult(*end) : at->slt(*end)) ? going : done) |= 1U << lane;
    }
    pass(loop.getRegionIterArgs(), loop.getResults(), done);
    run(*loop.getBody(), active = going);
    pass(loop.getYieldedValues(), loop.getRegionIterArgs(), active);
    set(counter, active, [&](unsigned lane) {
      const std::optional<APInt> step = getBits(get(loop.getStep(), lane));
      return step ? Cell{IntegerAttr::get(counter.getType(), *getBits(get(counter, lane)) + *step)}
                  : Cell();
    });
  }
}

void Replay::runLoop(scf::WhileOp loop, Lanes active) {
  scf::ConditionOp test = loop.getConditionOp();
  for (const Value result : loop.getResults())
    set(result, active, [](unsigned) { return Cell(); });
  pass(loop.getInits(), loop.getBeforeArguments(), active);
  while (active != 0 && !found && !inquiry.terms.budget.isSpent()) {
    run(*loop.getBeforeBody(), active);
    pass(test.getArgs(), loop.getResults(), where(test.getCondition(), false, active));
    active = where(test.getCondition(), true, active);
    pass(test.getArgs(), loop.getAfterArguments(), active);
    run(*loop.getAfterBody(), active);
    pass(loop.getYieldedValues(), loop.getBeforeArguments(), active);
  }
}

void Replay::runStore(simt::AccessOpInterface store, Lanes active) {
  // What all lanes put in shared memory, only some may read back.
  if (!store.getBuffer().getType().isSlice() && !llvm::has_single_bit(active))
    return;
  for (const unsigned lane : getLanes(active))
    for (const Value operand : store->getOperands())
      if (const Cell cell = get(operand, lane); cell.shuffle && !found)
        found = {cell.shuffle, store, cell.reader, cell.source};
}

Cell Replay::shuffle(simt::ShuffleOp op, unsigned lane, Lanes active) const {
  const std::optional<APInt> distance = getBits(get(op.getDistance(), lane)),
                             mask = op.getMask() ? getBits(get(op.getMask(), lane))
                                                 : APInt::getAllOnes(warpSize);
  if (!distance || !mask || op.getUnsafe())
    return {};
  const unsigned step = distance->getZExtValue() % warpSize;
  unsigned source = op.getMode() == simt::ShuffleMode::index  ? step
                    : op.getMode() == simt::ShuffleMode::up   ? lane - step
                    : op.getMode() == simt::ShuffleMode::down ? lane + step
                                                              : lane ^ step;
  source = source < warpSize ? source : lane;
  if (((mask->getZExtValue() & present) >> source & 1) == 0)
    return {{}, op, lane, source};
  return (active >> source & 1) != 0 ? get(op.getValue(), source) : Cell();
}

Cell Replay::ballot(simt::BallotOp op, unsigned lane, Lanes active) const {
  const std::optional<APInt> mask =
      op.getMask() ? getBits(get(op.getMask(), lane)) : APInt::getAllOnes(warpSize);
  const Lanes voters = mask ? mask->getZExtValue() & present : 0;
  const Lanes yes = where(op.getPredicate(), true, voters & active);
  if (!mask || (yes | where(op.getPredicate(), false, voters & active)) != voters)
    return {};
  return number(op, Number(int64_t{yes}));
}

Cell Replay::load(simt::LoadOp op) const {
  const Term param = inquiry.launch.findParam(op);
  return param && param->symbol->lost.empty() ? number(op.getValue(), launch.evaluate(param))
                                              : Cell();
}

Cell Replay::compute(Operation *op, unsigned lane, Lanes active) const {
  const Value result = op->getResult(0);
  auto getAxis = [](auto id) { return static_cast<unsigned>(id.getAxis()); };
  auto fold = [&](Operation *) -> Cell {
    SmallVector<Attribute> constants;
    for (const Value operand : op->getOperands()) {
      const Cell cell = get(operand, lane);
      if (cell.shuffle && isMemoryEffectFree(op))
        return cell;
      constants.push_back(cell.constant);
    }
    if (isa<LLVM::FreezeOp>(op))
      return {constants[0]};
    if (llvm::is_contained(constants, Attribute()) || !isMemoryEffectFree(op))
      return {};
    // A folder may change its op.
    const OwningOpRef<Operation *> copy = op->clone();
    SmallVector<OpFoldResult> folded;
    if (failed(copy.get()->fold(constants, folded)) || folded.empty())
      return {};
    const auto same = dyn_cast<Value>(folded[0]);
    return same ? get(same, lane) : Cell{cast<Attribute>(folded[0])};
  };
  return llvm::TypeSwitch<Operation *, Cell>(op)
      .Case([&](simt::ThreadIdOp id) {
        int64_t rest = firstThread + lane;
        for (const int64_t size : ArrayRef(blockSize).take_front(getAxis(id)))
          rest /= size;
        return number(result, Number(rest % blockSize[getAxis(id)]));
      })
      .Case([&](simt::BlockIdOp) { return number(result, Number(0)); })
      .Case([&](simt::BlockDimOp id) { return number(result, Number(blockSize[getAxis(id)])); })
      .Case([&](simt::GridDimOp id) {
        return number(result, launch.evaluate(inquiry.launch.gridSize[getAxis(id)]));
      })
      .Case([&](simt::LoadOp own) { return load(own); })
      .Case([&](simt::ShuffleOp own) { return shuffle(own, lane, active); })
      .Case([&](simt::BallotOp own) { return ballot(own, lane, active); })
      .Case([&](arith::SelectOp select) {
        const Cell condition = get(select.getCondition(), lane);
        const std::optional<APInt> bit = getBits(condition);
        return bit ? get(select->getOperand(bit->isOne() ? 1 : 2), lane) : condition;
      })
      .Case<arith::AndIOp, arith::OrIOp>([&](Operation *) {
        // As in `lane < n && other > own`, one side may settle it.
        for (const Value operand : op->getOperands())
          if (const std::optional<APInt> bits = getBits(get(operand, lane));
              bits && (isa<arith::AndIOp>(op) ? bits->isZero() : bits->isAllOnes()))
            return get(operand, lane);
        return fold(op);
      })
      .Default(fold);
}

void Replay::run(Block &block, Lanes active) {
  inquiry.terms.budget.spend(1);
  for (Operation &op : block.without_terminator()) {
    if (active == 0 || found || inquiry.terms.budget.isSpent())
      return;
    inquiry.terms.budget.spend(llvm::popcount(active));
    if (isWrite(&op))
      runStore(cast<simt::AccessOpInterface>(op), active);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      runBranch(branch, active);
    else if (auto counted = dyn_cast<scf::ForOp>(op))
      runLoop(counted, active);
    else if (auto general = dyn_cast<scf::WhileOp>(op))
      runLoop(general, active);
    else if (op.getNumResults() == 1)
      set(op.getResult(0), active, [&](unsigned lane) { return compute(&op, lane, active); });
  }
}

Operation *findPartialShuffle(Inquiry &inquiry) {
  for (const Collective &collective : inquiry.trace.collectives)
    if (auto shuffle = dyn_cast<simt::ShuffleOp>(collective.op);
        shuffle && !shuffle.getUnsafe() &&
        (shuffle.getMask() || !inquiry.launch.hasOnlyWholeWarps()))
      return shuffle;
  return nullptr;
}

std::optional<UndefinedStore> findUndefinedStore(Inquiry &inquiry, Valuation &launch) {
  for (const bool runsLastWarp : {true, false}) {
    const Budget::Share share(inquiry.terms.budget,
                              inquiry.terms.budget.getAvailable() / (runsLastWarp ? 2 : 1));
    Replay replay(inquiry, launch, runsLastWarp);
    replay.run(inquiry.kernel.getBody().front(), replay.present);
    if (replay.found)
      return replay.found;
  }
  return std::nullopt;
}

} // namespace kernelc::prover
