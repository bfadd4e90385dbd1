// Tiles in global memory.

#include "Lowering.h"

#include "kc/abi.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

/// Where a thread's elements of a tile lie in a slice, and which of them exist. All that depends on
/// the tile's position is settled once, so that an element costs one 32-bit comparison per axis.
class TileLowering::Window {
public:
  Window(TileLowering &lowering, Value buffer, ValueRange position, bool byElement, TileType type,
         const Layout &layout);

  /// How many elements one access can move, where `areVectorsWhole`.
  uint32_t getVector() const { return vector; }
  /// Whether each vector is aligned, and either inside or outside as a whole.
  Value areVectorsWhole() const { return vectorsAreWhole; }

  Values getIndices(uint32_t index) const;
  Value contains(uint32_t index) const;
  /// How many elements of the vector at `index` exist, for a vector that starts inside or after the
  /// slice, or wholly before it.
  Value countInside(uint32_t index) const;

private:
  struct Axis {
    /// The slice's index of this thread's first element.
    Value first;
    /// The elements from `low` up to `high` exist, counted from that one. Both are i32; `low` is
    /// null if the tile cannot start before the slice and reach into it.
    Value low, high;
  };

  Value contains(unsigned axis, uint32_t coordinate) const;

  TileLowering &lowering;
  TileType type;
  SmallVector<Axis, 4> axes;
  /// The index bits that differ between a thread's elements.
  uint32_t varying;
  uint32_t vector = 1;
  Value vectorsAreWhole;
};

TileLowering::Window::Window(TileLowering &lowering, Value buffer, ValueRange position,
                             bool byElement, TileType type, const Layout &layout)
    : lowering(lowering), type(type), varying(getUnion(layout.registers)) {
  auto wide = [&](int64_t value) { return lowering.constant(value, 64); };
  auto clamp = [&](Value value, int64_t low, int64_t high) {
    return lowering.make<arith::MinSIOp>(lowering.make<arith::MaxSIOp>(value, wide(low)),
                                         wide(high));
  };
  const ArrayRef<int32_t> piece = getPiece(buffer);
  if (buffer.getDefiningOp<simt::SliceOp>().getAligned())
    vector = layout.getVector(
        std::min<int64_t>(kc::abi::vector_bytes / type.getElementBytes(), type.getShape().back()));

  for (auto [axis, extent] : llvm::enumerate(type.getShape())) {
    // Further out than any tensor reaches, but near enough that nothing below wraps.
    constexpr int64_t far = int64_t{1} << 60;
    const int64_t scale = byElement ? 1 : extent;
    Value start = lowering.make<arith::MulIOp>(clamp(position[axis], -extent / scale, far / scale),
                                               wide(scale));
    const Value low =
        byElement ? clamp(lowering.make<arith::SubIOp>(wide(0), start), 0, extent) : wide(0);
    const Value isBefore = lowering.compare(Predicate::slt, start, wide(0));
    Value end = simt::ExtentOp::create(lowering.builder, buffer, axis);
    if (!piece.empty() && piece[axis] != kc::abi::whole_axis) {
      const Value origin =
          lowering.make<arith::MulIOp>(lowering.lowerIndex(buffer, axis), wide(piece[axis]));
      start = lowering.make<arith::AddIOp>(origin, start);
      end = lowering.make<arith::MinSIOp>(end,
                                          lowering.make<arith::AddIOp>(origin, wide(piece[axis])));
    }
    Value high = clamp(lowering.make<arith::SubIOp>(end, start), 0, extent);
    high = byElement ? high : lowering.select(isBefore, wide(0), high);

    const Value own = lowering.combineAtRunTime(
        layout.transform([&](uint32_t index) { return type.getCoordinate(index, axis); }).threads,
        lowering.thread);
    auto relative = [&](Value bound) {
      return lowering.make<arith::SubIOp>(lowering.resize(bound, 32), own);
    };
    axes.push_back({lowering.make<arith::AddIOp>(start, lowering.resize(own, 64)),
                    byElement ? relative(low) : Value(), relative(high)});
    const Value ragged =
        lowering.make<arith::AndIOp>(lowering.make<arith::OrIOp>(start, high), wide(vector - 1));
    vectorsAreWhole = lowering.compare(Predicate::eq, ragged, wide(0));
  }

  // Along an axis that no register walks, a thread is inside or outside once and for all.
  for (const unsigned axis : llvm::seq(type.getRank() - 1))
    if ((varying & type.getAxisMask(axis)) == 0)
      axes.back().high = lowering.select(contains(axis, 0), axes.back().high, lowering.constant(0));
}

