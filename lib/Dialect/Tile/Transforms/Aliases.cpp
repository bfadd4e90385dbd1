#include "Aliases.h"
#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {
namespace {

/// `scale` times the run's index along one axis, plus a number from `low` to `high`.
struct Position {
  int64_t scale, low, high;
};

} // namespace

/// Small enough for no arithmetic on a `Position` to overflow.
static bool isSmall(int64_t number) { return number >= 0 && number < int64_t{1} << 24; }

static std::optional<Position> getPosition(Value value, unsigned axis) {
  if (const std::optional<int64_t> constant = getConstantIntValue(value))
    return isSmall(*constant) ? std::optional(Position{0, *constant, *constant}) : std::nullopt;
  if (scf::ForOp loop = scf::getForInductionVarOwner(value)) {
    const std::optional<int64_t> low = getConstantIntValue(loop.getLowerBound()),
                                 end = getConstantIntValue(loop.getUpperBound());
    return low && end && isSmall(*low) && isSmall(*end) ? std::optional(Position{0, *low, *end - 1})
                                                        : std::nullopt;
  }
  Operation *op = value.getDefiningOp();
  if (auto index = dyn_cast_or_null<IndexOp>(op))
    return index.getAxis() == axis ? std::optional(Position{1, 0, 0}) : std::nullopt;
  if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op) &&
      op->getOperand(0).getType().isInteger(32)) {
    const std::optional<Position> narrow = getPosition(op->getOperand(0), axis);
    return narrow && narrow->scale == 0 ? narrow : std::nullopt;
  }
  if (!isa_and_nonnull<arith::AddIOp, arith::MulIOp, arith::ShLIOp>(op))
    return std::nullopt;
  const std::optional<Position> a = getPosition(op->getOperand(0), axis),
                                b = a ? getPosition(op->getOperand(1), axis) : a;
  if (!b)
    return std::nullopt;
  Position result{a->scale + b->scale, a->low + b->low, a->high + b->high};
  if (!isa<arith::AddIOp>(op)) {
    if (b->scale != 0 || b->low != b->high || (isa<arith::ShLIOp>(op) && b->low >= 24))
      return std::nullopt;
    const int64_t factor = isa<arith::MulIOp>(op) ? b->low : int64_t{1} << b->low;
    result = {a->scale * factor, a->low * factor, a->high * factor};
  }
  return isSmall(result.scale) && isSmall(result.high) ? std::optional(result) : std::nullopt;
}

/// Whether `output`, or one that is sure to be there with it, has a single piece along `axis`. Each
/// run's index there is then 0.
static bool hasOnePiece(Value output, unsigned axis) {
  return llvm::any_of(output.getParentBlock()->getOps<simt::SliceOp>(), [&](simt::SliceOp slice) {
    const ArrayRef<int32_t> piece = getPiece(slice);
    return (Value(slice) == output || spansGrid(slice)) &&
           (axis >= piece.size() || piece[axis] == kc::abi::whole_axis);
  });
}

/// Where `load` starts in the piece of `output`, in elements. Nothing if it may leave the piece.
static std::optional<Position> getStartInPiece(LoadOp load, Value output, unsigned axis) {
  const int64_t piece = std::max(getPiece(output)[axis], 0),
                extent = load.getType().getExtents()[axis];
  const int64_t unit = load.getByElement() ? 1 : extent;
  const std::optional<Position> at = getPosition(load.getIndices()[axis], axis);
  if (!at || (at->scale * unit != piece && !hasOnePiece(output, axis)) ||
      (piece != 0 && at->high * unit + extent > piece))
    return std::nullopt;
  return Position{0, at->low * unit, at->high * unit};
}

/// Takes a constant off `value`, and gives it.
static int64_t stripOffset(Value &value) {
  auto sum = value.getDefiningOp<arith::AddIOp>();
  const std::optional<int64_t> offset = sum ? getConstantIntValue(sum.getRhs()) : std::nullopt;
  if (!offset || *offset != static_cast<int16_t>(*offset))
    return 0;
  value = sum.getLhs();
  return *offset;
}

/// Positive if `counter` rises in each iteration of `loop`, negative if it falls, and otherwise 0.
static int64_t getDirection(Value counter, Operation *loop) {
  if (scf::getForInductionVarOwner(counter).getOperation() == loop)
    return 1;
  if (auto difference = counter.getDefiningOp<arith::SubIOp>();
      difference && !loop->isAncestor(difference.getLhs().getParentRegion()->getParentOp()))
    return -getDirection(difference.getRhs(), loop);
  auto isCarried = [&](Value value) {
    return isa<BlockArgument>(value) && value.getParentRegion()->getParentOp() == loop;
  };
  // Follows the counter back once around the loop, through both regions of a `while`.
  int64_t step = 0;
  Value value = counter;
  for (unsigned region = 0; region < loop->getNumRegions() && isCarried(value); ++region) {
    const auto sources = llvm::filter_to_vector(getIncoming(value), [&](Value source) {
      return loop->isAncestor(source.getParentRegion()->getParentOp());
    });
    if (sources.size() != 1)
      return 0;
    value = sources.front();
    step += stripOffset(value);
  }
  return value == counter ? step : 0;
}

