// Tiles in shared memory: moving one between layouts, and staging one for the tensor cores.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

static constexpr uint32_t vectorBytes = kc::abi::vector_bytes;

static Bases getOffsets(const SharedTile &tile, ArrayRef<uint32_t> bases) {
  return Bases(
      llvm::map_range(bases, [&](uint32_t basis) { return tile.layout.getOffset(basis); }));
}

/// The register bits that, in this order, walk over up to `mostBytes` neighbouring bytes. No other
/// bit of the index may disturb those addresses.
static Bases findVector(const SharedTile &tile, const Layout &layout, uint32_t mostBytes) {
  Bases vector;
  for (auto step = static_cast<uint32_t>(simt::getStoredBytes(tile.scalar)); step < mostBytes;
       step *= 2) {
    const auto *next = llvm::find_if(
        layout.registers, [&](uint32_t basis) { return tile.layout.getOffset(basis) == step; });
    if (next == layout.registers.end() || llvm::count_if(tile.layout.offsets, [&](uint32_t offset) {
                                            return (offset & step) != 0;
                                          }) > 1)
      break;
    vector.push_back(*next);
  }
  return vector;
}

/// The same layout with `first` as its lowest register bits.
static Layout startingWith(Layout layout, ArrayRef<uint32_t> first) {
  llvm::erase_if(layout.registers,
                 [&](uint32_t basis) { return llvm::is_contained(first, basis); });
  layout.registers.insert(layout.registers.begin(), first.begin(), first.end());
  return layout;
}

/// Only the fixed bits that the thread's part may also have need an XOR. The others are added, and
/// so become part of the instruction.
Value TileLowering::getOffset(const SharedTile &tile, Value threadPart, uint32_t threadMask,
                              uint32_t fixed) {
  if (tile.selector) {
    threadPart = make<arith::XOrIOp>(threadPart, tile.selector);
    threadMask |= tile.selectorMask;
  }
  Value offset = make<arith::XOrIOp>(threadPart, constant(fixed & threadMask));
  if (tile.start)
    offset = make<arith::AddIOp>(offset, tile.start);
  return make<arith::AddIOp>(resize(offset, 64), constant(fixed & ~threadMask, 64));
}

void TileLowering::write(const SharedTile &to, const Fragment &from) {
  const Bases vector = findVector(to, from.layout, vectorBytes);
  const Layout order = startingWith(from.layout, vector);
  const Bases threads = getOffsets(to, order.threads);
  const uint32_t count = 1U << vector.size();
  when(lacksBits(order.getCopyMask()), {}, [&] {
    const Value threadPart = combineAtRunTime(threads, thread);
    const Values values =
        Fragment::build(order, [&](uint32_t index) { return from.at(index); }).values;
    for (uint32_t reg = 0; reg < values.size(); reg += count) {
      const Value value = pack(ArrayRef(values).slice(reg, count));
      simt::StoreOp::create(
          builder, value, to.buffer,
          getOffset(to, threadPart, getUnion(threads), to.layout.getOffset(order.getIndex(reg))),
          constant(0, 64), simt::getStoredBytes(value.getType()));
    }
    return Values();
  });
}

Fragment TileLowering::read(const SharedTile &from, const Layout &layout, uint32_t firstIndex) {
  const Bases vector = findVector(from, layout, vectorBytes);
  Fragment fragment{startingWith(layout, vector), {}};
  const Bases threads = getOffsets(from, layout.threads);
  const Value threadPart = combineAtRunTime(threads, thread);
  const uint32_t count = 1U << vector.size();
  const Type type = count == 1 ? from.scalar : VectorType::get(count, from.scalar);
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += count) {
    const uint32_t fixed = from.layout.getOffset(fragment.layout.getIndex(reg) ^ firstIndex);
    llvm::append_range(fragment.values, unpack(simt::LoadOp::create(
                                            builder, type, from.buffer,
                                            getOffset(from, threadPart, getUnion(threads), fixed),
                                            constant(0, 64), simt::getStoredBytes(type))));
  }
  return fragment;
}

/// How a warp moves its elements as 8x8 matrices.
struct TileLowering::MatrixPlan {
  /// With the elements of a word first, and then the words of one instruction.
  Layout order;
  uint32_t perWord, words;
  bool transposed;
  /// What each bit of a thread's number adds to the offset of the row that it names.
  Bases threads;
};

/// Matrices fit if a word's elements and then two lane bits walk along 16 bytes. They fit
/// transposed if, for 16-bit elements, the other three lane bits do.
std::optional<TileLowering::MatrixPlan> TileLowering::planMatrices(const SharedTile &tile,
                                                                   const Layout &layout) {
  const auto elementBytes = static_cast<uint32_t>(simt::getStoredBytes(tile.scalar));
  const Bases lanes = getOffsets(tile, ArrayRef(layout.threads).take_front(laneBits));
  Bases word = findVector(tile, layout, 4);
  Bases threads(ArrayRef(lanes).drop_front(2));
  const bool isPlain = elementBytes << word.size() == 4 && lanes[0] == 4 && lanes[1] == 8;
  if (!isPlain) {
    if (elementBytes != 2 || threads != Bases{2, 4, 8} || layout.registers.empty())
      return std::nullopt;
    word = {layout.registers.front()};
    threads = {tile.layout.getOffset(word.front()), lanes[0], lanes[1]};
  }
  const Layout order = startingWith(layout, word);
  const ArrayRef<uint32_t> matrices =
      ArrayRef(order.registers).drop_front(word.size()).take_front(2);
  llvm::append_range(threads, getOffsets(tile, matrices));
  threads.resize(laneBits, 0);
  llvm::append_range(threads, getOffsets(tile, ArrayRef(layout.threads).drop_front(laneBits)));
  return MatrixPlan{order, 1U << word.size(), 1U << matrices.size(), !isPlain, threads};
}

