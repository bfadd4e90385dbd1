#include "kernelc/Dialect/Tile/IR/Layout.h"

#include "gtest/gtest.h"

#include <map>
#include <set>

using namespace kernelc::tile;

namespace {

constexpr uint32_t bankBytes = 4;
constexpr uint32_t lineBytes = 128;

std::set<uint32_t> getSpan(llvm::ArrayRef<uint32_t> bases) {
  std::set<uint32_t> span;
  for (const uint32_t bits : llvm::seq(1U << bases.size()))
    span.insert(combineBases(bases, bits));
  return span;
}

/// Whether the elements fill the memory, without overlapping.
bool isBijective(const SharedLayout &layout, uint32_t size, uint32_t elementBytes) {
  const std::set<uint32_t> offsets = getSpan(layout.offsets);
  return offsets.size() == size && layout.bytes == size * elementBytes &&
         llvm::all_of(offsets, [&](uint32_t offset) {
           return offset % elementBytes == 0 && offset < layout.bytes;
         });
}

/// How many cycles it takes to serve the elements whose indices `lanes` spans.
size_t countCycles(const SharedLayout &layout, llvm::ArrayRef<uint32_t> lanes) {
  std::map<uint32_t, std::set<uint32_t>> linesOfBank;
  size_t cycles = 0;
  for (const uint32_t index : getSpan(lanes)) {
    const uint32_t offset = layout.getOffset(index);
    std::set<uint32_t> &lines = linesOfBank[offset % lineBytes / bankBytes];
    lines.insert(offset / lineBytes);
    cycles = std::max(cycles, lines.size());
  }
  return cycles;
}

TEST(Layout, BlockedHoldsEachElementOnce) {
  for (const uint32_t size : {1, 8, 32, 256, 4096}) {
    for (const uint32_t vector : {1, 4, 16}) {
      const Layout layout = Layout::getBlocked(size, vector, /*threadBits=*/7);
      const Bases all(
          llvm::to_vector(llvm::concat<const uint32_t>(layout.registers, layout.threads)));
      EXPECT_EQ(getSpan(all).size(), size);
      EXPECT_EQ(layout.getRegisterCount(), std::max(size / 128, 1U));
      EXPECT_EQ(layout.getCopyMask(), 127 & ~(size - 1));
      EXPECT_EQ(layout.getVector(vector), std::min(vector, layout.getRegisterCount()));
    }
  }
}

TEST(SharedLayout, StagedRowsAvoidEachOthersBanks) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<TileDialect>();
  for (const Element element : {Element::i8, Element::f16, Element::f32}) {
    for (const uint32_t columns : {16, 32, 64, 256}) {
      const auto type = TileType::get(&context, {32, columns}, element);
      const SharedLayout layout = SharedLayout::getStaged(type);
      EXPECT_TRUE(isBijective(layout, type.getSize(), type.getElementBytes())) << columns;
      // A matrix is 16 bytes of each of 8 rows.
      Bases matrix = splitBits(16 / type.getElementBytes() - 1);
      matrix.append({columns, 2 * columns, 4 * columns});
      EXPECT_EQ(countCycles(layout, matrix), 1U) << columns;
    }
  }
}

TEST(SharedLayout, TransposesWithoutConflicts) {
  for (const uint32_t side : {32, 64, 128}) {
    for (const uint32_t elementBytes : {1, 2, 4, 8}) {
      const uint32_t size = side * side;
      const Layout from = Layout::getBlocked(size, 16 / elementBytes, /*threadBits=*/7);
      const Layout to =
          from.transform([&](uint32_t index) { return index % side * side + index / side; });
      const SharedLayout layout = SharedLayout::getExchange(from, to, size - 1, elementBytes);
      EXPECT_TRUE(isBijective(layout, size, elementBytes)) << side << " " << elementBytes;

      for (const Layout &each : {from, to}) {
        // A warp that accesses more than a word in each lane is served in parts.
        uint32_t bytes = elementBytes;
        while (bytes < 16 && llvm::any_of(
                                 each.registers,
                                 [&](uint32_t basis) { return layout.getOffset(basis) == bytes; }))
          bytes *= 2;
        const unsigned lanes = llvm::Log2_32(lineBytes / std::max(bytes, bankBytes));
        EXPECT_EQ(countCycles(layout, llvm::ArrayRef(each.threads).take_front(lanes)), 1U)
            << side << " " << elementBytes;
      }
    }
  }
}

} // namespace
