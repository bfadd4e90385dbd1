// An anchored tile is computed in its anchor, and converted for users that want another layout. A
// flexible one is computed anew, where its op stands, for every layout in which it is wanted. The
// ops are copied with their layouts, and the originals go at the end. Nothing recurses along a
// chain.

#include "../Steps.h"
#include "Stores.h"

#include "kernelc/Dialect/Tile/IR/Products.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// The conversion follows its source, and so serves all the users of that.
static Value convert(Value source, TileType type) {
  OpBuilder builder(source.getContext());
  builder.setInsertionPointAfterValue(source);
  return ConvertOp::create(builder, source.getLoc(), type, source);
}

static Value convertIfNeeded(Value source, const Layout &layout) {
  return getLayout(source) == layout ? source
                                     : convert(source, withLayout(getTileType(source), layout));
}

namespace {

struct Demand {
  Value tile;
  Layout layout;
  /// Whether it is for the indices of a fetched gather, which threads compute without each other.
  bool isForCopiers = false;
};

class LayoutAssigner {
public:
  explicit LayoutAssigner(simt::KernelOp form)
      : form(form), anchors(form), hasProducts(contains<MmaOp>(form)) {}
  void run();

private:
  SmallVector<Value, 1> &getVersions(const Demand &demand) {
    return versions[{demand.tile, demand.isForCopiers}];
  }
  /// A version of the tile whose layout covers the demand, or null.
  Value find(const Demand &demand);
  /// The layout in which the tile is computed, before it is converted to the one that is wanted.
  Layout chooseSource(const Demand &demand);
  /// What `op` needs of its operands, to give its results in the demanded layout.
  SmallVector<Demand> getOperandDemands(Operation *op, const Demand &demand);
  SmallVector<Demand> getPrerequisites(const Demand &demand);
  void meet(const Demand &demand);
  Value get(const Demand &demand);
  Value getExactly(Value tile, const Layout &layout) {
    return convertIfNeeded(get({tile, layout}), layout);
  }

  Operation *copy(Operation *op, ArrayRef<Value> tiles, function_ref<TileType(TileType)> retype);

  /// A version in shared memory, where the tensor cores can read it. There is only one.
  Value getStaged(Value tile);
  Value stage(Value tile);
  Value stageByRows(const Factor &factor);
  Value getOperand(MmaOp mma, const Factor &factor, const Layout &sum);

  void assignBlock(Block &block);
  void assignControlFlow(Operation *op);
  void assignInOrder(Operation *op);
  void assignProduct(MmaOp mma);
  void compute(Operation *op, const Layout &layout);

  simt::KernelOp form;
  Anchors anchors;
  bool hasProducts;
  DenseMap<std::pair<Value, unsigned>, SmallVector<Value, 1>> versions;
  DenseMap<Value, Value> staged;
  DenseSet<Operation *> computed;
  SmallVector<Operation *> originals;
};

} // namespace

Value LayoutAssigner::find(const Demand &demand) {
  for (const Value version : getVersions(demand))
    if (getLayout(version).covers(demand.layout))
      return version;
  return nullptr;
}

static bool isFetched(const Demand &demand) {
  return getFetcher(demand.tile.getDefiningOp()) && !demand.isForCopiers;
}

Layout LayoutAssigner::chooseSource(const Demand &demand) {
  Operation *op = demand.tile.getDefiningOp();
  if (isView(op) || demand.isForCopiers || isFetched(demand))
    return demand.layout;
  if (const Layout *anchor = anchors.getAnchor(demand.tile))
    return *anchor;
  // Half a sector for each warp is the least that is worth reading straight from global memory.
  constexpr uint32_t leastRunBytes = 16;
  // Each step of `v = v + permute(v)` can double the layouts in which the first `v` is wanted.
  constexpr size_t mostRecomputations = 16;
  const TileType type = getTileType(demand.tile);
  auto gather = dyn_cast<GatherOp>(op);
  const bool readsRows =
      gather ? gather.getRun() &&
                   gather.getRunAttr().getLength() * type.getElementBytes() >= leastRunBytes
             : isa<LoadOp>(op);
  const bool mustBePlain =
      (readsRows && !demand.layout.coalesces(type, leastRunBytes)) ||
      (llvm::any_of(op->getOperands(), isTile) && getVersions(demand).size() >= mostRecomputations);
  return mustBePlain ? anchors.getPlain(type) : demand.layout;
}

/// Of an aligned run, only the first element's indices are needed.
static Layout getIndexLayout(const Layout &layout, uint32_t vector, RunAttr run) {
  const uint32_t implied = hasAlignedRuns(run, vector) ? vector - 1 : 0;
  return layout.transform([&](uint32_t index) { return index & ~implied; });
}

