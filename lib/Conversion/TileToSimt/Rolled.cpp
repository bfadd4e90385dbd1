// The large tiles around a product, where each thread would need dozens of accesses to global
// memory. Straight code for those would spill the sum and take seconds to compile, so a loop moves
// them between global and shared memory.

#include "Lowering.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

/// Leaves `layout` the registers for up to `accesses` vectors, and gives the other bits.
static Bases splitOff(Layout &layout, uint32_t vector, uint32_t accesses) {
  const size_t kept = std::min<size_t>(layout.registers.size(), llvm::Log2_32(vector * accesses));
  const Bases rest(ArrayRef(layout.registers).drop_front(kept));
  layout.registers.truncate(kept);
  return rest;
}

void TileLowering::walk(ArrayRef<uint32_t> walked, const SharedTile &tile,
                        function_ref<void(Value, const SharedTile &)> body) {
  const Bases offsets(
      llvm::map_range(walked, [&](uint32_t bit) { return tile.layout.getOffset(bit); }));
  auto loop =
      scf::ForOp::create(builder, constant(0), constant(int64_t{1} << walked.size()), constant(1));
  simt::setUnrollHint(loop, 1);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  SharedTile place = tile;
  place.selector = combineAtRunTime(offsets, loop.getInductionVar());
  place.selectorMask = getUnion(offsets);
  body(combineAtRunTime(walked, loop.getInductionVar()), place);
}

void TileLowering::loadInLoop(LoadOp load, const SharedTile &to) {
  const uint32_t vector = getWidestAccess(load.getBuffer(), load.getType());
  Layout part = getCopyLayout(load.getType(), vector, kernel.getBlockThreads().value_or(0));
  const Bases walked = splitOff(part, vector, mostStraightAccesses);
  walk(walked, to,
       [&](Value shift, const SharedTile &place) { write(place, lowerLoad(load, part, shift)); });
}

void TileLowering::storeInLoop(StoreOp store) {
  const TileType type = store.getValue().getType();
  const Layout own = getLayout(store.getValue());
  const uint32_t vector = getWidestAccess(store.getBuffer(), type);

  // In rounds, like an exchange.
  constexpr uint32_t storesPerIteration = 2;
  uint32_t mask = type.getSize() - 1;
  Bases spare = splitBits(getUnion(own.registers) & -vector), rounds;
  while ((type.getElementBytes() << llvm::popcount(mask)) > exchangeBytes && !spare.empty())
    mask &= ~rounds.emplace_back(spare.pop_back_val());
  const Layout inRound = own.transform([&](uint32_t index) { return index & mask; });
  Layout part = Layout::deal(mask, vector, own.threads.size());
  const Bases walked = splitOff(part, vector, storesPerIteration);
  const SharedLayout layout =
      SharedLayout::getExchange(inRound, part, mask, type.getElementBytes());
  const RangeAttr range = takeScratch(layout.bytes);
  if (hasRefused)
    return;
  const SharedTile tile{layout, type.getScalarType(), constant(range.getBegin())};

  const Fragment &source = get(store.getValue());
  Layout whole = part;
  llvm::append_range(whole.registers, llvm::concat<const uint32_t>(walked, rounds));
  for (const uint32_t round : llvm::seq(1U << rounds.size())) {
    const uint32_t first = combineBases(rounds, round);
    touch(range, /*writes=*/true);
    write(tile, Fragment::build(inRound, [&](uint32_t index) { return source.at(index | first); }));
    touch(range, /*writes=*/false);
    touch(store.getBuffer(), /*writes=*/true, type, whole);
    walk(walked, tile, [&](Value shift, const SharedTile &place) {
      storeFragment(store, read(place, part), part, make<arith::OrIOp>(shift, constant(first)));
    });
  }
}

} // namespace kernelc::tile
