// Tiles in global memory.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

/// Where a thread's elements of a tile lie in a slice, and which of them exist. All that depends on
/// the tile's position is settled once, so that an element costs one 32-bit comparison per axis.
class TileLowering::Window {
public:
  Window(TileLowering &lowering, Value buffer, ValueRange position, bool byElement, TileType type,
         const Layout &layout, Value shift = nullptr);

  /// How many elements one access can move, where `areVectorsAligned`.
  uint32_t getVector() const { return vector; }
  Value areVectorsAligned() const { return vectorsAreAligned; }

  Values getIndices(uint32_t index) const;
  /// Whether all of the aligned `width` elements at `index` exist.
  Value contains(uint32_t index, uint32_t width = 1) const;
  /// How many elements of the vector at `index` exist, for a vector that starts inside or after the
  /// slice, or wholly before it.
  Value countInside(uint32_t index) const;

  // In each row, the slice may end within one vector: the row's tail.

  /// Whether there are tails, and they are this thread's.
  Value holdsTails() const;
  /// Whether the vector at `index` is its row's tail, if `holdsTails`.
  Value isTail(uint32_t index) const;
  /// Calls `body` with the place of each element of the tail in the row of `index`, and what the
  /// call before it gave. It is a loop, to spare registers and code where no tensor has tails.
  Value walkTail(uint32_t index, bool backwards, Value initial,
                 function_ref<Value(ValueRange, Value)> body) const;

private:
  struct Axis {
    /// The slice's index of this thread's first element.
    Value first;
    /// The elements from `low` up to `high` exist, counted from that one. Both are i32; `low` is
    /// null if the tile cannot start before the slice and reach into it, and both are if the last
    /// axis answers for this one.
    Value low, high;
  };

  Value containsAlong(unsigned axis, uint32_t coordinate, uint32_t width = 1) const;
  Value containsRow(uint32_t index) const;
  /// The column of the tail, counted from this thread's first.
  Value getTail() const {
    return lowering.make<arith::AndIOp>(axes.back().high, lowering.constant(-int64_t{vector}));
  }

  TileLowering &lowering;
  TileType type;
  SmallVector<Axis, 4> axes;
  /// The index bits that differ between a thread's elements.
  uint32_t varying;
  uint32_t vector = 1;
  Value vectorsAreAligned;
};

TileLowering::Window::Window(TileLowering &lowering, Value buffer, ValueRange position,
                             bool byElement, TileType type, const Layout &layout, Value shift)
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

  Value isInside = lowering.constant(1, 1);
  vectorsAreAligned = isInside;
  for (auto [axis, extent] : llvm::enumerate(type.getShape())) {
    const bool isLast = axis + 1 == type.getRank();
    // Further out than any tensor reaches, but near enough that nothing below wraps.
    constexpr int64_t far = int64_t{1} << 60;
    const int64_t scale = byElement ? 1 : extent;
    const Value offset = lowering.make<arith::MulIOp>(
        clamp(position[axis], -extent / scale, far / scale), wide(scale));
    Value start = offset;
    Value end = simt::ExtentOp::create(lowering.builder, buffer, axis);
    const bool isCut = !piece.empty() && piece[axis] != kc::abi::whole_axis;
    if (isCut) {
      const Value origin =
          lowering.make<arith::MulIOp>(lowering.lowerIndex(buffer, axis), wide(piece[axis]));
      start = lowering.make<arith::AddIOp>(origin, offset);
      // A tile that is the whole piece can leave only the slice.
      if (piece[axis] != extent || !matchPattern(offset, m_Zero()))
        end = lowering.make<arith::MinSIOp>(
            end, lowering.make<arith::AddIOp>(origin, wide(piece[axis])));
    }
    auto coordinate = [&](uint32_t index) { return type.getCoordinate(index, axis); };
    Value own = lowering.combineAtRunTime(layout.transform(coordinate).threads, lowering.thread);
    if (shift)
      own = lowering.make<arith::OrIOp>(
          own, lowering.combineAtRunTime(
                   Bases(llvm::map_range(splitBits(type.getSize() - 1), coordinate)), shift));
    Axis &along = axes.emplace_back();
    along.first = lowering.make<arith::AddIOp>(start, lowering.resize(own, 64));

    // Along an axis that no register walks, a thread is inside or outside once and for all.
    if (!isLast && (varying & type.getAxisMask(axis)) == 0) {
      const Value within = lowering.make<arith::AddIOp>(offset, lowering.resize(own, 64));
      isInside = lowering.make<arith::AndIOp>(
          lowering.make<arith::AndIOp>(lowering.compare(Predicate::sge, within, wide(0)),
                                       lowering.compare(Predicate::slt, along.first, end)),
          isInside);
      continue;
    }
    auto relative = [&](Value bound) {
      return lowering.make<arith::SubIOp>(lowering.resize(bound, 32), own);
    };
    Value high = clamp(lowering.make<arith::SubIOp>(end, start), 0, extent);
    if (byElement)
      along.low = relative(clamp(lowering.make<arith::SubIOp>(wide(0), offset), 0, extent));
    else
      high = lowering.select(lowering.compare(Predicate::slt, offset, wide(0)), wide(0), high);
    along.high = relative(high);
    if (isLast && vector > 1 && (byElement || (isCut && piece[axis] % vector != 0)))
      vectorsAreAligned =
          lowering.compare(Predicate::eq,
                           lowering.make<arith::AndIOp>(lowering.make<arith::OrIOp>(start, offset),
                                                        wide(vector - 1)),
                           wide(0));
  }
  axes.back().high = lowering.select(isInside, axes.back().high, lowering.constant(0));
}

