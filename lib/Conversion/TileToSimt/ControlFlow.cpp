// The walk over a kernel. Control flow stays as it is, with a thread's scalars in place of tiles.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Conversion/Passes.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

#define GEN_PASS_DEF_TILETOSIMTPASS
#include "kernelc/Conversion/Passes.h.inc"

namespace tile {

static bool isTile(Value value) { return isa<TileType>(value.getType()); }

TileLowering::TileLowering(simt::KernelOp kernel, bool hasTensorCores)
    : kernel(kernel), layouts(kernel, hasTensorCores),
      builder(ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.getBody().front())),
      thread(simt::ThreadIdOp::create(builder, simt::Axis::x)), prologue(thread.getDefiningOp()) {}

/// Whether control flow carries the tile's elements two to a word, as the tensor cores take them.
static bool travelsInPairs(Value tile, const Layout &layout) {
  return getTileType(tile).getElementBytes() == 2 && !layout.registers.empty() &&
         layout.registers.front() == 1;
}

static SmallVector<Type> getFlatTypes(Value value, const Layout &layout) {
  if (!isTile(value))
    return {value.getType()};
  if (travelsInPairs(value, layout))
    return SmallVector<Type>(layout.getRegisterCount() / 2,
                             IntegerType::get(value.getContext(), 32));
  return SmallVector<Type>(layout.getRegisterCount(), getTileType(value).getScalarType());
}

/// `wanted` has a layout for each of the last values; a scalar's is ignored.
TileLowering::Values TileLowering::flatten(ValueRange values, ArrayRef<Layout> wanted) {
  Values flat(values.drop_back(wanted.size()));
  for (auto [value, layout] : llvm::zip(values.take_back(wanted.size()), wanted)) {
    if (!isTile(value)) {
      flat.push_back(value);
      continue;
    }
    const Fragment source = get(value, layout);
    const Values own =
        Fragment::build(layout, [&](uint32_t index) { return source.at(index); }).values;
    if (!travelsInPairs(value, layout))
      llvm::append_range(flat, own);
    else
      for (size_t reg = 0; reg < own.size(); reg += 2)
        flat.push_back(bitcast(pack(ArrayRef(own).slice(reg, 2)), builder.getI32Type()));
  }
  return flat;
}

/// Replaces `old` by the first of `scalars`, and takes those off. A cast stands for a tile.
void TileLowering::unflatten(Value old, const Layout &layout, ValueRange &scalars) {
  const ValueRange own = scalars.take_front(getFlatTypes(old, layout).size());
  scalars = scalars.drop_front(own.size());
  Value replacement = own.front();
  if (isTile(old)) {
    Fragment fragment{layout, {}};
    for (const Value value : own)
      llvm::append_range(fragment.values,
                         travelsInPairs(old, layout)
                             ? unpack(bitcast(value, VectorType::get(2, builder.getI16Type())))
                             : Values{value});
    replacement =
        UnrealizedConversionCastOp::create(builder, old.getType(), ValueRange()).getResult(0);
    layouts.transfer(old, replacement);
    define(replacement, std::move(fragment));
  }
  old.replaceAllUsesWith(replacement);
}