SmallVector<Demand> LayoutAssigner::getOperandDemands(Operation *op, const Demand &demand) {
  Layout layout = demand.layout;
  const auto map = dyn_cast<MapOp>(op);
  const TileType domain = map ? getDomain(map) : getTileType(demand.tile);
  if (auto gather = dyn_cast<GatherOp>(op))
    layout = getIndexLayout(
        layout, layout.getVector(getWidestAccess(gather.getBuffer(), domain, gather.getRunAttr())),
        gather.getRunAttr());
  SmallVector<Demand> demands;
  for (const Value operand : llvm::make_filter_range(op->getOperands(), isTile))
    demands.push_back(
        {operand,
         isView(op) ? layout.transform([&](uint32_t index) { return getSourceIndex(op, index); })
                    : broadcastLayout(layout, domain, operand),
         demand.isForCopiers});
  return demands;
}

SmallVector<Demand> LayoutAssigner::getPrerequisites(const Demand &demand) {
  if (Layout source = chooseSource(demand); source != demand.layout)
    return {{demand.tile, std::move(source)}};
  // Other ops with tiles for operands are anchored, and so have been computed in their turn.
  return isFetched(demand) ? SmallVector<Demand>()
                           : getOperandDemands(demand.tile.getDefiningOp(), demand);
}

/// Copies `op` to just before itself, with `tiles` for its tiles.
Operation *LayoutAssigner::copy(Operation *op, ArrayRef<Value> tiles,
                                function_ref<TileType(TileType)> retype) {
  Operation *copied = OpBuilder(op).clone(*op);
  for (OpOperand &operand : copied->getOpOperands())
    if (isTile(operand.get()))
      operand.set(tiles.consume_front());
  for (Value result : copied->getResults())
    result.setType(retype(getTileType(result)));
  computed.insert(op);
  return copied;
}

void LayoutAssigner::meet(const Demand &demand) {
  Operation *op = demand.tile.getDefiningOp();
  const SmallVector<Demand> needs = getPrerequisites(demand);
  if (isFetched(demand) || (needs.size() == 1 && needs.front().tile == demand.tile)) {
    const Value source = needs.empty() ? getStaged(demand.tile) : find(needs.front());
    getVersions(demand).push_back(
        convert(source, withLayout(getTileType(demand.tile), demand.layout)));
    return;
  }
  const auto tiles = llvm::map_to_vector(needs, [&](const Demand &need) {
    return isa<arith::SelectOp>(op) ? convertIfNeeded(find(need), need.layout) : find(need);
  });
  const Layout layout = isView(op) ? getLayout(tiles.front()).transform([&](uint32_t index) {
    return getResultIndex(op, index);
  })
                                   : demand.layout;
  Operation *copied = copy(op, tiles, [&](TileType type) { return withLayout(type, layout); });
  if (auto load = dyn_cast<LoadOp>(copied))
    load.removeFetcherAttr();
  else if (auto gather = dyn_cast<GatherOp>(copied))
    gather.removeFetcherAttr();
  for (auto [original, version] : llvm::zip(op->getResults(), copied->getResults()))
    versions[{original, demand.isForCopiers}].push_back(version);
}

Value LayoutAssigner::get(const Demand &demand) {
  for (SmallVector<Demand> stack{demand}; !stack.empty();) {
    if (find(stack.back())) {
      stack.pop_back();
      continue;
    }
    const SmallVector<Demand> needs = getPrerequisites(stack.back());
    const auto *unmet = llvm::find_if(needs, [&](const Demand &need) { return !find(need); });
    if (unmet != needs.end())
      stack.push_back(*unmet);
    else
      meet(stack.pop_back_val());
  }
  return find(demand);
}

Value LayoutAssigner::stage(Value tile) {
  Operation *op = tile.getDefiningOp();
  const TileType type = getTileType(tile), shared = withLayout(type, SharedLayout::getStaged(type));
  SmallVector<Value> indices;
  if (auto gather = dyn_cast_or_null<GatherOp>(op); gather && gather.getFetcher()) {
    const uint32_t vector = getWidestCopy(gather.getBuffer(), type, gather.getRunAttr());
    const Layout layout =
        getIndexLayout(getGatherLayout(type, vector, gather.getFetcherAttr().getThreads()), vector,
                       gather.getRunAttr());
    for (const Value index : gather.getIndices())
      indices.push_back(get({index, broadcastLayout(layout, type, index), /*isForCopiers=*/true}));
  }
  auto load = dyn_cast_or_null<LoadOp>(op);
  const bool isRolled = load && load.getBuffer().getType().isReadOnly() &&
                        type.getSize() / getWidestAccess(load.getBuffer(), type) >
                            mostStraightAccesses << anchors.getThreadBits();
  if (getFetcher(op) || isRolled)
    return copy(op, indices, [&](TileType) { return shared; })->getResult(0);
  return convert(get({tile, anchors.get(tile)}), shared);
}

