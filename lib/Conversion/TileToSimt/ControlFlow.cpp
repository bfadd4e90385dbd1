// The walk over a kernel. Control flow stays as it is, with a thread's scalars in place of tiles.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Conversion/Passes.h"

#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc {

#define GEN_PASS_DEF_TILETOSIMTPASS
#include "kernelc/Conversion/Passes.h.inc"

namespace tile {

TileLowering::TileLowering(simt::KernelOp kernel)
    : kernel(kernel),
      builder(ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.getBody().front())) {
  if (const IntegerAttr bytes = getMark<SharedBytesMark>(kernel); bytes && bytes.getInt() > 0)
    array = simt::SharedOp::create(
        builder, builder.getType<simt::BufferType>(simt::Memory::shared, bytes.getInt(), 1),
        "scratch", getForm(kernel) == Form::tma ? simt::swizzlePeriod : 128);
  thread = simt::ThreadIdOp::create(builder, simt::Axis::x);
  prologue = thread.getDefiningOp();
}

/// Whether control flow carries the tile's elements two to a word, as the tensor cores take them.
static bool travelsInPairs(Value tile) {
  return getTileType(tile).getElementBytes() == 2 && !getLayout(tile).registers.empty();
}

static SmallVector<Type> getFlatTypes(ValueRange values) {
  SmallVector<Type> types;
  for (const Value value : values) {
    const Type word = IntegerType::get(value.getContext(), 32);
    if (!isTile(value) || isShared(value))
      types.push_back(isTile(value) ? word : value.getType());
    else if (travelsInPairs(value))
      types.append(getLayout(value).getRegisterCount() / 2, word);
    else
      types.append(getLayout(value).getRegisterCount(), getTileType(value).getScalarType());
  }
  return types;
}

TileLowering::Values TileLowering::flatten(ValueRange values) {
  Values flat;
  for (const Value value : values) {
    if (!isTile(value) || isShared(value)) {
      flat.push_back(isTile(value) ? starts.lookup(value) : value);
      continue;
    }
    const Values own = getElements(value);
    if (!travelsInPairs(value))
      llvm::append_range(flat, own);
    else
      for (size_t reg = 0; reg < own.size(); reg += 2)
        flat.push_back(bitcast(pack(ArrayRef(own).slice(reg, 2)), builder.getI32Type()));
  }
  return flat;
}

/// Replaces `old` by `scalars`. A cast stands for a tile.
void TileLowering::unflatten(ValueRange old, ValueRange scalars) {
  for (Value value : old) {
    const ValueRange own = scalars.take_front(getFlatTypes(value).size());
    scalars = scalars.drop_front(own.size());
    const Value replacement =
        isTile(value) ? UnrealizedConversionCastOp::create(builder, value.getType(), ValueRange())
                            .getResult(0)
                      : own.front();
    value.replaceAllUsesWith(replacement);
    if (isShared(value)) {
      starts[replacement] = own.front();
    } else if (isTile(value)) {
      Fragment fragment{getLayout(value), {}};
      for (const Value part : own)
        llvm::append_range(fragment.values,
                           travelsInPairs(value)
                               ? unpack(bitcast(part, VectorType::get(2, builder.getI16Type())))
                               : Values{part});
      define(replacement, std::move(fragment));
    }
  }
}