void TileLowering::lowerControlFlow(Operation *op) {
  auto layoutsOf = [&](ValueRange values) {
    return llvm::map_to_vector(
        values, [&](Value value) { return isTile(value) ? layouts.get(value) : Layout(); });
  };
  auto flatTypes = [&](ValueRange values) {
    SmallVector<Type> types;
    for (auto [value, layout] : llvm::zip(values, layoutsOf(values)))
      types.append(getFlatTypes(value, layout));
    return types;
  };
  auto replace = [&](ValueRange old, ValueRange scalars) {
    for (auto [value, layout] : llvm::zip(old, layoutsOf(old)))
      unflatten(value, layout, scalars);
  };

  // Only a while loop starts its turns with other values than it ends with.
  auto tested = dyn_cast<scf::WhileOp>(op);
  const auto atEnd = layoutsOf(op->getResults());
  const auto atStart = tested ? layoutsOf(tested.getBeforeArguments()) : atEnd;
  OperationState state(
      op->getLoc(), op->getName(),
      flatten(op->getOperands(), isa<scf::IfOp>(op) ? ArrayRef<Layout>() : atStart),
      flatTypes(op->getResults()), op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *lowered = builder.create(state);
  replace(op->getResults(), lowered->getResults());

  for (Region &region : lowered->getRegions()) {
    if (region.empty())
      continue;
    Block &block = region.front();
    const Values old(block.getArguments());
    const SmallVector<Type> types = flatTypes(old);
    block.addArguments(types, SmallVector<Location>(types.size(), op->getLoc()));
    builder.setInsertionPointToStart(&block);
    replace(old, block.getArguments().drop_front(old.size()));
    block.eraseArguments(0, old.size());

    lowerBlock(block);
    Operation *terminator = block.getTerminator();
    builder.setInsertionPoint(terminator);
    terminator->setOperands(
        flatten(terminator->getOperands(), isa<scf::ConditionOp>(terminator) ? atEnd : atStart));
  }
  op->erase();
}

/// The grid has one axis, which counts the pieces in row-major order. With products, it takes a few
/// rows at a time column by column, so that blocks that run together share operands in the cache.
Value TileLowering::lowerIndex(Value output, unsigned axis) {
  Values &indices = pieceIndices[output];
  if (!indices.empty())
    return indices[axis];
  const OpBuilder::InsertionGuard guard(builder);
  // As late as can be, so that what the kernel requires is known by then.
  Operation *first = output.getParentBlock()->getTerminator();
  for (Operation *user : output.getUsers())
    if (Operation *outer = output.getParentBlock()->findAncestorOpInBlock(*user);
        outer && !isa<simt::ExtentOp>(user) && outer->isBeforeInBlock(first))
      first = outer;
  builder.setInsertionPoint(first);
  const ArrayRef<int32_t> piece = getPiece(output);
  Values counts;
  for (const unsigned each : llvm::seq(piece.size()))
    counts.push_back(countPieces(builder, output, each));

  Value rest = resize(simt::BlockIdOp::create(builder, simt::Axis::x), 32);
  indices.resize(piece.size());
  for (size_t each = piece.size() - 1; each > 0; --each) {
    // A piece often spans its axis, and then the first load need not wait for a division.
    const Values parts = when(compare(arith::CmpIPredicate::ugt, counts[each], constant(1)),
                              {rest, constant(0)}, [&] {
                                return Values{make<arith::DivUIOp>(rest, counts[each]),
                                              make<arith::RemUIOp>(rest, counts[each])};
                              });
    rest = parts.front();
    indices[each] = parts.back();
  }
  indices[0] = rest;
  if (piece.size() >= 2 && usesBands) {
    constexpr int64_t bandRows = 8;
    Value &row = indices.end()[-2];
    const Value top = make<arith::AndIOp>(row, constant(-bandRows));
    const Value height =
        make<arith::MinUIOp>(make<arith::SubIOp>(counts.end()[-2], top), constant(bandRows));
    const Value inBand = make<arith::AddIOp>(
        make<arith::MulIOp>(make<arith::SubIOp>(row, top), counts.back()), indices.back());
    row = make<arith::AddIOp>(top, make<arith::RemUIOp>(inBand, height));
    indices.back() = make<arith::DivUIOp>(inBand, height);
  }
  for (Value &index : indices)
    index = resize(index, 64);
  return indices[axis];
}

void TileLowering::refuse(Operation *op) {
  if (!std::exchange(hasRefused, true))
    op->emitOpError("has no lowering from tiles to threads");
}

/// Later passes lower these.
static bool outlivesLowering(Operation *op) {
  return isa<TouchOp, RolesOp, TurnOp, ReserveOp, FetchOp, AcquireOp, ReleaseOp>(op);
}

/// Whether `op` is lowered along with those that use its result, or with the op around it.
static bool isLoweredOnDemand(Operation *op) {
  return isView(op) || isa<IotaOp, StagedOp, ub::PoisonOp, UnrealizedConversionCastOp, scf::YieldOp,
                           scf::ConditionOp>(op);
}

void TileLowering::lowerBlock(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    const At at(*this, op);
    llvm::TypeSwitch<Operation *>(op)
        .Case<scf::IfOp, scf::ForOp, scf::WhileOp>([&](Operation *) { lowerControlFlow(op); })
        .Case([&](StoreOp store) { lowerStore(store); })
        .Case([&](PrefetchOp prefetch) { lowerPrefetch(prefetch); })
        .Case([&](AwaitOp await) { lowerAwait(await); })
        .Case([&](RolesOp roles) {
          for (Region &region : roles->getRegions())
            lowerBlock(region.front());
        })
        .Case([&](PlaceOp place) {
          for (simt::SliceOp slice : kernel.getOps<simt::SliceOp>())
            pieceIndices[slice] = place.getIndices();
        })
        .Case([&](IndexOp index) {
          index.replaceAllUsesWith(lowerIndex(index.getOutput(), index.getAxis()));
        })
        .Case([&](ItemOp item) {
          // Through memory, so that all threads steer by the very same bits.
          const Layout layout = layouts.get(item.getTile());
          item.replaceAllUsesWith(exchange(get(item.getTile(), layout), layout).at(0));
        })
        .Case([&](MapOp map) {
          if (!map.getWrittenSlices().empty())
            emitMap(map, layouts.getWorkingLayout(map, getDomain(map)));
          else
            emitAnchored(map);
        })
        .Case<LoadOp, MmaOp, ReduceOp, ScanOp, arith::SelectOp>(
            [&](Operation *) { emitAnchored(op); })
        .Default([&](Operation *) {
          const bool usesTiles = isa_and_nonnull<TileDialect>(op->getDialect()) ||
                                 llvm::any_of(op->getOperands(), isTile) ||
                                 llvm::any_of(op->getResults(), isTile);
          // Nothing inside a region would be lowered.
          if ((usesTiles || op->getNumRegions() > 0) && !outlivesLowering(op) &&
              !isLoweredOnDemand(op))
            refuse(op);
        });
  }
}

