// Spreads the last axis of a kernel's widest tiles over the blocks of a cluster. Every block has
// all of each other tile, and so all take the same branches. Only the first writes those.

#include "Cluster.h"

#include "kernelc/Support/TaggedDiagnostic.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc::tile {
namespace {

class RowSpreader {
public:
  RowSpreader(simt::KernelOp kernel, int32_t blocks);
  LogicalResult run();

private:
  bool isWide(Value value) const {
    return isTile(value) && getTileType(value).getExtents().back() == width;
  }
  /// Whether it works on the elements of a wide tile.
  bool isWide(Operation *op) const;
  /// Empty if each block can do its part of `op`.
  StringRef findObstacle(Operation *op) const;
  LogicalResult verifyOutputs();

  void moveLastIndex(MutableOperandRange indices, bool countsElements);
  void moveIota(IotaOp iota);
  void joinReduction(ReduceOp reduce);
  void leaveToFirstBlock(Operation *op);

  simt::KernelOp kernel;
  int32_t blocks;
  int64_t width = 1;
  ImplicitLocOpBuilder builder;
  Value rank;
};

} // namespace

RowSpreader::RowSpreader(simt::KernelOp kernel, int32_t blocks)
    : kernel(kernel), blocks(blocks), builder(kernel.getLoc(), kernel.getContext()) {
  for (const Value tile : llvm::filter_to_vector(getAllValues(kernel), isTile))
    width = std::max(width, getTileType(tile).getExtents().back());
}

bool RowSpreader::isWide(Operation *op) const {
  auto holdsWide = [&](ValueRange values) {
    return llvm::any_of(values, [&](Value value) { return isWide(value); });
  };
  auto map = dyn_cast<MapOp>(op);
  return map ? map.getShape().back() == width
             : holdsWide(op->getOperands()) || holdsWide(op->getResults());
}

/// Whether `op` does something that must happen once in a run.
static bool hasOutwardEffect(Operation *op) {
  if (isa<MapOp, ReduceOp, ScanOp>(op) && contains<simt::PrintOp>(op))
    return true;
  if (auto map = dyn_cast<MapOp>(op))
    return !map.getWrittenSlices().empty();
  auto access = dyn_cast<simt::AccessOpInterface>(op);
  return !getEnclosingBody(op) &&
         (isa<StoreOp, ScatterOp, simt::PrintOp>(op) ||
          (access && !isa<simt::LoadOp>(op) && access.getBuffer().getType().isSlice()));
}

StringRef RowSpreader::findObstacle(Operation *op) const {
  if (!isWide(op))
    return hasOutwardEffect(op) && !op->use_empty()
               ? "the result of an atomic update of a narrower tile is known to only one block"
               : "";
  auto scan = dyn_cast<ScanOp>(op);
  if (isa<MmaOp>(op))
    return "a product needs all of its rows in one block";
  if (scan && scan.getAxis() + 1 == getTileType(scan.getResult(0)).getRank())
    return "a scan along them needs all of a row in one block";
  if (isa<TakeOp>(op) || (isView(op) && isWide(op->getOperand(0)) != isWide(op->getResult(0))))
    return "this moves elements along or out of them, which needs all of a row in one block";
  return "";
}

/// The blocks do not wait for each other's accesses. So each element of an output must belong to
/// one block, whichever access reaches it.
LogicalResult RowSpreader::verifyOutputs() {
  SmallVector<std::pair<Operation *, Value>> accesses;
  kernel.walk([&](Operation *op) {
    for (const Value operand : op->getOperands())
      if (isa<LoadOp, StoreOp, GatherOp, simt::LoadOp>(op) &&
          isa<simt::BufferType>(operand.getType()) && getSlice(operand))
        accesses.emplace_back(op, operand);
  });
  auto ownsColumns = [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    return isWide(op) && (isa<StoreOp>(op) || (load && !load.getByElement()));
  };
  for (auto [store, output] : accesses)
    for (auto [other, buffer] : accesses)
      if (isa<StoreOp>(store) && simt::mayAlias(output, buffer) &&
          (ownsColumns(store) ? !ownsColumns(other) : !isa<StoreOp>(other) || isWide(other)))
        return emitUserError(other->getLoc(), Tag::Unsupported)
               << "'kc::spread' shares out rows of " << width << ", so '"
               << getSlice(output).getSourceName()
               << "' must be accessed only in tiles of that width, or else only be stored";
  return success();
}

