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

Fragment TileLowering::get(Value tile, const Layout &layout) {
  Operation *op = tile.getDefiningOp();
  if (isView(op)) {
    Fragment source =
        get(op->getOperand(0),
            layout.transform([&](uint32_t index) { return getSourceIndex(op, index); }));
    source.layout =
        source.layout.transform([&](uint32_t index) { return getResultIndex(op, index); });
    return source;
  }
  for (const Fragment &known : fragments[tile])
    if (known.layout.covers(layout))
      return known;

  // Half a sector for each warp is the least that is worth reading straight from global memory.
  constexpr uint32_t leastRunBytes = 16;
  const bool mustBePlain = isa<LoadOp>(op) && !coalesces(layout, getTileType(tile), leastRunBytes);
  const Layout own = layouts.getAnchor(tile) || mustBePlain ? layouts.get(tile) : layout;
  const At at(*this, op);
  if (own == layout) {
    emit(op, layout);
  } else {
    const Fragment source = get(tile, own);
    if (source.layout.covers(layout))
      return source;
    define(tile, exchange(source, layout));
  }
  return fragments[tile].back();
}

void TileLowering::emitMap(MapOp map, const Layout &layout) {
  const TileType domain = getDomain(map);
  auto project = [&](Value tile, uint32_t index) {
    return getBroadcastIndex(index, domain, getTileType(tile));
  };
  const auto operands = llvm::map_to_vector(map.getTiles(), [&](Value tile) {
    return get(tile, layout.transform([&](uint32_t index) { return project(tile, index); }));
  });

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
      .Default([&](Operation *) { // Poison, on a path that never uses the tile.
        const Value nothing = zero(type.getScalarType());
        define(tile, Fragment::build(layout, [&](uint32_t) { return nothing; }));
      });
}

} // namespace kernelc::tile