/// Whether `loop`, which runs once, moves along the tiles, and loads the one that it is about to
/// store or one further on.
static bool loadsAhead(Operation *loop, Value loaded, Value stored) {
  auto stripCounter = [](Value &index) {
    const int64_t offset = stripOffset(index);
    if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(index.getDefiningOp()))
      index = index.getDefiningOp()->getOperand(0);
    return offset + stripOffset(index);
  };
  const int64_t lead = stripCounter(loaded) - stripCounter(stored);
  const int64_t direction = loaded == stored ? getDirection(stored, loop) : 0;
  return direction != 0 && lead * direction >= 0 && !loop->getParentOfType<LoopLikeOpInterface>();
}

/// Whether `load` reads an element that `store` has written: for certain, or along a `whole` axis
/// perhaps. Barriers keep any other order of the two free of races.
static bool readsWhatIsStored(LoadOp load, StoreOp store) {
  const ArrayRef<int64_t> loaded = load.getType().getExtents(),
                          stored = getTileType(store.getValue()).getExtents();
  Operation *loop = nullptr;
  Operation *outer = store;
  while (!outer->getParentOp()->isAncestor(load))
    outer = outer->getParentOp();
  for (Operation *parent = outer->getParentOp(); parent && !loop; parent = parent->getParentOp())
    loop = isa<LoopLikeOpInterface>(parent) ? parent : nullptr;
  Operation *beside = outer->getBlock()->findAncestorOpInBlock(*load);
  const bool precedes = beside && outer->isBeforeInBlock(beside);
  return (precedes || loop) && llvm::all_of(llvm::seq<unsigned>(loaded.size()), [&](unsigned axis) {
           const Value index = store.getIndices()[axis];
           if (stored[axis] == getPiece(store.getBuffer())[axis])
             return true;
           const std::optional<Position> from = getStartInPiece(load, store.getBuffer(), axis),
                                         to = getPosition(index, axis);
           if (from && to && from->low == from->high && to->low == to->high && to->scale == 0)
             return from->low < (to->low + 1) * stored[axis] &&
                    to->low * stored[axis] < from->low + loaded[axis];
           if (getPiece(store.getBuffer())[axis] == kc::abi::whole_axis)
             return precedes || loaded[axis] != stored[axis] || load.getByElement() ||
                    !loadsAhead(loop, load.getIndices()[axis], index);
           return precedes && index == load.getIndices()[axis] && loaded[axis] == stored[axis] &&
                  !load.getByElement();
         });
}

static LogicalResult verifyRead(Operation *read, simt::SliceOp input, simt::SliceOp output) {
  auto refuseRead = [&] {
    return emitUserError(read->getLoc(), Tag::Alias)
           << "'" << input.getSourceName() << "' may be '" << output.getSourceName()
           << "', so a run may read only its own piece of it, ";
  };
  auto load = dyn_cast<LoadOp>(read);
  if (!load || output.getType().getMemory() != simt::Memory::tile)
    return refuseRead() << "and only as a tile";
  if (isRagged(output))
    return refuseRead() << "which is ragged; use the output's load()";
  for (const auto [axis, piece] : llvm::enumerate(getPiece(output)))
    if (piece != kc::abi::whole_axis && !getStartInPiece(load, output, axis))
      return refuseRead() << "but along axis " << axis
                          << " this may leave that; use kc::load_like, or the output's index("
                          << axis << ")";
  for (Operation *user : output->getUsers())
    if (auto store = dyn_cast<StoreOp>(user); store && readsWhatIsStored(load, store)) {
      InFlightDiagnostic error = refuseRead() << "before it stores that";
      error.attachNote(store.getLoc()) << "it is stored here";
      return error;
    }
  return success();
}

LogicalResult verifyAliases(simt::KernelOp kernel) {
  for (simt::SliceOp input : kernel.getOps<simt::SliceOp>())
    for (const simt::SliceOp output : simt::getAliasedOutputs(input))
      for (Operation *user : input->getUsers())
        if (isa<LoadOp, GatherOp, simt::AccessOpInterface>(user) &&
            failed(verifyRead(user, input, output)))
          return failure();
  return success();
}

} // namespace kernelc::tile
