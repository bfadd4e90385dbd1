#include "kernelc/Dialect/Tile/IR/Products.h"

#include "kernelc/Dialect/Simt/IR/Target.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

simt::MatrixFormat Factor::getFormat() const {
  switch (type.getElement()) {
  case Element::f16:
    return simt::MatrixFormat::f16;
  case Element::bf16:
    return simt::MatrixFormat::bf16;
  case Element::f32:
    return simt::MatrixFormat::tf32;
  case Element::f8e4m3:
    return simt::MatrixFormat::e4m3;
  case Element::f8e5m2:
    return simt::MatrixFormat::e5m2;
  case Element::i8:
    return simt::MatrixFormat::s8;
  case Element::u8:
    return simt::MatrixFormat::u8;
  default:
    llvm_unreachable("the tensor cores do not take this element");
  }
}

Layout Factor::getStepLayout(const Layout &sum) const {
  Layout layout = project(sum);
  layout.threads[0] = getInnerIndex(getPerWord());
  layout.threads[1] = getInnerIndex(2 * getPerWord());
  if (!isLeft) {
    for (const unsigned lane : {2, 3, 4})
      layout.threads[lane] = type.getIndex(inner + 1, 1U << (lane - 2));
    llvm::erase(layout.registers, type.getIndex(inner + 1, 1));
  }
  const Bases inStep = splitBits(getInnerIndex((getStep() - 1) & ~(3 * getPerWord())));
  layout.registers.insert(layout.registers.begin(), inStep.begin(), inStep.end());
  return layout;
}

Layout Factor::getWholeLayout(const Layout &sum) const {
  Layout layout = getStepLayout(sum);
  llvm::append_range(layout.registers, splitBits(getInnerIndex(-getStep())));
  return layout;
}

simt::MatrixLayoutAttr Factor::getMatrixLayout(const SharedLayout &layout) const {
  const unsigned outer = 2 * type.getRank() - 3 - inner;
  const uint32_t elementBytes = type.getElementBytes();
  auto distance = [&](unsigned axis, uint32_t coordinate) {
    return layout.getDistance(type.getIndex(axis, coordinate));
  };
  const bool transposed = distance(inner, 1) != elementBytes;
  const unsigned along = transposed ? outer : inner, across = transposed ? inner : outer;
  uint32_t rowBytes = elementBytes;
  while (rowBytes < simt::maxBoxRowBytes && distance(along, rowBytes / elementBytes) == rowBytes)
    rowBytes *= 2;
  if (rowBytes < simt::stepBytes || (transposed && elementBytes != 2))
    return nullptr;

  for (const uint32_t offset : layout.offsets)
    if (offset != SharedLayout::swizzle(std::bit_floor(offset), rowBytes))
      return nullptr;
  constexpr uint32_t groupRows = 8;
  for (const uint32_t row : splitBits(groupRows - 1))
    if (distance(across, row) != row * rowBytes)
      return nullptr;
  const uint32_t inGroup = transposed ? rowBytes / elementBytes : groupRows;
  const uint32_t reach = std::min<int64_t>(type.getShape()[outer], simt::maxWarpgroupColumns);
  for (uint32_t coordinate = inGroup; coordinate < reach; coordinate *= 2)
    if (distance(outer, coordinate) != coordinate / inGroup * distance(outer, inGroup))
      return nullptr;

  auto field = [](uint32_t bytes) { return std::max<int32_t>(bytes, simt::matrixAddressBytes); };
  return simt::MatrixLayoutAttr::get(type.getContext(), static_cast<int32_t>(rowBytes),
                                     field(transposed ? distance(outer, inGroup) : 0),
                                     field(distance(across, groupRows)), transposed);
}

SharedLayout Factor::getLayoutByRows() const {
  const unsigned outer = 2 * type.getRank() - 3 - inner;
  const int64_t rows = type.getShape()[outer], depth = type.getShape()[inner];
  const auto byRows = TileType::get(type.getContext(), {type.getSize() / rows / depth, rows, depth},
                                    type.getElement());
  return SharedLayout::getStaged(byRows).compose(type.getSize(), [&](uint32_t index) {
    const uint32_t inMatrix = type.getAxisMask(outer) | type.getAxisMask(inner);
    return (index & ~inMatrix) | byRows.getIndex(1, type.getCoordinate(index, outer)) |
           byRows.getIndex(2, type.getCoordinate(index, inner));
  });
}

bool usesTensorCores(MmaOp mma) {
  const TileType a = mma.getA().getType();
  if (!simt::getTarget(mma).has(simt::Capability::tensor_cores))
    return false;
  constexpr int64_t leastForDoubles = 8;
  if (mma.getType().getElement() == Element::f64)
    return a.getShape().back() >= leastForDoubles;
  return (mma.getTf32() || a.getElement() != mma.getType().getElement()) &&
         a.getShape().back() * a.getElementBytes() >= simt::stepBytes;
}

} // namespace kernelc::tile