Value LayoutAssigner::getStaged(Value tile) {
  SmallVector<Operation *> views;
  for (; !staged.contains(tile) && isView(tile.getDefiningOp()); tile = views.back()->getOperand(0))
    views.push_back(tile.getDefiningOp());
  Value version = staged.lookup(tile);
  if (!version) {
    version = stage(tile);
    staged[tile] = version;
  }
  for (Operation *view : llvm::reverse(views)) {
    const SharedLayout layout = SharedLayout::getStagedView(view->getResult(0));
    version =
        copy(view, version, [&](TileType type) { return withLayout(type, layout); })->getResult(0);
    staged[view->getResult(0)] = version;
  }
  return version;
}

Value LayoutAssigner::stageByRows(const Factor &factor) {
  // Where it is free to, a thread reads words along one axis and writes 16 bytes along the other.
  const TileType type = factor.type;
  const unsigned outer = 2 * type.getRank() - 3 - factor.inner;
  const uint32_t own = type.getIndex(outer, factor.getPerWord() - 1) |
                       factor.getInnerIndex(4 * factor.getPerWord() - 1);
  Layout from = Layout::deal((type.getSize() - 1) & ~own, 1, anchors.getThreadBits());
  from.registers.insert(from.registers.begin(), llvm::popcount(own), 0);
  llvm::copy(splitBits(own), from.registers.begin());
  if (anchors.getAnchor(factor.tile) || from.getCopyMask() != 0)
    from = anchors.get(factor.tile);
  return convert(get({factor.tile, from}), withLayout(type, factor.getLayoutByRows()));
}

Value LayoutAssigner::getOperand(MmaOp mma, const Factor &factor, const Layout &sum) {
  if (!usesTensorCores(mma))
    return getStaged(factor.tile);
  const Layout whole = factor.getWholeLayout(sum);
  const Layout *anchor = anchors.getAnchor(factor.tile);
  // An earlier product's result may already be where this one wants it.
  const bool isInPlace = anchor && anchor->covers(whole);
  if (!mma.getWarpgroups())
    return isInPlace ? get({factor.tile, whole}) : getStaged(factor.tile);

  const bool isReadable =
      factor.getMatrixLayout(SharedLayout::getStagedView(factor.tile)) != nullptr;
  const bool isComputed = !anchor && !getFetcher(getViewSource(factor.tile).getDefiningOp());
  if (factor.isLeft && (isInPlace || isComputed || !isReadable))
    return get({factor.tile, whole});
  return isReadable ? getStaged(factor.tile) : stageByRows(factor);
}

void LayoutAssigner::assignProduct(MmaOp mma) {
  const Layout layout = anchors.get(mma);
  const SmallVector<Value> operands{getOperand(mma, Factor(mma, true), layout),
                                    getOperand(mma, Factor(mma, false), layout),
                                    getExactly(mma.getSum(), layout)};
  getVersions({mma, layout}).push_back(copy(mma, operands, [&](TileType type) {
                                         return withLayout(type, layout);
                                       })->getResult(0));
}

/// For an op that runs once, on elements in this layout.
void LayoutAssigner::compute(Operation *op, const Layout &layout) {
  const auto map = dyn_cast<MapOp>(op);
  const TileType domain = map ? getDomain(map) : getTileType(op->getOperand(0));
  auto scatter = dyn_cast<ScatterOp>(op);
  Layout forIndices = layout;
  if (scatter && !scatter.getOld())
    forIndices = getIndexLayout(
        layout,
        layout.getVector(getWidestAccess(scatter.getBuffer(), domain, scatter.getRunAttr())),
        scatter.getRunAttr());
  SmallVector<Value> tiles;
  for (const Value operand : llvm::make_filter_range(op->getOperands(), isTile))
    // The first operand of any other op than a map gives the layout in which that works.
    tiles.push_back((tiles.empty() && !map) || isa<JoinBlocksOp>(op)
                        ? getExactly(operand, layout)
                        : get({operand, broadcastLayout(forIndices, domain, operand)}));
  auto reduce = dyn_cast<ReduceOp>(op);
  const Layout ofResults =
      reduce ? layout.transform([&](uint32_t index) { return getReducedIndex(reduce, index); })
             : layout;
  Operation *copied = copy(op, tiles, [&](TileType type) { return withLayout(type, ofResults); });
  if (map)
    cast<MapOp>(copied).setLayoutAttr(cast<RegistersAttr>(withLayout(domain, layout).getLayout()));
  for (auto [original, version] : llvm::zip(op->getResults(), copied->getResults()))
    versions[{original, false}].push_back(version);
}