void TileLowering::lowerControlFlow(Operation *op) {
  OperationState state(op->getLoc(), op->getName(), flatten(op->getOperands()),
                       getFlatTypes(op->getResults()), op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *lowered = builder.create(state);
  unflatten(op->getResults(), lowered->getResults());

  for (Region &region : lowered->getRegions()) {
    if (region.empty())
      continue;
    Block &block = region.front();
    const auto work = llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
    const Values old(block.getArguments());
    const SmallVector<Type> types = getFlatTypes(old);
    block.addArguments(types, SmallVector<Location>(types.size(), op->getLoc()));
    builder.setInsertionPointToStart(&block);
    unflatten(old, block.getArguments().drop_front(old.size()));
    block.eraseArguments(0, old.size());

    for (Operation *inner : work)
      lowerOp(inner);
    if (hasRefused)
      break;
    Operation *terminator = block.getTerminator();
    builder.setInsertionPoint(terminator);
    terminator->setOperands(flatten(terminator->getOperands()));
  }
  op->erase();
}

/// A piece's indices from its `number` in row-major order.
TileLowering::Values TileLowering::splitNumber(Value number, ValueRange counts) {
  Values indices(counts.size());
  for (size_t each = counts.size() - 1; each > 0; --each) {
    // A piece often spans its axis, and then the first load need not wait for a division.
    const Values parts = when(compare(arith::CmpIPredicate::ugt, counts[each], constant(1)),
                              {number, constant(0)}, [&] {
                                return Values{make<arith::DivUIOp>(number, counts[each]),
                                              make<arith::RemUIOp>(number, counts[each])};
                              });
    number = parts.front();
    indices[each] = parts.back();
  }
  indices[0] = number;
  return indices;
}

/// The grid's x axis counts the pieces in row-major order. Or else, which spares the divisions, its
/// z and y axes are the first two of the pieces, and x counts through the others.
TileLowering::Values TileLowering::findPiece(ValueRange counts) {
  auto getBlock = [&](simt::Axis axis) {
    return resize(simt::BlockIdOp::create(builder, axis), 32);
  };
  auto byNumber = [&] {
    return splitNumber(
        make<arith::DivUIOp>(getBlock(simt::Axis::x), constant(getClusterBlocks(kernel))), counts);
  };
  if (counts.size() == 1 || getClusterBlocks(kernel) > 1)
    return byNumber();
  Value others = constant(1);
  for (const Value count : counts.drop_front(2))
    others = make<arith::MulIOp>(others, count);
  const Value width = resize(simt::GridDimOp::create(builder, simt::Axis::x), 32);
  // The first test often has an answer at compile time.
  const Value hasAxes = make<arith::AndIOp>(
      compare(arith::CmpIPredicate::ugt, make<arith::MulIOp>(others, counts[1]), constant(1)),
      compare(arith::CmpIPredicate::eq, width, others));
  return either(
      hasAxes,
      [&] {
        Values indices{getBlock(simt::Axis::z), getBlock(simt::Axis::y)};
        if (counts.size() > 2)
          llvm::append_range(indices, splitNumber(getBlock(simt::Axis::x), counts.drop_front(2)));
        return indices;
      },
      byNumber);
}

/// With products, the blocks take a few rows at a time column by column, so that those that run
/// together share operands in the cache.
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
  // The launch has checked that the outputs have the same counts of pieces.
  for (const simt::SliceOp other : kernel.getOps<simt::SliceOp>())
    if (const auto known = pieceIndices.find(other->getResult(0));
        known != pieceIndices.end() && known->second.size() == piece.size() && spansGrid(other) &&
        llvm::all_of(known->second, [&](Value index) {
          Operation *op = index.getDefiningOp();
          return op && op->getBlock() == first->getBlock() && op->isBeforeInBlock(first);
        }))
      return (indices = known->second)[axis];
  Values counts;
  for (const unsigned each : llvm::seq(piece.size()))
    counts.push_back(countPieces(builder, output, each));
  // An absent output has no pieces. Its indices go unused, but are divisions all the same.
  if (!spansGrid(getSlice(output)))
    for (Value &count : counts)
      count = make<arith::MaxUIOp>(count, constant(1));

  indices = findPiece(counts);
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
static bool outlivesLowering(Operation *op) { return isa<TouchOp, RolesOp, TurnOp>(op); }

static bool lacksLayout(Type type) {
  auto tile = dyn_cast<TileType>(type);
  return tile && !tile.getLayout();
}

void TileLowering::lowerOp(Operation *op) {
  if (llvm::any_of(op->getResultTypes(), lacksLayout))
    refuse(op);
  if (hasRefused)
    return;
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  scratch = getMark<ScratchMark>(op);
  takenScratch = 0;
  llvm::TypeSwitch<Operation *>(op)
      .Case<scf::IfOp, scf::ForOp, scf::WhileOp>([&](Operation *) { lowerControlFlow(op); })
      .Case([&](RolesOp roles) { lowerRoles(roles); })
      .Case<ReserveOp, CommitOp, AcquireOp, ReleaseOp>(
          [&](auto user) { lowerChannelOp(op, getChannel(user.getChannel())); })
      .Case([&](FetchOp fetch) {
        fetch.getFetcher().isTMA() ? asLeader([&] { fetchByTMA(fetch); }) : fetchByThreads(fetch);
      })
      .Case([&](StagedOp staged) {
        starts[staged] =
            getSlotStart(getChannel(staged.getChannel()), staged.getSlot(), staged.getOffset());
      })
      .Case([&](LoadOp load) {
        if (isShared(load))
          stage(load, [&](const SharedTile &to) { loadInLoop(load, to); });
        else if (!fragments.contains(load))
          lowerLoadsFrom(load);
      })
      .Case([&](StoreOp store) { lowerStore(store); })
      .Case([&](GatherOp gather) { lowerGather(gather); })
      .Case([&](ScatterOp scatter) { lowerScatter(scatter); })
      .Case([&](ConvertOp convert) { lowerConvert(convert); })
      .Case([&](TakeOp take) { lowerTake(take); })
      .Case<ReshapeOp, PermuteOp>([&](Operation *) { lowerView(op); })
      .Case([&](IotaOp iota) { lowerIota(iota); })
      .Case([&](MapOp map) { lowerMap(map); })
      .Case([&](ReduceOp reduce) { lowerReduce(reduce); })
      .Case([&](ScanOp scan) { lowerScan(scan); })
      .Case([&](JoinSharesOp join) { lowerJoinShares(join); })
      .Case([&](JoinBlocksOp join) { lowerJoinBlocks(join); })
      .Case([&](MmaOp mma) { lowerProduct(mma); })
      .Case([&](AwaitOp await) { lowerAwait(await); })

      .Case([&](PlaceOp place) {
        for (simt::SliceOp slice : kernel.getOps<simt::SliceOp>())
          pieceIndices[slice] = place.getIndices();
      })
      .Case([&](IndexOp index) {
        index.replaceAllUsesWith(lowerIndex(index.getOutput(), index.getAxis()));
      })
      .Case([&](ItemOp item) {
        // Through memory, so that all threads steer by the very same bits.
        const Value tile = item.getTile();
        item.replaceAllUsesWith((isShared(tile) ? read(getShared(tile), Layout())
                                                : exchange(get(tile), getLayout(tile)))
                                    .at(0));
      })
      .Default([&](Operation *) {
        const Value tile =
            op->getNumResults() == 1 && isTile(op->getResult(0)) ? op->getResult(0) : Value();
        if (auto choice = dyn_cast<arith::SelectOp>(op); choice && tile)
          return define(tile, Fragment::build(getLayout(tile), [&](uint32_t index) {
                          return select(choice.getCondition(), get(choice.getTrueValue()).at(index),
                                        get(choice.getFalseValue()).at(index));
                        }));
        // Poison is on a path that never uses the tile.
        if (isa<ub::PoisonOp>(op) && tile && isShared(tile))
          starts[tile] = constant(0);
        else if (isa<ub::PoisonOp>(op) && tile)
          define(tile, {getLayout(tile), Values(getLayout(tile).getRegisterCount(),
                                                zero(getTileType(tile).getScalarType()))});
        // Nothing inside a region would be lowered.
        else if (!outlivesLowering(op) && !isa<ChannelOp>(op) &&
                 (isa_and_nonnull<TileDialect>(op->getDialect()) || op->getNumRegions() > 0 ||
                  llvm::any_of(op->getOperands(), isTile) ||
                  llvm::any_of(op->getResults(), isTile)))
          refuse(op);
      });
}

void TileLowering::lowerBlock(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    lowerOp(op);
}

LogicalResult TileLowering::run() {
  // Outputs of different ranks could disagree on the order.
  llvm::SmallSetVector<size_t, 2> ranks;
  for (simt::SliceOp slice : kernel.getOps<simt::SliceOp>())
    if (!getPiece(slice).empty())
      ranks.insert(getPiece(slice).size());
  hasProducts = contains<MmaOp>(kernel);
  usesBands = hasProducts && ranks.size() == 1;
  lowerBlock(kernel.getBody().front());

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

    for (simt::KernelOp kernel : tile::getTileKernels(getOperation())) {
      if (!kernel.getBlock()) {
        kernel.emitOpError("expected a block, which tile-specialize chooses");
        return signalPassFailure();
      }

      if (failed(tile::TileLowering(kernel).run()))
        return signalPassFailure();
    }
  }
};

} // namespace
} // namespace kernelc