void RowSpreader::moveLastIndex(MutableOperandRange indices, bool countsElements) {
  auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); };
  OpOperand &last = indices[indices.size() - 1];
  // Beyond any tensor, but near enough not to wrap.
  const int64_t far = (int64_t{1} << 62) / (countsElements ? 1 : blocks);
  const Value near = builder.createOrFold<arith::MinSIOp>(
      builder.createOrFold<arith::MaxSIOp>(last.get(), constant(-far)), constant(far));
  last.set(builder.createOrFold<arith::AddIOp>(
      builder.createOrFold<arith::MulIOp>(near, constant(countsElements ? 1 : blocks)),
      builder.createOrFold<arith::MulIOp>(rank, constant(countsElements ? width / blocks : 1))));
}

void RowSpreader::moveIota(IotaOp iota) {
  if (iota.getAxis() + 1 != iota.getType().getRank())
    return;
  const Value start =
      arith::MulIOp::create(builder, arith::TruncIOp::create(builder, builder.getI32Type(), rank),
                            arith::ConstantIntOp::create(builder, width / blocks, 32));
  builder.setInsertionPointAfter(iota);
  const Value moved = createMap(builder, iota.getType(), {iota}, [&](ValueRange own) -> Value {
    return arith::AddIOp::create(builder, own[0], start);
  });
  iota.getResult().replaceAllUsesExcept(moved, moved.getDefiningOp());
}

void RowSpreader::joinReduction(ReduceOp reduce) {
  builder.setInsertionPointAfter(reduce);
  auto join = JoinBlocksOp::create(builder, reduce.getResultTypes(), reduce.getResults(),
                                   /*for_first=*/false);
  IRMapping mapping;
  reduce.getRegion().cloneInto(&join.getRegion(), mapping);
  for (auto [partial, total] : llvm::zip(reduce.getResults(), join.getResults()))
    partial.replaceAllUsesExcept(total, join);
}

void RowSpreader::leaveToFirstBlock(Operation *op) {
  auto branch = scf::IfOp::create(
      builder, arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, rank,
                                     arith::ConstantIntOp::create(builder, 0, 64)));
  op->moveBefore(branch.thenYield());
}

LogicalResult RowSpreader::run() {
  if (width % (int64_t{8} * blocks) != 0)
    return emitUserError(kernel.getLoc(), Tag::Contract)
           << "'kc::spread' over " << blocks << " blocks needs a multiple of " << 8 * blocks
           << " for the widest tiles' last extent, but that is " << width;
  SmallVector<Operation *> wide, once;
  const WalkResult walk = kernel.getBody().walk([&](Operation *op) -> WalkResult {
    if (const StringRef obstacle = findObstacle(op); !obstacle.empty())
      return emitUserError(op->getLoc(), Tag::Unsupported)
             << "'kc::spread' shares out rows of " << width << ", but " << obstacle;
    if (isWide(op) || hasOutwardEffect(op))
      (isWide(op) ? wide : once).push_back(op);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || failed(verifyOutputs()))
    return failure();

  rank = formCluster(kernel, blocks);
  auto standBefore = [&](Operation *op) {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
  };
  for (Operation *op : wide) {
    standBefore(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](LoadOp load) { moveLastIndex(load.getIndicesMutable(), load.getByElement()); })
        .Case([&](StoreOp store) { moveLastIndex(store.getIndicesMutable(), false); })
        .Case([&](IotaOp iota) { moveIota(iota); })
        .Case([&](ReduceOp reduce) {
          if (!isWide(reduce.getResult(0)))
            joinReduction(reduce);
        });
  }
  for (Operation *op : once) {
    standBefore(op);
    leaveToFirstBlock(op);
  }

  auto narrow = [&](ArrayRef<int64_t> extents) {
    SmallVector<int64_t> own(extents);
    own.back() /= blocks;
    return own;
  };
  kernel.walk([&](MapOp map) {
    if (isWide(map.getOperation()))
      map.setShape(narrow(map.getShape()));
  });
  for (Value value : getAllValues(kernel))
    if (isWide(value))
      value.setType(TileType::get(kernel.getContext(), narrow(getTileType(value).getExtents()),
                                  getTileType(value).getElement()));
  for (const Value tile : llvm::filter_to_vector(getAllValues(kernel), isTile))
    if (failed(verifyTileSize(tile.getLoc(), getTileType(tile).getExtents(),
                              getTileType(tile).getElement(), /*blocks=*/1)))
      return failure();
  addNote(kernel, "rows of " + Twine(width) + " are spread over a cluster of " + Twine(blocks));
  return success();
}

LogicalResult spreadRows(simt::KernelOp kernel, int32_t blocks) {
  return RowSpreader(kernel, blocks).run();
}

} // namespace kernelc::tile
