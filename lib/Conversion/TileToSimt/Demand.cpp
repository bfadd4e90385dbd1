// Provides a tile in a layout: from what was emitted before, by emitting its op, or by moving it.

#include "Lowering.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;

namespace kernelc::tile {

Fragment Fragment::build(const Layout &layout, function_ref<Value(uint32_t)> element) {
  Fragment fragment{layout, {}};
  for (const uint32_t reg : llvm::seq(layout.getRegisterCount()))
    fragment.values.push_back(element(layout.getIndex(reg)));
  return fragment;
}

static Layout getOperandLayout(Operation *op, Value operand, const Layout &layout) {
  if (auto map = dyn_cast<MapOp>(op))
    return layout.transform([&, domain = getDomain(map)](uint32_t index) {
      return getBroadcastIndex(index, domain, getTileType(operand));
    });
  return layout.transform([&](uint32_t index) { return getSourceIndex(op, index); });
}

const Fragment *TileLowering::find(const Demand &demand) {
  const ArrayRef<Fragment> known = fragments[demand.tile];
  const auto *found =
      llvm::find_if(known, [&](const Fragment &each) { return each.layout.covers(demand.layout); });
  return found == known.end() ? nullptr : found;
}

Layout TileLowering::chooseSource(const Demand &demand) {
  Operation *op = demand.tile.getDefiningOp();
  if (isView(op))
    return demand.layout;
  // Half a sector for each warp is the least that is worth reading straight from global memory.
  constexpr uint32_t leastRunBytes = 16;
  // Each step of `v = v + permute(v)` can double the layouts in which the first `v` is wanted.
  constexpr size_t mostRecomputations = 16;
  const bool mustBePlain = isa<LoadOp>(op)
                               ? !coalesces(demand.layout, getTileType(demand.tile), leastRunBytes)
                               : isa<MapOp, arith::SelectOp>(op) && op->getNumOperands() > 0 &&
                                     fragments[demand.tile].size() >= mostRecomputations;
  return layouts.getAnchor(demand.tile) || mustBePlain ? layouts.get(demand.tile) : demand.layout;
}

SmallVector<TileLowering::Demand> TileLowering::getPrerequisites(const Demand &demand) {
  if (Layout source = chooseSource(demand); source != demand.layout)
    return {{demand.tile, std::move(source)}};
  // Other ops with tiles for operands are anchored, so `lowerBlock` asks for each in its turn.
  Operation *op = demand.tile.getDefiningOp();
  SmallVector<Demand> demands;
  if (isView(op) || isa<MapOp, arith::SelectOp>(op))
    for (const Value operand : op->getOperands())
      if (isa<TileType>(operand.getType()))
        demands.push_back({operand, getOperandLayout(op, operand, demand.layout)});
  return demands;
}

void TileLowering::meet(const Demand &demand) {
  Operation *op = demand.tile.getDefiningOp();
  const At at(*this, op);
  if (const Layout source = chooseSource(demand); source != demand.layout) {
    define(demand.tile, exchange(get(demand.tile, source), demand.layout));
  } else if (isView(op)) {
    Fragment viewed = get(op->getOperand(0), getOperandLayout(op, op->getOperand(0), source));
    viewed.layout =
        viewed.layout.transform([&](uint32_t index) { return getResultIndex(op, index); });
    define(demand.tile, std::move(viewed));
  } else {
    emit(op, source);
  }
}

Fragment TileLowering::get(Value tile, const Layout &layout) {
  for (SmallVector<Demand> stack{{tile, layout}}; !stack.empty();) {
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
  return *find({tile, layout});
}

void TileLowering::emitMap(MapOp map, const Layout &layout) {
  emittedMaps.insert(map);
  const TileType domain = getDomain(map);
  auto project = [&](Value tile, uint32_t index) {
    return getBroadcastIndex(index, domain, getTileType(tile));
  };
  const auto operands = llvm::map_to_vector(
      map.getTiles(), [&](Value tile) { return get(tile, getOperandLayout(map, tile, layout)); });

  const SmallVector<Value> written = map.getWrittenSlices();
  for (const Value slice : written)
    TouchOp::create(builder, slice, /*writes=*/true);
  // Of the threads that hold copies, only one may write.
  const uint32_t idle = written.empty() ? 0 : layout.getCopyMask();
  Values nothing;
  if (idle != 0)
    for (const uint32_t position : llvm::seq(layout.getRegisterCount() * map.getNumResults()))
      nothing.push_back(
          zero(getTileType(map.getResult(position % map.getNumResults())).getScalarType()));

  const Values results = when(lacksBits(idle), nothing, [&] {
    Values all;
    // Without writes, equal arguments give equal results; a fill computes just one.
    std::map<SmallVector<const void *>, Values> known;
    for (const uint32_t reg : llvm::seq(layout.getRegisterCount())) {
      Values arguments;
      for (auto [tile, operand] : llvm::zip(map.getTiles(), operands))
        arguments.push_back(operand.at(project(tile, layout.getIndex(reg))));
      auto [entry, isNew] = known.try_emplace(SmallVector<const void *>(
          llvm::map_range(arguments, [](Value value) { return value.getAsOpaquePointer(); })));
      if (isNew || !written.empty())
        entry->second = inlineBody(map, arguments);
      llvm::append_range(all, entry->second);
    }
    return all;
  });

  for (const OpResult result : map.getResults()) {
    const Fragment fragment = Fragment::build(layout, [&](uint32_t index) {
      return results[layout.getRegister(index) * map.getNumResults() + result.getResultNumber()];
    });
    define(result, idle != 0 && !result.use_empty() ? exchange(fragment, layout) : fragment);
  }
}

void TileLowering::emit(Operation *op, const Layout &layout) {
  const Value tile = op->getResult(0);
  const TileType type = getTileType(tile);
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](MapOp map) { emitMap(map, layout); })
      .Case([&](ReduceOp reduce) { lowerReduce(reduce); })
      .Case([&](ScanOp scan) { lowerScan(scan); })
      .Case([&](LoadOp load) { define(tile, lowerLoad(load, layout)); })
      .Case([&](StagedOp) {
        const std::optional<Fragment> matrices = readMatrices(stage(tile), layout, 0);
        define(tile, matrices ? *matrices : read(stage(tile), layout));
      })
      .Case([&](MmaOp mma) {
        const Fragment source = get(mma.getSum(), layout);
        const Fragment sum =
            Fragment::build(layout, [&](uint32_t index) { return source.at(index); });
        if (mma.getWarpgroups())
          return define(tile, lowerOnWarpgroups(mma, sum));
        define(tile, layouts.usesTensorCores(mma) ? lowerOnTensorCores(mma, sum)
                                                  : lowerAsScalars(mma, sum));
      })
      .Case([&](IotaOp iota) {
        auto coordinate = [&](uint32_t index) { return type.getCoordinate(index, iota.getAxis()); };
        const Value first = combineAtRunTime(layout.transform(coordinate).threads, thread);
        DenseMap<uint32_t, Value> known;
        define(tile, Fragment::build(layout, [&](uint32_t index) {
                 Value &value = known[coordinate(index)];
                 return value =
                            value ? value : make<arith::AddIOp>(first, constant(coordinate(index)));
               }));
      })
      .Case([&](arith::SelectOp choice) {
        const Fragment ifTrue = get(choice.getTrueValue(), layout);
        const Fragment ifFalse = get(choice.getFalseValue(), layout);
        define(tile, Fragment::build(layout, [&](uint32_t index) {
                 return select(choice.getCondition(), ifTrue.at(index), ifFalse.at(index));
               }));
      })
      .Default([&](Operation *) {
        // Poison is on a path that never uses the tile.
        if (!isa<ub::PoisonOp>(op))
          refuse(op);
        const Value nothing = zero(type.getScalarType());
        define(tile, Fragment::build(layout, [&](uint32_t) { return nothing; }));
      });
}

} // namespace kernelc::tile
