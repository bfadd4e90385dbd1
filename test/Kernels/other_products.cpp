// RUN: %run %s --arch=sm_90a
#include "../Conversion/TileToSimt/Inputs/products.h"

using kc::bf16;

static void test_grouped(const std::vector<int> &offsets, Index rows, bool transposed) {
  const Index groups = std::ssize(offsets) - 1, columns = 72, depth = 80;
  const auto a = random_tensor<bf16>(-1, 1, rows, depth);
  const auto b = transposed ? random_tensor<bf16>(-1, 1, groups, columns, depth).permute(0, 2, 1)
                            : random_tensor<bf16>(-1, 1, groups, depth, columns);
  Numbers want(rows * columns, 77);
  for (Index i = 0; i < groups; ++i)
    std::ranges::copy(product(a.slice(offsets[i], offsets[i + 1]),
                              stream().clone(b.slice(i, i + 1)).view(depth, columns)),
                      &want[offsets[i] * columns]);
  check_output<bf16>(rows, columns, want, 1e-2, [&](auto &c) {
    kc::kernels::grouped_gemm(stream(), c, a, b, stream().upload(offsets));
  });
}

/// `value(row, column)` for each element of a matrix.
template <class F> static auto tabulate(Index rows, Index columns, F value) {
  Numbers values;
  for (Index i = 0; i < rows * columns; ++i)
    values.push_back(value(i / columns, i % columns));
  return stream().upload(values, rows, columns);
}

/// Multiples of a quarter. The tensor cores keep too few bits of other products' sums to check a
/// large product.
static auto quarters(Index rows, Index columns) {
  auto x = padded<kc::f8e4m3>(rows, columns);
  kc::kernels::map(stream(), x, [](float each) { return float(int(each * 4)) / 4; }, x);
  return x;
}

static void test_scaled(Index m, Index n, Index k, bool exactly = false) {
  const Index steps = kc::ceil_div(k, 128), blocks = kc::ceil_div(n, 128);
  auto draw = [&](Index rows) { return exactly ? quarters(rows, k) : padded<kc::f8e4m3>(rows, k); };
  const auto a = draw(m), b = draw(n).permute(1, 0);
  const auto a_scales = random_tensor<float>(0.5, 2, m, steps),
             b_scales = random_tensor<float>(0.5, 2, steps, blocks);
  const Numbers as = numbers(a), bs = numbers(b), by_row = numbers(a_scales),
                by_block = numbers(b_scales);
  const Numbers want = product(
      tabulate(m, k, [&](Index i, Index j) { return as[i * k + j] * by_row[i * steps + j / 128]; }),
      tabulate(k, n, [&](Index i, Index j) {
        return bs[i * n + j] * by_block[i / 128 * blocks + j / 128];
      }));
  check_output<bf16>(m, n, want, 1e-2, [&](auto &c) {
    kc::kernels::scaled_gemm(stream(), c, a, b, a_scales, b_scales);
  });
}

/// The shapes are among the smallest for which the CPU device takes each tile.
static void test_scaled_tiles() {
  using namespace kc::detail;
  const std::array<Index, 3> shapes[] = {{3, 72, 120},    {3, 72, 2560},   {130, 72, 640},
                                         {60, 200, 1790}, {3, 72, 11136},  {60, 136, 128},
                                         {60, 648, 128},  {500, 1160, 768}};
  static_assert(std::size(shapes) == std::size(scaled_tiles));
  for (int tile = 0; const auto [m, n, k] : shapes) {
    const ScaledProduct product{m, n, kc::ceil_div(k, 128), count_processors(stream()),
                                find_bandwidth(stream())};
    test::check(stream().device().is_gpu() || product.choose(true) == tile++);
    test::check(scaled_tiles[product.choose(false)].sharers == 1);
    test_scaled(m, n, k, /*exactly=*/true);
  }
}

template <class T = bf16> static void test_4bit(Index m, Index n, Index k) {
  const auto a = padded<T>(m, k), scales = padded<T>(kc::ceil_div(k, 128), n, 0.1);
  const auto words = padded<std::uint32_t>(kc::ceil_div(k, 8), n, 4e9);
  const Numbers packed = numbers(words), factors = numbers(scales);
  const auto b = tabulate(k, n, [&](Index i, Index j) {
    const int digit =
        static_cast<int>(static_cast<std::uint32_t>(packed[i / 8 * n + j]) >> i % 8 * 4 & 15);
    const double weight = (digit - 8) * factors[i / 128 * n + j];
    return m <= 16 && kc::detail::shares_loops(stream()) ? weight : static_cast<double>(T(weight));
  });
  check_output<T>(m, n, product(a, b), 1e-2,
                  [&](auto &c) { kc::kernels::gemm_4bit(stream(), c, a, words, scales); });
}

int main() {
  test_grouped({1, 140, 140, 200}, 205, true);
  test_grouped({0, 3, 70, 70, 71}, 72, false);
  test_scaled(3, 200, 300);
  test_scaled(60, 600, 128);
  test_scaled(65, 1400, 128);
  test_scaled(65, 1000, 256);
  test_scaled(3, 8, 0);
  test_scaled_tiles();
  test_4bit(5, 100, 520);
  test_4bit(2, 136, 900);
  test_4bit<kc::f16>(16, 400, 256);
  test_4bit(9, 600, 130);
  test_4bit(3, 8, 0);
  test_4bit(40, 24, 384);
  test_4bit(70, 264, 128);
  return test::finish();
}