TileLowering::Values TileLowering::Window::getIndices(uint32_t index) const {
  Values indices;
  for (auto [axis, own] : llvm::enumerate(axes))
    indices.push_back(lowering.make<arith::AddIOp>(
        own.first, lowering.constant(type.getCoordinate(index, axis), 64)));
  return indices;
}

Value TileLowering::Window::contains(unsigned axis, uint32_t coordinate) const {
  const Value own = lowering.constant(coordinate);
  const Value below = lowering.compare(Predicate::slt, own, axes[axis].high);
  return axes[axis].low ? lowering.make<arith::AndIOp>(
                              lowering.compare(Predicate::sge, own, axes[axis].low), below)
                        : below;
}

Value TileLowering::Window::contains(uint32_t index) const {
  Value inside = lowering.constant(1, 1);
  for (const unsigned axis : llvm::seq(type.getRank()))
    if (axis + 1 == type.getRank() || (varying & type.getAxisMask(axis)) != 0)
      inside =
          lowering.make<arith::AndIOp>(contains(axis, type.getCoordinate(index, axis)), inside);
  return inside;
}

Value TileLowering::Window::countInside(uint32_t index) const {
  const Value left = lowering.make<arith::SubIOp>(
      axes.back().high, lowering.constant(type.getCoordinate(index, type.getRank() - 1)));
  return lowering.select(contains(index),
                         lowering.make<arith::MinSIOp>(left, lowering.constant(vector)),
                         lowering.constant(0));
}

bool coalesces(const Layout &layout, TileType type, uint32_t bytes) {
  const uint32_t run = layout.getWarpRun(kc::abi::vector_bytes / type.getElementBytes());
  return run * type.getElementBytes() >= bytes || run >= type.getShape().back();
}

/// With its registers in the order of their addresses.
static Layout sorted(const Layout &layout) {
  return {splitBits(getUnion(layout.registers)), layout.threads};
}

void TileLowering::touch(Value slice, bool writes, TileType type, const Layout &layout) {
  const std::pair pattern(type, sorted(layout));
  if (!llvm::is_contained(patterns, pattern))
    patterns.push_back(pattern);
  // Copies of an element are read by threads that did not write it.
  const bool isExclusive = writes || layout.getCopyMask() == 0;
  TouchOp::create(builder, slice, writes,
                  isExclusive ? 1 + llvm::find(patterns, pattern) - patterns.begin() : 0);
}

Fragment TileLowering::lowerLoad(LoadOp load, const Layout &layout) {
  const TileType type = load.getType();
  if (!load.getBuffer().getType().isReadOnly())
    touch(load.getBuffer(), /*writes=*/false, type, layout);
  Fragment fragment{sorted(layout), {}};
  const Window window(*this, load.getBuffer(), load.getIndices(), load.getByElement(), type,
                      layout);
  const uint32_t vector = window.getVector();

  // Either way the result is vectors, so that nothing waits for a load before its first use.
  auto loadAll = [&](uint32_t width) {
    const Value pad = pack(Values(width, load.getPad()));
    Values parts;
    for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += width) {
      const uint32_t index = fragment.layout.getIndex(reg);
      parts.push_back(when(window.contains(index), pad, [&] {
                        return Values{simt::LoadOp::create(
                            builder, pad.getType(), load.getBuffer(), window.getIndices(index),
                            constant(0, 64), width * type.getElementBytes())};
                      }).front());
    }
    Values vectors;
    for (size_t part = 0; part < parts.size(); part += vector / width)
      vectors.push_back(pack(ArrayRef(parts).slice(part, vector / width)));
    return vectors;
  };
  for (const Value packed : either(
           window.areVectorsWhole(), [&] { return loadAll(vector); }, [&] { return loadAll(1); }))
    llvm::append_range(fragment.values, unpack(packed));
  return fragment;
}

