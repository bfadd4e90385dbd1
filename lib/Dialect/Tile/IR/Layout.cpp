#include "kernelc/Dialect/Tile/IR/Layout.h"

#include "kc/abi.h"

#include <bit>

using namespace llvm;

namespace kernelc::tile {

static constexpr uint32_t bankBytes = 4;
/// What shared memory serves in one cycle: each of its 32 banks once.
static constexpr uint32_t lineBytes = 128;
static constexpr uint32_t vectorBytes = kc::abi::vector_bytes;

uint32_t combineBases(ArrayRef<uint32_t> bases, uint32_t bits) {
  uint32_t result = 0;
  for (auto [bit, basis] : enumerate(bases))
    result ^= (bits >> bit & 1) != 0 ? basis : 0;
  return result;
}

uint32_t getUnion(ArrayRef<uint32_t> bases) {
  uint32_t all = 0;
  for (const uint32_t basis : bases)
    all |= basis;
  return all;
}

Bases splitBits(uint32_t mask) {
  Bases bits;
  for (; mask != 0; mask &= mask - 1)
    bits.push_back(mask & -mask);
  return bits;
}

Layout Layout::getBlocked(uint32_t size, uint32_t vector, unsigned threadBits) {
  Bases bits = splitBits(size - 1);
  const size_t perThread = bits.size() - std::min<size_t>(bits.size(), threadBits);
  const size_t inVector = std::min<size_t>(Log2_32(vector), perThread);
  bits.resize(perThread + threadBits, 0);
  const ArrayRef<uint32_t> all = bits;
  Layout layout;
  append_range(layout.registers, all.take_front(inVector));
  append_range(layout.threads, all.slice(inVector, laneBits));
  append_range(layout.registers, all.slice(inVector + laneBits, perThread - inVector));
  append_range(layout.threads, all.take_back(threadBits - laneBits));
  return layout;
}

Layout Layout::deal(uint32_t mask, uint32_t vector, unsigned threadBits) {
  const Bases all = splitBits(mask);
  const ArrayRef<uint32_t> rest = ArrayRef(all).drop_front(Log2_32(vector));
  Layout layout{Bases(ArrayRef(all).drop_back(rest.size())), Bases(rest.take_front(threadBits))};
  append_range(layout.registers, rest.drop_front(layout.threads.size()));
  layout.threads.resize(threadBits, 0);
  return layout;
}

uint32_t Layout::getRegister(uint32_t index) const {
  uint32_t reg = 0;
  for (auto [bit, basis] : enumerate(registers))
    reg |= (index & basis) != 0 ? 1U << bit : 0;
  return reg;
}

SmallVector<uint32_t> Layout::getUsedRegisters(TileType type) const {
  SmallVector<uint32_t> used = to_vector(seq(getRegisterCount()));
  if (type.isPadded())
    erase_if(used, [&](uint32_t reg) { return !type.contains(getIndex(reg)); });
  return used;
}

uint32_t Layout::getCopyMask() const {
  uint32_t mask = 0;
  for (auto [bit, basis] : enumerate(threads))
    mask |= basis == 0 ? 1U << bit : 0;
  return mask;
}

Layout Layout::transform(function_ref<uint32_t(uint32_t)> map) const {
  Layout result{Bases(map_range(registers, map)), Bases(map_range(threads, map))};
  erase(result.registers, 0U);
  return result;
}

bool Layout::covers(const Layout &other) const {
  return threads == other.threads && (getUnion(other.registers) & ~getUnion(registers)) == 0;
}

uint32_t Layout::getVector(uint32_t most) const {
  return std::min(most, 1U << std::countr_one(getUnion(registers)));
}

uint32_t Layout::getWarpRun(uint32_t mostVector) const {
  return 1U << std::countr_one((getVector(mostVector) - 1) | getLaneMask());
}

bool Layout::coalesces(TileType type, uint32_t bytes) const {
  const uint32_t run = getWarpRun(vectorBytes / type.getElementBytes());
  return run * type.getElementBytes() >= bytes || run >= type.getShape().back();
}

/// Packs the index bits in `order` from the lowest address up.
static SharedLayout pack(ArrayRef<uint32_t> order, unsigned elementBytes) {
  SharedLayout layout{Bases(std::bit_width(getUnion(order)), 0), elementBytes};
  for (const uint32_t bit : order) {
    layout.offsets[Log2_32(bit)] = layout.bytes;
    layout.bytes *= 2;
  }
  return layout;
}

uint32_t SharedLayout::getDistance(uint32_t index) const {
  return combineBases(Bases(map_range(offsets, std::bit_floor<uint32_t>)), index);
}

Bases SharedLayout::getStagedOrder(TileType type) {
  const uint32_t columns = type.getAxisMask(type.getRank() - 1);
  const uint32_t inRow = columns & (lineBytes / type.getElementBytes() - 1);
  Bases order = splitBits(inRow);
  append_range(order, splitBits((type.getSize() - 1) & ~columns));
  append_range(order, splitBits(columns & ~inRow));
  return order;
}

uint32_t SharedLayout::swizzle(uint32_t offset, uint32_t rowBytes) {
  return offset ^ (offset / lineBytes * vectorBytes & (rowBytes - 1));
}

SharedLayout SharedLayout::getStaged(TileType type) {
  SharedLayout layout = pack(getStagedOrder(type), type.getElementBytes());
  const uint32_t rowBytes =
      std::min<int64_t>(type.getShape().back() * type.getElementBytes(), lineBytes);
  for (uint32_t &offset : layout.offsets)
    offset = swizzle(offset, rowBytes);
  return layout;
}

SharedLayout SharedLayout::getStagedView(mlir::Value tile) {
  return getStaged(getTileType(getViewSource(tile)))
      .compose(getTileType(tile).getSize(), [&](uint32_t index) {
        for (mlir::Operation *op = tile.getDefiningOp(); isView(op);
             op = op->getOperand(0).getDefiningOp())
          index = getSourceIndex(op, index);
        return index;
      });
}

SharedLayout SharedLayout::compose(uint32_t size, function_ref<uint32_t(uint32_t)> map) const {
  return {Bases(map_range(splitBits(size - 1), [&](uint32_t bit) { return getOffset(map(bit)); })),
          bytes};
}

SharedLayout SharedLayout::getExchange(const Layout &from, const Layout &to, uint32_t mask,
                                       unsigned elementBytes) {
  Bases order;
  auto add = [&](ArrayRef<uint32_t> bits, uint32_t upToBytes) {
    for (const uint32_t bit : bits)
      if ((bit & mask) != 0 && !is_contained(order, bit) &&
          (elementBytes << order.size()) < upToBytes)
        order.push_back(bit);
  };
  // If the writer's lanes together fill the reader's vectors, those are kept whole. That is how
  // the tensor cores' sums lie.
  const uint32_t inVector = vectorBytes / elementBytes - 1;
  const ArrayRef<uint32_t> writers = ArrayRef(from.threads).take_front(laneBits);
  if ((inVector & ~(getUnion(to.registers) & mask)) == 0 && (inVector & getUnion(writers)) != 0 &&
      (inVector & ~getUnion(from.registers)) == getUnion(writers.take_front(2))) {
    add(splitBits(inVector), vectorBytes);
    add(to.threads, lineBytes);
    add(writers, std::numeric_limits<uint32_t>::max());
    add(splitBits(mask), std::numeric_limits<uint32_t>::max());
    SharedLayout layout = pack(order, elementBytes);
    for (uint32_t &offset : layout.offsets)
      offset = swizzle(offset, lineBytes);
    return layout;
  }

  // First what both sides access at once, then the writer's lanes, which so cover all banks.
  add(splitBits(getUnion(from.registers) & getUnion(to.registers)), vectorBytes);
  add(from.registers, bankBytes);
  const uint32_t accessBytes = std::max(elementBytes << order.size(), bankBytes);
  add(from.threads, lineBytes);
  add(splitBits(mask), std::numeric_limits<uint32_t>::max());
  SharedLayout layout = pack(order, elementBytes);

  // Each of the reader's lanes that would only pick another line picks other banks too.
  const ArrayRef<uint32_t> lanes =
      ArrayRef(to.threads).take_front(Log2_32(lineBytes / accessBytes));
  uint32_t spareBanks = (lineBytes - 1) & -accessBytes;
  for (const uint32_t lane : lanes)
    spareBanks &= ~layout.getOffset(lane);
  for (const uint32_t lane : lanes)
    if (layout.getOffset(lane) >= lineBytes) {
      layout.offsets[Log2_32(lane)] ^= spareBanks & -spareBanks;
      spareBanks &= spareBanks - 1;
    }
  return layout;
}

static mlir::DenseI32ArrayAttr toAttribute(mlir::MLIRContext *context, ArrayRef<uint32_t> bases) {
  return mlir::DenseI32ArrayAttr::get(context, SmallVector<int32_t>(bases));
}

static Layout fromAttribute(RegistersAttr layout) {
  return {Bases(layout.getRegisters().asArrayRef()), Bases(layout.getThreads().asArrayRef())};
}

Layout getLayout(mlir::Value tile) {
  return fromAttribute(cast<RegistersAttr>(getTileType(tile).getLayout()));
}

Layout getWorkingLayout(MapOp map) {
  return map.getLayout() ? fromAttribute(map.getLayoutAttr()) : getLayout(map.getResult(0));
}

SharedLayout getSharedLayout(mlir::Value tile) {
  const TileType type = getTileType(tile);
  return {Bases(cast<SharedAttr>(type.getLayout()).getOffsets().asArrayRef()),
          static_cast<uint32_t>(type.getBytes())};
}

TileType withLayout(TileType type, const Layout &layout) {
  mlir::MLIRContext *context = type.getContext();
  return type.withLayout(RegistersAttr::get(context, toAttribute(context, layout.registers),
                                            toAttribute(context, layout.threads)));
}

TileType withLayout(TileType type, const SharedLayout &layout) {
  mlir::MLIRContext *context = type.getContext();
  return type.withLayout(SharedAttr::get(context, toAttribute(context, layout.offsets)));
}

Layout broadcastLayout(const Layout &layout, TileType domain, mlir::Value operand) {
  return layout.transform(
      [&](uint32_t index) { return getBroadcastIndex(index, domain, getTileType(operand)); });
}

} // namespace kernelc::tile
