#include "Steps.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_JOINREADSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

static TileType getIndexType(TileType type) {
  return TileType::get(type.getContext(), type.getExtents(), Element::i64);
}

/// A tile of indices like `type`, with `compute` of each element of `source`.
static Value mapIndices(ImplicitLocOpBuilder &builder, TileType type, Value source,
                        function_ref<Value(Value)> compute) {
  return createMap(builder, getIndexType(type), source, [&](ValueRange elements) {
    return compute(widenIndex(builder, elements[0], getTileType(source).getElement()));
  });
}

/// Where along the slice's `axis` each element of `tile` is read.
static Value emitPlaces(ImplicitLocOpBuilder &builder, Value tile, unsigned axis) {
  Operation *op = tile.getDefiningOp();
  const TileType type = getTileType(tile);
  if (isa<ReshapeOp>(op))
    return ReshapeOp::create(builder, getIndexType(type),
                             emitPlaces(builder, op->getOperand(0), axis));
  if (auto gather = dyn_cast<GatherOp>(op))
    return mapIndices(builder, type, gather.getIndices()[axis], [](Value index) { return index; });
  auto load = cast<LoadOp>(op);
  Value origin = load.getIndices()[axis];
  const int64_t extent = type.getExtents()[axis];
  if (!load.getByElement() && extent > 1) {
    // A tile that lies far outside must not wrap back in.
    auto constant = [&](int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); };
    origin = builder.createOrFold<arith::MaxSIOp>(origin, constant(-1));
    origin = builder.createOrFold<arith::MinSIOp>(origin, constant(INT64_MAX / extent));
    origin = builder.createOrFold<arith::MulIOp>(origin, constant(extent));
  }
  return mapIndices(builder, type, createIota(builder, type, axis),
                    [&](Value step) { return arith::AddIOp::create(builder, origin, step); });
}

/// The slice and the pad of the read from an input that only `map` uses as `tile`; or nulls.
static std::pair<Value, Value> findRead(MapOp map, Value tile) {
  while (tile.hasOneUse() && tile.getDefiningOp<ReshapeOp>())
    tile = tile.getDefiningOp()->getOperand(0);
  Operation *op = tile.getDefiningOp();
  if (!tile.hasOneUse() || !isa_and_nonnull<LoadOp, GatherOp>(op) ||
      op->getBlock() != map->getBlock() || !dependsOnInputsAlone(op))
    return {};
  auto load = dyn_cast<LoadOp>(op);
  return {op->getOperand(0), load ? load.getPad() : cast<GatherOp>(op).getPad()};
}

/// The op with which `map` picks whole rows of one of its last two tiles, if it does only that.
static arith::SelectOp findChoice(MapOp map) {
  Block *body = map.getBody();
  if (map.getTiles().size() != 3 || map.getNumResults() != 1 ||
      getTileType(map.getTiles()[0]).getShape().back() != 1 ||
      !llvm::all_of(body->without_terminator(), [](Operation &op) { return canSpeculate(&op); }))
    return nullptr;
  auto choice = body->getTerminator()->getOperand(0).getDefiningOp<arith::SelectOp>();
  const bool picks = choice && choice->hasOneUse() &&
                     choice.getTrueValue() == body->getArgument(1) &&
                     choice.getFalseValue() == body->getArgument(2) &&
                     body->getArgument(1).hasOneUse() && body->getArgument(2).hasOneUse();
  return picks ? choice : nullptr;
}

static void join(MapOp map) {
  Value result = map.getResult(0);
  const TileType type = getTileType(result);
  const auto [buffer, pad] = findRead(map, map.getTiles()[1]);
  Operation *condition = map.getTiles()[0].getDefiningOp();
  if (!buffer || findRead(map, map.getTiles()[2]) != std::pair(buffer, pad) || !condition ||
      !isRepeatable(condition) || !dependsOnInputsAlone(condition) ||
      type.getSize() * int64_t{sizeof(int64_t)} > maxTileBytes ||
      llvm::any_of(map.getTiles().drop_front(), [&](Value part) {
        return getTileType(part).getElement() != type.getElement() ||
               getTileType(part).getSize() == type.getSize();
      }))
    return;

  // The runs are along the last axis of the shape in which the tile is used.
  while (result.hasOneUse() && isa<ReshapeOp>(*result.user_begin()))
    result = result.user_begin()->getResult(0);
  ImplicitLocOpBuilder builder(map.getLoc(), map);
  SmallVector<Value> indices;
  for (const unsigned axis :
       llvm::seq<unsigned>(cast<simt::BufferType>(buffer.getType()).getRank())) {
    const std::array places{emitPlaces(builder, map.getTiles()[1], axis),
                            emitPlaces(builder, map.getTiles()[2], axis)};
    auto chosen = cast<MapOp>(builder.clone(*map));
    findChoice(chosen).getResult().setType(builder.getI64Type());
    chosen.getResult(0).setType(getIndexType(type));
    for (auto [position, place] : llvm::enumerate(places)) {
      chosen->setOperand(position + 1, place);
      chosen.getBody()->getArgument(position + 1).setType(builder.getI64Type());
    }
    indices.push_back(
        ReshapeOp::create(builder, getIndexType(getTileType(result)), chosen.getResult(0)));
  }
  result.replaceAllUsesWith(GatherOp::create(builder, result.getType(), buffer, indices, pad,
                                             /*run=*/nullptr, /*fetcher=*/nullptr));
}

namespace {

struct JoinReadsPass : impl::JoinReadsPassBase<JoinReadsPass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      SmallVector<MapOp> choices;
      kernel.walk([&](MapOp map) {
        if (findChoice(map))
          choices.push_back(map);
      });
      if (choices.empty() || !contains<MmaOp>(kernel))
        continue;
      llvm::for_each(choices, join);
      simt::cleanUp(kernel);
    }
  }
};

} // namespace
} // namespace kernelc::tile