TileLowering::Values TileLowering::Window::getIndices(uint32_t index) const {
  Values indices;
  for (auto [axis, own] : llvm::enumerate(axes))
    indices.push_back(lowering.make<arith::AddIOp>(
        own.first, lowering.constant(type.getCoordinate(index, axis), 64)));
  return indices;
}

Value TileLowering::Window::containsAlong(unsigned axis, uint32_t coordinate,
                                          uint32_t width) const {
  const Value below =
      lowering.compare(Predicate::slt, lowering.constant(coordinate + width - 1), axes[axis].high);
  if (!axes[axis].low)
    return below;
  return lowering.make<arith::AndIOp>(
      lowering.compare(Predicate::sge, lowering.constant(coordinate), axes[axis].low), below);
}

/// Leaves the axes that no register walks to the last one's `high`.
Value TileLowering::Window::containsRow(uint32_t index) const {
  Value inside = lowering.constant(1, 1);
  for (const unsigned axis : llvm::seq(type.getRank() - 1))
    if (axes[axis].high)
      inside = lowering.make<arith::AndIOp>(containsAlong(axis, type.getCoordinate(index, axis)),
                                            inside);
  return inside;
}

Value TileLowering::Window::contains(uint32_t index, uint32_t width) const {
  const unsigned last = type.getRank() - 1;
  return lowering.make<arith::AndIOp>(containsAlong(last, type.getCoordinate(index, last), width),
                                      containsRow(index));
}

Value TileLowering::Window::holdsTails() const {
  // It does if only bits that its registers walk lead from its first column to the slice's end.
  const uint32_t walked = type.getCoordinate(varying, type.getRank() - 1);
  auto lacks = [&](uint32_t bits, Predicate predicate) {
    return lowering.compare(predicate,
                            lowering.make<arith::AndIOp>(axes.back().high, lowering.constant(bits)),
                            lowering.constant(0));
  };
  return lowering.make<arith::AndIOp>(lacks(vector - 1, Predicate::ne),
                                      lacks(~walked, Predicate::eq));
}

Value TileLowering::Window::isTail(uint32_t index) const {
  return lowering.compare(Predicate::eq, getTail(),
                          lowering.constant(type.getCoordinate(index, type.getRank() - 1)));
}