void TileLowering::emitAnchored(Operation *op) {
  for (const Value result : op->getResults())
    if (layouts.getAnchor(result))
      get(result, layouts.get(result));
}

/// A map that can fail runs even if nothing wants its result. The last goes first, since it may ask
/// for earlier ones.
void TileLowering::emitUnusedChecks() {
  SmallVector<MapOp> maps;
  kernel.walk([&](MapOp map) { maps.push_back(map); });
  for (const MapOp map : llvm::reverse(maps)) {
    if (emittedMaps.contains(map) || !canFail(map))
      continue;
    const At at(*this, map);
    emitMap(map, layouts.getWorkingLayout(map, getDomain(map)));
  }
}

LogicalResult TileLowering::run() {
  // Outputs of different ranks could disagree on the order.
  llvm::SmallSetVector<size_t, 2> ranks;
  for (simt::SliceOp slice : kernel.getOps<simt::SliceOp>())
    if (!getPiece(slice).empty())
      ranks.insert(getPiece(slice).size());
  kernel.walk([&](MmaOp) { hasProducts = true; });
  usesBands = hasProducts && ranks.size() == 1;
  lowerBlock(kernel.getBody().front());
  emitUnusedChecks();
  if (hasRefused)
    return failure();

  SmallVector<Operation *> obsolete;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (outlivesLowering(op) ||
        !(isa<TileDialect>(op->getDialect()) || llvm::any_of(op->getResults(), isTile)))
      return WalkResult::advance();
    obsolete.push_back(op);
    return WalkResult::skip();
  });
  for (Operation *op : llvm::reverse(obsolete))
    op->erase();
  return success();
}

} // namespace tile

namespace {

struct TileToSimtPass : impl::TileToSimtPassBase<TileToSimtPass> {
  void runOnOperation() override {
    const bool tensorCores = simt::getTarget(getOperation()).has(simt::Capability::tensor_cores);
    for (simt::KernelOp kernel : tile::getTileKernels(getOperation())) {
      if (!kernel.getBlock()) {
        kernel.emitOpError("expected a block, which tile-specialize chooses");
        return signalPassFailure();
      }
      tile::groupLoads(kernel);
      if (failed(tile::TileLowering(kernel, tensorCores).run()))
        return signalPassFailure();
    }
  }
};

} // namespace
} // namespace kernelc
