// Tiles in shared memory: moving one between layouts, and staging one for the tensor cores.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Target.h"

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
  offset = make<arith::AddIOp>(offset, tile.start);
  return make<arith::AddIOp>(resize(offset, 64), constant(fixed & ~threadMask, 64));
}

void TileLowering::write(const SharedTile &to, const Fragment &from) {
  if (to.scalar.isInteger(16) && !to.selector && writeMatrices(to, from))
    return;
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
          builder, value, array,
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
    const Value offset = getOffset(from, threadPart, getUnion(threads), fixed);
    llvm::append_range(
        fragment.values,
        unpack(from.block
                   ? Value(simt::RemoteLoadOp::create(builder, type, array, offset, from.block))
                   : Value(simt::LoadOp::create(builder, type, array, offset, constant(0, 64),
                                                simt::getStoredBytes(type)))));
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
  // Each row of a matrix is 16 bytes that no other bit of the index disturbs.
  if (llvm::count_if(tile.layout.offsets, [](uint32_t offset) {
        return offset % vectorBytes != 0;
      }) != llvm::Log2_32(vectorBytes / elementBytes))
    return std::nullopt;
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
  if (!plan || !simt::getTarget(kernel).has(simt::Capability::tensor_cores))
    return std::nullopt;
  Fragment fragment{plan->order, {}};
  const Value threadPart = combineAtRunTime(plan->threads, thread);
  const SmallVector<Type> types(plan->words, builder.getI32Type());
  const Type wordType =
      plan->perWord == 1 ? from.scalar : VectorType::get(plan->perWord, from.scalar);
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += plan->words * plan->perWord) {
    const uint32_t fixed = from.layout.getOffset(plan->order.getIndex(reg) ^ firstIndex);
    auto load = simt::LoadMatrixOp::create(
        builder, types, array, getOffset(from, threadPart, getUnion(plan->threads), fixed),
        plan->transposed);
    for (const Value result : load.getResults())
      llvm::append_range(fragment.values, unpack(bitcast(result, wordType)));
  }
  return fragment;
}

bool TileLowering::writeMatrices(const SharedTile &to, const Fragment &from) {
  const std::optional<MatrixPlan> plan = planMatrices(to, from.layout);
  if (!plan || from.layout.getCopyMask() != 0 ||
      !simt::getTarget(kernel).has(simt::Capability::tma))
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
    simt::StoreMatrixOp::create(builder, words, array,
                                getOffset(to, threadPart, getUnion(plan->threads),
                                          to.layout.getOffset(plan->order.getIndex(reg))),
                                plan->transposed);
  }
  return true;
}

SharedTile TileLowering::getShared(Value tile) const {
  return {getSharedLayout(tile), getTileType(tile).getScalarType(), starts.lookup(tile)};
}

RangeAttr TileLowering::takeScratch(int64_t bytes) {
  if (!scratch || bytes > scratch.getBytes()) {
    refuse(&*builder.getInsertionPoint());
    return RangeAttr::get(builder.getContext(), 0, bytes);
  }
  takenScratch = static_cast<int64_t>(llvm::alignTo<vectorBytes>(takenScratch));
  if (takenScratch + bytes > scratch.getBytes())
    takenScratch = 0;
  return RangeAttr::get(builder.getContext(),
                        scratch.getBegin() + std::exchange(takenScratch, takenScratch + bytes),
                        bytes);
}

void TileLowering::touch(RangeAttr range, bool writes, uint32_t pattern) {
  TouchOp::create(builder, nullptr, range, writes, pattern);
}

void TileLowering::touchStaged(Value tile) {
  if (!isShared(tile))
    return;
  if (const RangeAttr range = getMark<ScratchMark>(getViewSource(tile).getDefiningOp()))
    touch(range, /*writes=*/false);
}