void LayoutAssigner::assignControlFlow(Operation *op) {
  auto settle = [&](ValueRange values) {
    for (Value value : llvm::make_filter_range(values, isTile)) {
      value.setType(withLayout(getTileType(value), anchors.get(value)));
      versions[{value, false}].push_back(value);
    }
  };
  auto pass = [&](Operation *user, ValueRange receivers) {
    for (auto [operand, receiver] :
         llvm::zip(user->getOpOperands().take_back(receivers.size()), receivers))
      if (isTile(receiver))
        operand.set(getExactly(operand.get(), getLayout(receiver)));
  };
  settle(op->getResults());
  for (Region &region : op->getRegions())
    settle(region.getArguments());
  // Only a while loop starts its iterations with other values than it ends with.
  auto tested = dyn_cast<scf::WhileOp>(op);
  const ValueRange atEnd = op->getResults();
  const ValueRange atStart = tested ? ValueRange(tested.getBeforeArguments()) : atEnd;
  if (!isa<scf::IfOp>(op))
    pass(op, atStart);
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      assignBlock(block);
      pass(block.getTerminator(), isa<scf::ConditionOp>(block.getTerminator()) ? atEnd : atStart);
    }
  }
}

void LayoutAssigner::assignInOrder(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](MmaOp mma) { assignProduct(mma); })
      .Case([&](TakeOp take) {
        const Layout layout = anchors.get(take);
        const SmallVector<Value> tiles{getStaged(take.getSource()),
                                       get({take.getIndices(), layout})};
        getVersions({take, layout}).push_back(copy(take, tiles, [&](TileType type) {
                                                return withLayout(type, layout);
                                              })->getResult(0));
      })
      .Case([&](StoreOp store) { compute(op, chooseWay(store, anchors, hasProducts)); })
      .Case([&](ScatterOp scatter) { compute(op, chooseWay(scatter, anchors)); })
      .Case([&](JoinSharesOp join) {
        const auto sums = llvm::map_to_vector(
            join.getSums(), [&](Value sum) { return getExactly(sum, anchors.get(sum)); });
        const auto *next = sums.begin();
        Operation *copied = copy(op, sums, [&](TileType) { return getTileType(*next++); });
        for (auto [original, version] : llvm::zip(op->getResults(), copied->getResults()))
          versions[{original, false}].push_back(version);
      })
      .Case<ReduceOp, ScanOp, JoinBlocksOp>([&](Operation *) {
        compute(op, anchors.getWorkingLayout(op, getTileType(op->getOperand(0))));
      })
      .Default([&](Operation *) {
        if (auto map = dyn_cast<MapOp>(op); map && !map.getWrittenSlices().empty())
          return compute(op, anchors.getWorkingLayout(map, getDomain(map)));
        for (const Value result : op->getResults())
          if (anchors.getAnchor(result) && !isView(op))
            get({result, anchors.get(result)});
      });
}

void LayoutAssigner::assignBlock(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op)) {
      assignControlFlow(op);
    } else if (auto item = dyn_cast<ItemOp>(op)) {
      const Value tile = item.getTile();
      item.getTileMutable().assign(
          getFetcher(tile.getDefiningOp()) ? getStaged(tile) : get({tile, anchors.get(tile)}));
    } else if (isa<StoreOp, ScatterOp, MapOp>(op) || llvm::any_of(op->getResults(), isTile)) {
      originals.push_back(op);
      assignInOrder(op);
    }
  }
}

void LayoutAssigner::run() {
  assignBlock(form.getBody().front());
  // A map that can fail runs even if nothing wants its result. The last goes first, since it may
  // ask for earlier ones.
  for (Operation *op : llvm::reverse(originals))
    if (auto map = dyn_cast<MapOp>(op); map && !computed.contains(op) && canFail(op))
      compute(op, anchors.getWorkingLayout(op, getDomain(map)));
  for (Operation *op : llvm::reverse(originals))
    op->erase();
}

void assignLayouts(simt::KernelOp form) { LayoutAssigner(form).run(); }

namespace {

struct AssignLayoutsPass : impl::AssignLayoutsPassBase<AssignLayoutsPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getTileKernels(getOperation())) {
      if (!form.getBlock()) {
        form.emitOpError("expected a block, which tile-specialize chooses");
        return signalPassFailure();
      }

      assignLayouts(form);
    }
  }
};

} // namespace
} // namespace kernelc::tile
