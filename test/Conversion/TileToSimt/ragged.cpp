// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build --report --arch=sm_90a -I%inputs -c %s -o %t.o 2>&1 | FileCheck %s
#include "Inputs/products.h"

using kc::bf16, kc::RaggedOut, kc::Slice;

// CHECK-LABEL: kernel 'grouped' for sm_90a
// CHECK: path: wgmma, TMA
// CHECK: persistent blocks, with multicast when the pieces along axis 1 are even
// CHECK: a warp runs ahead
// CHECK: TMA stores 'c'
[[kc::tile_kernel]] void grouped(RaggedOut<bf16, 128, 64> c, Slice<bf16, 2> a, Slice<bf16, 2> b) {
  kc::Tile<float, 128, 64> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load_at<128, 64>(a, c.offset(0), 64 * k), kc::load<64, 64>(b, k, c.index(1)),
                  sum);
  c.store(kc::cast<bf16>(sum * static_cast<float>(c.group() + 1)));
}

/// Adds the sum of the piece to each element, and tells each row its group's length.
[[kc::tile_kernel]] void in_place(RaggedOut<int, 24> x, RaggedOut<Index, 24> lengths) {
  x.store(x.load() + kc::reduce_sum<0>(x.load()));
  lengths.store(kc::Tile<Index, 24>(x.group_end() - x.group_begin()));
}

template <class I> static void test_groups(const std::vector<I> &offsets) {
  const Index rows = 600, columns = 120;
  const auto on_device = stream().upload(offsets);
  const auto a = padded<bf16>(rows, 70), b = padded<bf16>(70, columns);
  const Numbers plain = product(a, b);
  Numbers scaled(plain.size(), 77), sums(rows, 1), lengths(rows, 77);
  for (Index group = 0; group + 1 < std::ssize(offsets); ++group)
    for (Index begin = offsets[group], end = offsets[group + 1], row = begin; row < end; ++row) {
      for (Index i = row * columns; i < (row + 1) * columns; ++i)
        scaled[i] = plain[i] * static_cast<double>(group + 1);
      sums[row] += static_cast<double>(std::min<Index>(24, end - row + (row - begin) % 24));
      lengths[row] = static_cast<double>(end - begin);
    }
  check_output<bf16>(rows, columns, scaled, 1e-2, [&](auto &c) {
    stream().launch<grouped>(kc::partition_ragged<128, 64>(c, on_device), a, b);
  });
  auto x = stream().full(1, rows);
  auto told = poisoned<Index>(rows);
  stream().launch<in_place>(kc::partition_ragged<24>(x, on_device),
                            kc::partition_ragged<24>(told, on_device));
  test::check_equal(numbers(x), sums);
  test::check_equal(numbers(told), lengths);
}

static void test_refused(std::string_view text, const std::vector<Index> &offsets) {
  check_out_of_bounds(text, [&] {
    auto x = stream().full(1, 50);
    auto told = poisoned<Index>(50);
    const auto on_device = stream().upload(offsets);
    stream().launch<in_place>(kc::partition_ragged<24>(x, on_device),
                              kc::partition_ragged<24>(told, on_device));
  });
}

int main() {
  test_groups<int>({3, 4, 4, 132, 170, 171, 590});
  test_groups<Index>({0, 600});
  test_groups<std::uint32_t>({600, 600, 600});
  test_groups<int>({5});
  test_refused("the rows before the next offset of 'x'", {0, 50, 50, 49});
  test_refused("the rows before the next offset of 'x'", {-1, 50});
  test_refused("an offset into the rows of 'x'", {0, 51});
  test_refused("an offset into the rows of 'x'", {0, (Index{1} << 32) + 5});
  check_refused("needs at least one offset", [] { test_groups<int>({}); });
  return test::finish();
}