void TileLowering::lowerStore(StoreOp store) {
  const TileType type = store.getValue().getType();
  constexpr uint32_t sectorBytes = 32;
  const Layout own = layouts.get(store.getValue());
  const Layout layout = sorted(coalesces(own, type, sectorBytes) ? own : layouts.getPlain(type));
  const Fragment source = get(store.getValue(), layout);
  const Values values =
      Fragment::build(layout, [&](uint32_t index) { return source.at(index); }).values;
  touch(store.getBuffer(), /*writes=*/true, type, layout);

  when(lacksBits(layout.getCopyMask()), {}, [&] {
    const Window window(*this, store.getBuffer(), store.getIndices(), /*byElement=*/false, type,
                        layout);
    const uint32_t vector = window.getVector();
    Values vectors;
    for (uint32_t reg = 0; reg < values.size(); reg += vector)
      vectors.push_back(pack(ArrayRef(values).slice(reg, vector)));

    auto storeAll = [&](ValueRange parts) {
      const uint32_t width = values.size() / parts.size();
      for (auto [position, part] : llvm::enumerate(parts)) {
        const uint32_t index = layout.getIndex(position * width);
        when(window.contains(index), {}, [&] {
          simt::StoreOp::create(builder, part, store.getBuffer(), window.getIndices(index),
                                constant(0, 64), width * type.getElementBytes());
          return Values();
        });
      }
      return Values();
    };
    return either(
        window.areVectorsWhole(), [&] { return storeAll(vectors); },
        [&] {
          Values scalars;
          for (const Value packed : vectors)
            llvm::append_range(scalars, unpack(packed));
          return storeAll(scalars);
        });
  });
}

void TileLowering::lowerPrefetch(PrefetchOp prefetch) {
  const TileType type = prefetch.getTile();
  const uint32_t perCopy = kc::abi::vector_bytes / type.getElementBytes();
  // Neighbouring threads copy neighbouring pieces, and then the block moves on.
  Bases bits = splitBits(type.getSize() - perCopy);
  bits.resize(std::max<size_t>(bits.size(), layouts.getThreadBits()), 0);
  Layout layout{splitBits(perCopy - 1), Bases(ArrayRef(bits).take_front(layouts.getThreadBits()))};
  llvm::append_range(layout.registers, ArrayRef(bits).drop_front(layouts.getThreadBits()));

  const SharedTile target{prefetch.getTarget(), SharedLayout::getStaged(type), type.getScalarType(),
                          prefetch.getOffset()};
  const Bases threads(llvm::map_range(
      layout.threads, [&](uint32_t basis) { return target.layout.getOffset(basis); }));
  when(lacksBits(layout.getCopyMask()), {}, [&] {
    const Window window(*this, prefetch.getBuffer(), prefetch.getIndices(), prefetch.getByElement(),
                        type, layout);
    const Value threadPart = combineAtRunTime(threads, thread);
    for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += perCopy) {
      const uint32_t index = layout.getIndex(reg);
      simt::AsyncCopyOp::create(
          builder, make<arith::MulIOp>(window.countInside(index), constant(type.getElementBytes())),
          prefetch.getBuffer(), window.getIndices(index), target.buffer,
          getOffset(target, threadPart, getUnion(threads), target.layout.getOffset(index)));
    }
    return Values();
  });
}

} // namespace kernelc::tile
