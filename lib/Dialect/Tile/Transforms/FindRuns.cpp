#include "Indices.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/IR/Layout.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_FINDRUNSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// What is known of the indices of a gather or a scatter.
class Places {
public:
  Places(const IndexAnalysis &analysis, ValueRange indices, TileType type)
      : indices(indices), type(type),
        facts(llvm::map_range(indices, [&](Value index) { return analysis.get(index, type); })) {}

  RunAttr findRun() const;
  /// As for `tile.scatter`; empty if there is none.
  SmallVector<int64_t> findBox() const;

private:
  /// For how long the index `along` rises by 1 with the tile's `axis`, while the others stay.
  uint32_t countSteps(unsigned axis, unsigned along) const;

  ValueRange indices;
  TileType type;
  SmallVector<IndexFacts, 4> facts;
};

} // namespace

uint32_t Places::countSteps(unsigned axis, unsigned along) const {
  uint32_t others = 0;
  for (auto [position, each] : llvm::enumerate(facts))
    others |= position == along ? 0 : each.getChangingBits();
  uint32_t steps = 1;
  for (const uint32_t bit : splitBits(type.getAxisMask(axis))) {
    if (steps == type.getGranule(axis) || (others & bit) != 0 ||
        facts[along].strides[llvm::Log2_32(bit)] != steps)
      break;
    steps *= 2;
  }
  return steps;
}

RunAttr Places::findRun() const {
  const uint32_t length = countSteps(type.getRank() - 1, facts.size() - 1);
  const IndexFacts inRun = facts.back().forget(-length);
  const uint32_t multiple = 1U << std::min(inRun.zeros, llvm::Log2_32(length));
  return RunAttr::get(type.getContext(), length, inRun.likely != 0 ? 0 : multiple);
}

SmallVector<int64_t> Places::findBox() const {
  if (facts.size() > kc::abi::max_tile_rank || type.getShape().back() == 1)
    return {};
  SmallVector<int64_t> box(facts.size(), 1);
  auto along = static_cast<int>(facts.size());
  for (const unsigned axis : llvm::reverse(llvm::seq(type.getRank()))) {
    if (type.getShape()[axis] == 1)
      continue;
    do
      --along;
    while (along >= 0 && countSteps(axis, along) == 1);
    // A narrow index could wrap inside the box.
    if (along < 0 || facts[along].likely != 0 || getTileType(indices[along]).getElementBytes() < 4)
      return {};
    const uint32_t steps = countSteps(axis, along);
    const unsigned zeros = facts[along].forget(~type.getIndex(axis, steps - 1)).zeros;
    box[along] = 1U << std::min(zeros, llvm::Log2_32(steps));
    if (box[along] == 1)
      return {};
  }
  return box.back() > 1 ? box : SmallVector<int64_t>();
}

/// Whether scalar code can work out the first element of `tile` from at most `budget` ops.
static bool isFormula(Value tile, int &budget) {
  Operation *op = tile.getDefiningOp();
  auto map = dyn_cast_or_null<MapOp>(op);
  const bool isPlain = map ? llvm::all_of(map.getBody()->without_terminator(),
                                          [](Operation &inner) { return canSpeculate(&inner); })
                           : isView(op) || isa_and_nonnull<IotaOp>(op);
  return isPlain && --budget >= 0 &&
         llvm::all_of(op->getOperands(), [&](Value operand) { return isFormula(operand, budget); });
}

static Value emitFirstElement(ImplicitLocOpBuilder &builder, Value tile) {
  tile = getViewSource(tile);
  auto map = tile.getDefiningOp<MapOp>();
  if (!map)
    return arith::ConstantIntOp::create(builder, 0, 32);
  IRMapping mapping;
  for (auto [operand, element] : llvm::zip(map.getTiles(), map.getBody()->getArguments()))
    mapping.map(element, emitFirstElement(builder, operand));
  for (Operation &inner : map.getBody()->without_terminator())
    builder.clone(inner, mapping);
  return mapping.lookupOrDefault(
      map.getBody()->getTerminator()->getOperand(cast<OpResult>(tile).getResultNumber()));
}

/// A gather of one whole box is a load. An aligned box cannot hold a place where an index wraps.
static void replaceByLoad(GatherOp gather, ArrayRef<int64_t> box) {
  constexpr int mostOps = 64;
  int budget = mostOps;
  if (box.empty() || llvm::product_of(box) != gather.getType().getSize() ||
      !llvm::all_of(gather.getIndices(), [&](Value index) { return isFormula(index, budget); }))
    return;
  ImplicitLocOpBuilder builder(gather.getLoc(), gather);
  const auto origin = llvm::map_to_vector(gather.getIndices(), [&](Value index) {
    return widenIndex(builder, emitFirstElement(builder, index), getTileType(index).getElement());
  });
  const Value loaded = LoadOp::create(
      builder, TileType::get(builder.getContext(), box, gather.getType().getElement()),
      gather.getBuffer(), origin, /*rows=*/ValueRange(), gather.getPad(), /*by_element=*/true,
      /*fetcher=*/nullptr);
  gather.replaceAllUsesWith(ReshapeOp::create(builder, gather.getType(), loaded).getResult());
}

static void findRuns(simt::KernelOp kernel) {
  if (!contains<GatherOp, ScatterOp>(kernel))
    return;
  const IndexAnalysis analysis(kernel);
  kernel.walk([&](ScatterOp scatter) {
    const Places places(analysis, scatter.getIndices(), scatter.getValue().getType());
    scatter.setRunAttr(places.findRun());
    if (const SmallVector<int64_t> box = places.findBox(); !box.empty())
      scatter.setBox(box);
  });
  kernel.walk([&](GatherOp gather) {
    const Places places(analysis, gather.getIndices(), gather.getType());
    gather.setRunAttr(places.findRun());
    replaceByLoad(gather, places.findBox());
  });
  simt::cleanUp(kernel);
}

namespace {

struct FindRunsPass : impl::FindRunsPassBase<FindRunsPass> {
  void runOnOperation() override { llvm::for_each(getTileKernels(getOperation()), findRuns); }
};

} // namespace
} // namespace kernelc::tile
