#include "Window.h"

#include "kc/abi.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

TileLowering::Window::Window(TileLowering &lowering, Value buffer, ValueRange position,
                             ValueRange rows, bool byElement, TileType type, const Layout &layout,
                             uint32_t widest, Value shift)
    : lowering(lowering), type(type), varying(getUnion(layout.registers)),
      vector(layout.getVector(widest)) {
  auto wide = [&](int64_t value) { return lowering.constant(value, 64); };
  auto clamp = [&](Value value, int64_t low, int64_t high) {
    return lowering.make<arith::MinSIOp>(lowering.make<arith::MaxSIOp>(value, wide(low)),
                                         wide(high));
  };
  const ArrayRef<int32_t> piece = getPiece(buffer);

  Value isInside = lowering.constant(1, 1);
  vectorsAreAligned = mayHaveTails = isInside;
  for (auto [axis, extent] : llvm::enumerate(type.getExtents())) {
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
      const bool isRagged = axis == 0 && !rows.empty();
      end = isRagged ? rows[1] : end;
      const Value origin =
          isRagged
              ? rows[0]
              : lowering.make<arith::MulIOp>(lowering.lowerIndex(buffer, axis), wide(piece[axis]));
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
    if (isLast) {
      const uint32_t lanes = coordinate(layout.getLaneMask());
      toLastLane = lowering.make<arith::AndIOp>(
          lowering.make<arith::XOrIOp>(own, lowering.constant(lanes)), lowering.constant(lanes));
    }
    Axis &along = axes.emplace_back();
    along.first = lowering.make<arith::AddIOp>(start, lowering.resize(own, 64));

    // Along an axis that no register walks, a thread is inside or outside once and for all.
    if (!isLast && (varying & type.getAxisMask(axis)) == 0) {
      const Value within = lowering.make<arith::AddIOp>(offset, lowering.resize(own, 64));
      isInside = lowering.make<arith::AndIOp>(
          lowering.make<arith::AndIOp>(lowering.compare(Predicate::sge, within, wide(0)),
                                       lowering.compare(Predicate::slt, along.first, end)),
          isInside);
      if (extent != type.getShape()[axis])
        isInside = lowering.make<arith::AndIOp>(
            lowering.compare(Predicate::slt, own, lowering.constant(extent)), isInside);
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
    if (isLast && !(isCut && piece[axis] % vector != 0))
      mayHaveTails = lowering.compare(
          Predicate::ne,
          lowering.make<arith::AndIOp>(simt::ExtentOp::create(lowering.builder, buffer, axis),
                                       wide(vector - 1)),
          wide(0));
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

Value TileLowering::Window::containsRow(uint32_t index) const {
  Value inside = lowering.constant(1, 1);
  for (const unsigned axis : llvm::seq(type.getRank() - 1))
    if (axes[axis].high)
      inside = lowering.make<arith::AndIOp>(containsAlong(axis, type.getCoordinate(index, axis)),
                                            inside);
  return inside;
}

Value TileLowering::Window::contains(uint32_t index, uint32_t width) const {
  if (!type.contains(index))
    return lowering.constant(0, 1);
  const unsigned last = type.getRank() - 1;
  return lowering.make<arith::AndIOp>(containsAlong(last, type.getCoordinate(index, last), width),
                                      containsRow(index));
}

Value TileLowering::Window::containsAll() const {
  Window lastLane = *this;
  lastLane.axes.back().high = lowering.make<arith::SubIOp>(axes.back().high, toLastLane);
  return lowering.make<arith::AndIOp>(contains(0), lastLane.contains(varying));
}

TileLowering::Window TileLowering::Window::withOwnGuards() const {
  Window copy = *this;
  copy.axes.back().high = simt::OpaqueOp::create(lowering.builder, axes.back().high);
  return copy;
}

TileLowering::Window TileLowering::Window::withVaryingGuards() const {
  Window copy = *this;
  // A thread's number is below the step, so the quotient is the bound as it was.
  const Value step = lowering.constant(llvm::Log2_32(kc::abi::max_block_threads));
  const Value scaled = lowering.make<arith::OrIOp>(
      lowering.make<arith::ShLIOp>(axes.back().high, step), lowering.thread);
  copy.axes.back().high =
      lowering.make<arith::ShRSIOp>(simt::OpaqueOp::create(lowering.builder, scaled), step);
  return copy;
}

Value TileLowering::Window::holdsTails() const {
  // It does if only bits that its registers walk lead from its first column to the slice's end.
  const uint32_t walked = type.getCoordinate(varying, type.getRank() - 1);
  auto lacks = [&](uint32_t bits, Predicate predicate) {
    return lowering.compare(predicate,
                            lowering.make<arith::AndIOp>(axes.back().high, lowering.constant(bits)),
                            lowering.constant(0));
  };
  return lowering.make<arith::AndIOp>(mayHaveTails,
                                      lowering.make<arith::AndIOp>(lacks(vector - 1, Predicate::ne),
                                                                   lacks(~walked, Predicate::eq)));
}

Value TileLowering::Window::isTail(uint32_t index) const {
  return lowering.compare(Predicate::eq, getTail(),
                          lowering.constant(type.getCoordinate(index, type.getRank() - 1)));
}

std::pair<TileLowering::Values, Value> TileLowering::Window::getTailOfRow(uint32_t index) const {
  Values first = getIndices(index);
  first.back() = lowering.make<arith::AddIOp>(axes.back().first, lowering.resize(getTail(), 64));
  return {first, lowering.select(containsRow(index),
                                 lowering.make<arith::SubIOp>(axes.back().high, getTail()),
                                 lowering.constant(0))};
}

Value TileLowering::Window::countInside(uint32_t index) const {
  const Value left = lowering.make<arith::SubIOp>(
      axes.back().high, lowering.constant(type.getCoordinate(index, type.getRank() - 1)));
  return lowering.select(contains(index),
                         lowering.make<arith::MinSIOp>(left, lowering.constant(vector)),
                         lowering.constant(0));
}

void TileLowering::touch(Value slice, bool writes, TileType type, const Layout &layout) {
  const TileType plain = type.withLayout(nullptr);
  auto *known = llvm::find_if(patterns, [&](const auto &each) {
    return std::get<TileType>(each) == plain && std::get<Layout>(each) == layout.sorted();
  });
  if (known == patterns.end())
    known = &patterns.emplace_back(plain, layout.sorted(), ++lastPattern);
  // Copies of an element are read by threads that did not write it.
  const bool isExclusive = writes || layout.getCopyMask() == 0;
  TouchOp::create(builder, slice, nullptr, writes, isExclusive ? std::get<uint32_t>(*known) : 0);
}

uint32_t getRowRegisters(const Layout &layout, TileType type) {
  return 1U << llvm::popcount(getUnion(layout.registers) & type.getAxisMask(type.getRank() - 1));
}

bool hasManyGuards(simt::KernelOp form, const Layout &layout) {
  constexpr uint32_t predicates = 7;
  return getForm(form) == Form::unaligned && layout.getRegisterCount() > predicates;
}

} // namespace kernelc::tile