Value TileLowering::Window::walkTail(uint32_t index, bool backwards, Value initial,
                                     function_ref<Value(ValueRange, Value)> body) const {
  const Value none = lowering.constant(0);
  const Value count = lowering.select(
      containsRow(index), lowering.make<arith::SubIOp>(axes.back().high, getTail()), none);
  auto loop = scf::ForOp::create(
      lowering.builder, none, count, lowering.constant(1), initial,
      [&](OpBuilder &, Location, Value step, ValueRange carried) {
        const Value column =
            backwards
                ? lowering.make<arith::SubIOp>(lowering.make<arith::SubIOp>(axes.back().high, step),
                                               lowering.constant(1))
                : lowering.make<arith::AddIOp>(getTail(), step);
        Values indices = getIndices(index);
        indices.back() =
            lowering.make<arith::AddIOp>(axes.back().first, lowering.resize(column, 64));
        scf::YieldOp::create(lowering.builder, body(indices, carried.front()));
      });
  simt::setUnrollHint(loop, 1);
  return loop.getResult(0);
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

/// A load branches for its tails, and ptxas moves no later load across that. So in
/// `cast(load(a)) + cast(load(b))` the second would start only once the first had arrived.
void groupLoads(simt::KernelOp kernel) {
  constexpr int64_t mostBytesPerThread = 128;
  const int64_t mostBytes = mostBytesPerThread * kernel.getBlockThreads().value_or(0);
  if (kernel.walk([](MmaOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return;
  auto canPass = [](Operation *op) {
    return isa<MapOp, StoreOp>(op) || canSpeculate(op) || readsFixedParam(op);
  };
  kernel.walk([&](Block *block) {
    Operation *last = nullptr;
    bool passesStore = false;
    int64_t bytes = 0;
    for (Operation &op : llvm::make_early_inc_range(*block)) {
      auto load = dyn_cast<LoadOp>(op);
      if (!load || load.getBuffer().getType().getMemory() == simt::Memory::tile) {
        last = canPass(&op) ? last : nullptr;
        passesStore |= isa<StoreOp>(op);
        continue;
      }
      // Only vectors pack narrow elements into registers.
      const int64_t least = load.getBuffer().getDefiningOp<simt::SliceOp>().getAligned() ? 1 : 4;
      const int64_t own =
          load.getType().getSize() * std::max<int64_t>(load.getType().getElementBytes(), least);
      FailureOr<SmallVector<Operation *>> needed = failure();
      if (last && bytes + own <= mostBytes &&
          (!passesStore || load.getBuffer().getType().isReadOnly()))
        needed = getOpsToHoist(op.getOperands(), last);
      if (succeeded(needed)) {
        for (Operation *scalar : *needed)
          scalar->moveBefore(last);
        op.moveAfter(last);
      }
      bytes = succeeded(needed) ? bytes + own : own;
      passesStore &= succeeded(needed);
      last = &op;
    }
  });
}

/// How many of a sorted layout's registers follow each other in one row.
static uint32_t getRowRegisters(const Layout &layout, TileType type) {
  return 1U << llvm::popcount(getUnion(layout.registers) & type.getAxisMask(type.getRank() - 1));
}

Fragment TileLowering::lowerLoad(LoadOp load, const Layout &layout, Value shift) {
  const TileType type = load.getType();
  if (load.getBuffer().getType().getMemory() == simt::Memory::tile)
    touch(load.getBuffer(), /*writes=*/false, type, layout);
  for (const simt::SliceOp output :
       simt::getAliasedOutputs(load.getBuffer().getDefiningOp<simt::SliceOp>())) {
    if (load.getByElement())
      TouchOp::create(builder, output->getResult(0), /*writes=*/false, /*pattern=*/0);
    else
      touch(output->getResult(0), /*writes=*/false, type, layout);
  }
  Fragment fragment{sorted(layout), {}};
  const Window window(*this, load.getBuffer(), load.getIndices(), load.getByElement(), type, layout,
                      shift);
  const uint32_t vector = window.getVector();
  auto loadAt = [&](ValueRange indices, Type result, uint32_t width) -> Value {
    return simt::LoadOp::create(builder, result, load.getBuffer(), indices, constant(0, 64),
                                width * type.getElementBytes());
  };

  // Every way gives vectors, so that nothing waits for a load before its first use.
  auto loadAll = [&](uint32_t width) {
    const Value pad = pack(Values(width, load.getPad()));
    Values parts;
    for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += width) {
      const uint32_t index = fragment.layout.getIndex(reg);
      parts.push_back(when(window.contains(index, width), pad, [&] {
                        return Values{loadAt(window.getIndices(index), pad.getType(), width)};
                      }).front());
    }
    Values vectors;
    for (size_t part = 0; part < parts.size(); part += vector / width)
      vectors.push_back(pack(ArrayRef(parts).slice(part, vector / width)));
    return vectors;
  };
  auto withTails = [&](Values vectors) {
    const uint32_t row = getRowRegisters(layout, type);
    Value tail;
    for (auto [position, packed] : llvm::enumerate(vectors)) {
      const uint32_t index = fragment.layout.getIndex(position * vector);
      if (position * vector % row == 0)
        tail = window.walkTail(index, /*backwards=*/true, pack(Values(vector, load.getPad())),
                               [&](ValueRange indices, Value later) {
                                 Values elements{loadAt(indices, type.getScalarType(), 1)};
                                 llvm::append_range(elements, unpack(later));
                                 return pack(ArrayRef(elements).drop_back());
                               });
      packed = select(window.isTail(index), tail, packed);
    }
    return vectors;
  };
  auto loadAligned = [&] {
    const Values whole = loadAll(vector);
    return vector == 1 ? whole : when(window.holdsTails(), whole, [&] { return withTails(whole); });
  };
  for (const Value packed :
       either(window.areVectorsAligned(), loadAligned, [&] { return loadAll(1); }))
    llvm::append_range(fragment.values, unpack(packed));
  return fragment;
}

void TileLowering::lowerStore(StoreOp store) {
  if (lowerTensorStore(store) || storeInLoop(store))
    return;
  const TileType type = store.getValue().getType();
  constexpr uint32_t sectorBytes = 32;
  const Layout own = layouts.get(store.getValue());
  const Layout layout = sorted(coalesces(own, type, sectorBytes) ? own : layouts.getPlain(type));
  const Fragment source = get(store.getValue(), layout);
  touch(store.getBuffer(), /*writes=*/true, type, layout);
  storeFragment(store, source, layout);
}

void TileLowering::storeFragment(StoreOp store, const Fragment &source, const Layout &layout,
                                 Value shift) {
  const TileType type = store.getValue().getType();
  const Values values =
      Fragment::build(layout, [&](uint32_t index) { return source.at(index); }).values;
  when(lacksBits(layout.getCopyMask()), {}, [&] {
    const Window window(*this, store.getBuffer(), store.getIndices(), /*byElement=*/false, type,
                        layout, shift);
    const uint32_t vector = window.getVector();
    Values vectors;
    for (uint32_t reg = 0; reg < values.size(); reg += vector)
      vectors.push_back(pack(ArrayRef(values).slice(reg, vector)));
    auto storeAt = [&](ValueRange indices, Value part, uint32_t width) {
      simt::StoreOp::create(builder, part, store.getBuffer(), indices, constant(0, 64),
                            width * type.getElementBytes());
      return Values();
    };

    auto storeAll = [&](ValueRange parts) {
      const uint32_t width = values.size() / parts.size();
      for (auto [position, part] : llvm::enumerate(parts)) {
        const uint32_t index = layout.getIndex(position * width);
        when(window.contains(index, width), {},
             [&] { return storeAt(window.getIndices(index), part, width); });
      }
      return Values();
    };
    auto storeTails = [&] {
      const uint32_t row = getRowRegisters(layout, type);
      for (uint32_t first = 0; first < values.size(); first += row) {
        Value tail = vectors[first / vector];
        for (uint32_t reg = first + vector; reg < first + row; reg += vector)
          tail = select(window.isTail(layout.getIndex(reg)), vectors[reg / vector], tail);
        window.walkTail(layout.getIndex(first), /*backwards=*/false, tail,
                        [&](ValueRange indices, Value rest) {
                          Values elements = unpack(rest);
                          storeAt(indices, elements.front(), 1);
                          std::ranges::rotate(elements, elements.begin() + 1);
                          return pack(elements);
                        });
      }
      return Values();
    };
    return either(
        window.areVectorsAligned(),
        [&] {
          storeAll(vectors);
          return vector == 1 ? Values() : when(window.holdsTails(), {}, storeTails);
        },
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