Fragment TileLowering::exchange(const Fragment &from, const Layout &to, uint32_t flip) {
  const Type scalar = from.values.front().getType();
  const auto elementBytes = static_cast<unsigned>(simt::getStoredBytes(scalar));
  // A large tile goes in rounds, one for each value of some register bits that both layouts have.
  uint32_t mask = getUnion(from.layout.registers) | getUnion(from.layout.threads);
  Bases common = splitBits(getUnion(from.layout.registers) & getUnion(to.registers));
  Bases rounds;
  while (scratch && (elementBytes << llvm::popcount(mask)) > scratch.getBytes() && !common.empty())
    mask &= ~rounds.emplace_back(common.pop_back_val());
  auto inRound = [&](uint32_t index) { return index & mask; };

  const SharedLayout layout = SharedLayout::getExchange(from.layout, to, mask, elementBytes);
  const RangeAttr range = takeScratch(layout.bytes);
  if (hasRefused)
    return {to, Values(to.getRegisterCount(), from.values.front())};
  const SharedTile tile{layout, scalar, constant(range.getBegin())};
  const uint32_t pattern = flip == 0 && staysInWarps(from.layout, to) ? ++lastPattern : 0;
  auto announce = [&](bool writes) {
    touch(range, writes, pattern);
    if (pattern != 0)
      simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  };
  SmallVector<Fragment> parts;
  for (const uint32_t round : llvm::seq(1U << rounds.size())) {
    announce(/*writes=*/true);
    write(tile, Fragment::build(from.layout.transform(inRound), [&](uint32_t index) {
            return from.at(index | combineBases(rounds, round));
          }));
    announce(/*writes=*/false);
    parts.push_back(read(tile, to.transform(inRound), flip));
  }
  const Layout byRound{rounds, {}};
  return Fragment::build(
      to, [&](uint32_t index) { return parts[byRound.getRegister(index)].at(index); });
}

void TileLowering::exchangeAll(MutableArrayRef<Fragment> parts, const Layout &to) {
  const Layout from = parts.front().layout;
  SmallVector<SharedTile, 2> places;
  int64_t bytes = llvm::alignTo<vectorBytes>(takenScratch);
  for (const Fragment &part : parts) {
    const Type scalar = part.values.front().getType();
    places.push_back(
        {SharedLayout::getExchange(from, to, getUnion(from.registers) | getUnion(from.threads),
                                   simt::getStoredBytes(scalar)),
         scalar, nullptr});
    bytes += llvm::alignTo<vectorBytes>(places.back().layout.bytes);
  }
  if (parts.size() == 1 || !scratch || bytes > scratch.getBytes()) {
    for (Fragment &part : parts)
      part = exchange(part, to);
    return;
  }
  SmallVector<RangeAttr, 2> ranges;
  for (auto [part, place] : llvm::zip(parts, places)) {
    place.start = constant(ranges.emplace_back(takeScratch(place.layout.bytes)).getBegin());
    touch(ranges.back(), /*writes=*/true);
    write(place, part);
  }
  for (auto [part, place, range] : llvm::zip(parts, places, ranges)) {
    touch(range, /*writes=*/false);
    part = read(place, to);
  }
}

void TileLowering::stage(Value tile, function_ref<void(const SharedTile &)> fill) {
  const RangeAttr range = takeScratch(getTileType(tile).getBytes());
  if (hasRefused)
    return;
  starts[tile] = constant(range.getBegin());
  touch(range, /*writes=*/true);
  fill(getShared(tile));
  if (getForm(kernel) == Form::tma && simt::getTarget(kernel).has(simt::Capability::warpgroups))
    simt::ProxyFenceOp::create(builder);
}

void TileLowering::lowerTake(TakeOp take) {
  touchStaged(take.getSource());
  const SharedTile from = getShared(take.getSource());
  define(take, Fragment::build(getLayout(take), [&](uint32_t index) -> Value {
           const Value offset =
               combineAtRunTime(from.layout.offsets, get(take.getIndices()).at(index));
           return simt::LoadOp::create(builder, from.scalar, array, getOffset(from, offset, 0, 0),
                                       constant(0, 64), simt::getStoredBytes(from.scalar));
         }));
}

void TileLowering::lowerConvert(ConvertOp convert) {
  const Value source = convert.getSource();
  if (isShared(convert))
    return isShared(source) ? refuse(convert)
                            : stage(convert, [&](const SharedTile &to) { write(to, get(source)); });
  const Layout layout = getLayout(convert);
  if (isShared(source)) {
    touchStaged(source);
    const std::optional<Fragment> matrices = readMatrices(getShared(source), layout, 0);
    return define(convert, matrices ? *matrices : read(getShared(source), layout));
  }
  const Fragment from{getLayout(source), getElements(source)};
  define(convert, from.layout.covers(layout)
                      ? Fragment::build(layout, [&](uint32_t index) { return from.at(index); })
                      : exchange(from, layout));
}

} // namespace kernelc::tile