std::optional<Fragment> TileLowering::readMatrices(const SharedTile &from, const Layout &layout,
                                                   uint32_t firstIndex) {
  const std::optional<MatrixPlan> plan = planMatrices(from, layout);
  if (!plan)
    return std::nullopt;
  Fragment fragment{plan->order, {}};
  const Value threadPart = combineAtRunTime(plan->threads, thread);
  const SmallVector<Type> types(plan->words, builder.getI32Type());
  const Type wordType =
      plan->perWord == 1 ? from.scalar : VectorType::get(plan->perWord, from.scalar);
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += plan->words * plan->perWord) {
    const uint32_t fixed = from.layout.getOffset(plan->order.getIndex(reg) ^ firstIndex);
    auto load = simt::LoadMatrixOp::create(
        builder, types, from.buffer, getOffset(from, threadPart, getUnion(plan->threads), fixed),
        plan->transposed);
    for (const Value result : load.getResults())
      llvm::append_range(fragment.values, unpack(bitcast(result, wordType)));
  }
  return fragment;
}

bool TileLowering::writeMatrices(const SharedTile &to, const Fragment &from) {
  const std::optional<MatrixPlan> plan = planMatrices(to, from.layout);
  if (!plan || plan->transposed)
    return false;
  const Value threadPart = combineAtRunTime(plan->threads, thread);
  const Values values =
      Fragment::build(plan->order, [&](uint32_t index) { return from.at(index); }).values;
  for (uint32_t reg = 0; reg < values.size(); reg += plan->words * plan->perWord) {
    Values words;
    for (const uint32_t word : llvm::seq(plan->words))
      words.push_back(
          bitcast(pack(ArrayRef(values).slice(reg + word * plan->perWord, plan->perWord)),
                  builder.getI32Type()));
    simt::StoreMatrixOp::create(builder, words, to.buffer,
                                getOffset(to, threadPart, getUnion(plan->threads),
                                          to.layout.getOffset(plan->order.getIndex(reg))));
  }
  return true;
}

Fragment TileLowering::exchange(const Fragment &from, const Layout &to, uint32_t flip) {
  const Type scalar = from.values.front().getType();
  const auto elementBytes = static_cast<unsigned>(simt::getStoredBytes(scalar));
  // A large tile goes in rounds, one for each value of some register bits that both layouts have.
  constexpr uint32_t mostBytes = 32 * 1024;
  uint32_t mask = getUnion(from.layout.registers) | getUnion(from.layout.threads);
  Bases common = splitBits(getUnion(from.layout.registers) & getUnion(to.registers));
  Bases rounds;
  while ((elementBytes << llvm::popcount(mask)) > mostBytes && !common.empty())
    mask &= ~rounds.emplace_back(common.pop_back_val());
  auto inRound = [&](uint32_t index) { return index & mask; };

  SharedTile tile{{}, SharedLayout::getExchange(from.layout, to, mask, elementBytes), scalar};
  tile.buffer = createScratch(kernel, tile.layout.bytes);
  SmallVector<Fragment> parts;
  for (const uint32_t round : llvm::seq(1U << rounds.size())) {
    TouchOp::create(builder, tile.buffer, /*writes=*/true);
    write(tile, Fragment::build(from.layout.transform(inRound), [&](uint32_t index) {
            return from.at(index | combineBases(rounds, round));
          }));
    TouchOp::create(builder, tile.buffer, /*writes=*/false);
    parts.push_back(read(tile, to.transform(inRound), flip));
  }
  const Layout byRound{rounds, {}};
  return Fragment::build(
      to, [&](uint32_t index) { return parts[byRound.getRegister(index)].at(index); });
}

SharedTile TileLowering::spill(Value tile, const Layout &from, const SharedLayout &to) {
  const At at(*this, tile.getDefiningOp());
  SharedTile result{createScratch(kernel, to.bytes), to, getTileType(tile).getScalarType()};
  if (!stageInLoop(tile, result)) {
    const Fragment source = get(tile, from);
    TouchOp::create(builder, result.buffer, /*writes=*/true);
    write(result, source);
  }
  if (isHopperForm(kernel)) {
    alignToSwizzle(result.buffer);
    simt::ProxyFenceOp::create(builder);
  }
  return result;
}

SharedTile TileLowering::stage(Value tile) {
  const Value source = getViewSource(tile);
  SharedTile result{{}, {}, getTileType(tile).getScalarType()};
  if (auto prefetched = source.getDefiningOp<StagedOp>()) {
    result.buffer = prefetched.getBuffer();
    result.start = prefetched.getOffset();
  } else if (const auto known = staged.find(source); known != staged.end()) {
    result = known->second;
  } else {
    result = spill(source, layouts.get(source), SharedLayout::getStaged(getTileType(source)));
    staged[source] = result;
  }
  result.layout = SharedLayout::getStagedView(tile);
  return result;
}

} // namespace kernelc::tile
