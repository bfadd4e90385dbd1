// The runtime's pure functions, against brute force.

#include "Gpu/Images.h"
#include "Kernels.h"
#include "Overlap.h"

#include <algorithm>
#include <random>
#include <set>

namespace kc::test {
namespace {

using detail::Layout;
using detail::Overlap;

char memory[4096];

Layout random_layout(std::mt19937 &engine) {
  const auto below = [&](int bound) { return static_cast<int>(engine() % bound); };
  Layout layout{memory + below(64), 1 + below(4), 1 + below(4)};
  for (int axis = 0; axis < layout.rank; ++axis) {
    layout.extents[axis] = below(40) == 0 ? 0 : 1 + below(4);
    layout.strides[axis] = below(40);
  }
  return layout;
}

/// With repeats.
std::vector<const char *> bytes_of(const Layout &layout) {
  std::vector<const char *> bytes;
  for (Index number = 0; number < layout.size(); ++number) {
    Index offset = 0;
    for (Index axis = 0, rest = number; axis < layout.rank; rest /= layout.extents[axis++])
      offset += rest % layout.extents[axis] * layout.strides[axis];
    for (Index byte = 0; byte < layout.element_size; ++byte)
      bytes.push_back(layout.data + offset * layout.element_size + byte);
  }
  return bytes;
}

TEST(Overlaps, AreExact) {
  std::mt19937 engine(1);
  int shared = 0, repeated = 0;
  constexpr int rounds = 20000;
  for (int round = 0; round < rounds; ++round) {
    const Layout a = random_layout(engine), b = random_layout(engine);
    const auto listed = bytes_of(a);
    const std::set<const char *> distinct(listed.begin(), listed.end());
    const bool repeats = distinct.size() < listed.size();
    const bool shares =
        std::ranges::any_of(bytes_of(b), [&](const char *byte) { return distinct.contains(byte); });
    ASSERT_EQ(self_overlap(a), repeats ? Overlap::some : Overlap::none) << round;
    ASSERT_EQ(overlap(a, b), shares ? Overlap::some : Overlap::none) << round;
    shared += shares;
    repeated += repeats;
  }
  EXPECT_TRUE(shared > rounds / 10 && shared < rounds * 9 / 10) << shared;
  EXPECT_TRUE(repeated > rounds / 10 && repeated < rounds * 9 / 10) << repeated;
}

TEST(Overlaps, AreDecidedForHugeViews) {
  constexpr Index n = Index{1} << 28;
  const Layout left{memory, 4, 2, {n, 8}, {16, 1}}, right{memory + 32, 4, 2, {8, n}, {1, 16}};
  EXPECT_EQ(overlap(left, right), Overlap::none);
  const Layout even{memory, 4, 1, {n}, {6}}, odd{memory + 4, 4, 1, {n}, {10}};
  EXPECT_EQ(overlap(even, odd), Overlap::none);
  const Layout every_third_row{memory, 4, 2, {n / 3, 8}, {48, 1}};
  const Layout every_other_row{memory + 32, 4, 2, {n / 2, 8}, {32, 1}};
  EXPECT_EQ(overlap(every_third_row, every_other_row), Overlap::none);
  EXPECT_EQ(overlap(every_third_row, odd), Overlap::some);
}

TEST(Images, AreRankedForEachGpu) {
  using enum abi::Format;
  const abi::Image images[] = {{cpu, 0, 0, {}, {}},    {ptx, 75, 0, {}, {}}, {cubin, 80, 0, {}, {}},
                               {cubin, 90, 0, {}, {}}, {ptx, 80, 0, {}, {}}, {ptx, 90, 1, {}, {}},
                               {cubin, 90, 1, {}, {}}};
  const auto ranking = [&](int arch) {
    std::vector<std::ptrdiff_t> positions;
    for (const abi::Image *image : detail::usable_images({{images, 7}, {}, nullptr}, arch))
      positions.push_back(image - images);
    return positions;
  };
  using List = std::vector<std::ptrdiff_t>;
  EXPECT_EQ(ranking(70), List{});
  EXPECT_EQ(ranking(75), List{1});
  EXPECT_EQ(ranking(89), (List{2, 4, 1}));
  EXPECT_EQ(ranking(90), (List{6, 3, 5, 4, 1}));
  EXPECT_EQ(ranking(120), (List{4, 1}));
}

// The answer published with Random123 for a key and a counter of zero.
static_assert(detail::philox(0, 0).first == 0xe169c58d6627e8d5 &&
              detail::philox(0, 0).second == 0x9b00dbd8bc57ac4c);

#if defined(__clang__) && defined(__x86_64__)
TEST(Builtins, RoundToBfloat16) {
  volatile float tie = 1 + 0x1p-8F;
  volatile double above_tie = 1 + 0x1p-8 + 0x1p-40;
  EXPECT_EQ(static_cast<float>(static_cast<__bf16>(tie)), 1);
  EXPECT_EQ(static_cast<float>(static_cast<__bf16>(above_tie)), 1 + 0x1p-7F);
}
#endif

} // namespace
} // namespace kc::test
