// The large tiles around a product, where each thread would need dozens of accesses to global
// memory. Straight code for those would spill the sum and take seconds to compile, so a loop moves
// them between global and shared memory.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

/// A thread has up to this many loads in flight.
static constexpr uint32_t mostAccesses = 16;

static uint32_t getVector(Value slice, TileType type) {
  return slice.getDefiningOp<simt::SliceOp>().getAligned()
             ? std::min<int64_t>(kc::abi::vector_bytes / type.getElementBytes(),
                                 type.getShape().back())
             : 1;
}

/// Deals the index bits in `mask` to vectors, then to threads, then to up to `accesses` vectors for
/// each thread, and gives the rest.
static Bases deal(uint32_t mask, uint32_t vector, unsigned threadBits, uint32_t accesses,
                  Layout &layout) {
  const Bases all = splitBits(mask);
  ArrayRef<uint32_t> rest = all;
  auto take = [&](Bases &to, size_t count) {
    llvm::append_range(to, rest.take_front(count));
    rest = rest.drop_front(std::min(count, rest.size()));
  };
  take(layout.registers, llvm::Log2_32(vector));
  take(layout.threads, threadBits);
  layout.threads.resize(threadBits, 0);
  take(layout.registers, llvm::Log2_32(accesses));
  return Bases(rest);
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

bool TileLowering::stageInLoop(Value tile, const SharedTile &to) {
  auto load = tile.getDefiningOp<LoadOp>();
  if (!load || !load.getBuffer().getType().isReadOnly())
    return false;
  const TileType type = load.getType();
  Layout part;
  const Bases walked = deal(type.getSize() - 1, getVector(load.getBuffer(), type),
                            layouts.getThreadBits(), mostAccesses, part);
  if (walked.empty())
    return false;
  TouchOp::create(builder, to.buffer, /*writes=*/true);
  walk(walked, to,
       [&](Value shift, const SharedTile &place) { write(place, lowerLoad(load, part, shift)); });
  return true;
}

bool TileLowering::storeInLoop(StoreOp store) {
  const TileType type = store.getValue().getType();
  const Layout own = layouts.get(store.getValue());
  const uint32_t vector = getVector(store.getBuffer(), type);
  if (!hasProducts || own.getRegisterCount() / vector <= 2 * mostAccesses)
    return false;

  // In rounds of at most 32 KiB, like an exchange.
  constexpr uint32_t mostBytes = 32 * 1024, storesPerTurn = 2;
  uint32_t mask = type.getSize() - 1;
  Bases spare = splitBits(getUnion(own.registers) & -vector), rounds;
  while ((type.getElementBytes() << llvm::popcount(mask)) > mostBytes && !spare.empty())
    mask &= ~rounds.emplace_back(spare.pop_back_val());
  const Layout inRound = own.transform([&](uint32_t index) { return index & mask; });
  Layout part;
  const Bases walked = deal(mask, vector, layouts.getThreadBits(), storesPerTurn, part);
  SharedTile tile{{},
                  SharedLayout::getExchange(inRound, part, mask, type.getElementBytes()),
                  type.getScalarType()};
  tile.buffer = createScratch(kernel, tile.layout.bytes);

  const Fragment source = get(store.getValue(), own);
  Layout whole = part;
  llvm::append_range(whole.registers, llvm::concat<const uint32_t>(walked, rounds));
  for (const uint32_t round : llvm::seq(1U << rounds.size())) {
    const uint32_t first = combineBases(rounds, round);
    TouchOp::create(builder, tile.buffer, /*writes=*/true);
    write(tile, Fragment::build(inRound, [&](uint32_t index) { return source.at(index | first); }));
    TouchOp::create(builder, tile.buffer, /*writes=*/false);
    touch(store.getBuffer(), /*writes=*/true, type, whole);
    walk(walked, tile, [&](Value shift, const SharedTile &place) {
      storeFragment(store, read(place, part), part, make<arith::OrIOp>(shift, constant(first)));
    });
  }
  return true;
}

} // namespace kernelc::tile
