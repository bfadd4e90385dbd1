// Extents that are no powers of two. Their padding must never show, and should cost no products.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build --emit=ptx --arch=sm_90a -I%inputs %s -o - | FileCheck %s
#include "Inputs/products.h"

#include <cassert>

using kc::bf16, kc::Slice, kc::TileOut;

// CHECK-LABEL: .entry {{.*}}multiply{{.*}}Li128ELi192ELi96E{{.*}}$tma
// CHECK-COUNT-6: wgmma.mma_async.sync.aligned.m64n192k16
// CHECK-NOT: wgmma.mma_async
// CHECK: ret;
template <int M, int N, int K>
[[kc::tile_kernel]] void multiply(TileOut<bf16, M, N> c, Slice<bf16, 2> a, Slice<bf16, 2> b) {
  kc::Tile<float, M, N> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), K); ++k)
    sum = kc::mma(kc::load<M, K>(a, c.index(0), k), kc::transpose(kc::load<N, K>(b, c.index(1), k)),
                  sum);
  c.store(kc::cast<bf16>(sum));
}

template <int M, int N, int K> static void test_product() {
  const Index m = 2 * M - 3, n = 2 * N - 8, k = 3 * K - 5;
  const auto a = padded<bf16>(m, k), b = padded<bf16>(n, k);
  check_output<bf16>(m, n, product(a, b.permute(1, 0)), 1e-2, [&](auto &c) {
    stream().launch<multiply<M, N, K>>(kc::partition<M, N>(c), a, b);
  });
}

/// Each function fails on anything but the tile's own elements.
[[kc::tile_kernel]] void checked(TileOut<int, 24, 40> out, Slice<int, 2> x, Slice<int> table) {
  auto add = [](int a, int b) {
    assert(a > 0 && b > 0);
    return a + b;
  };
  const auto values = kc::map([table](int i) { return table[i - 1]; }, kc::load_like(x, out));
  out.store(kc::scan<1>(values, add) + kc::reduce<0>(values, add));
}

[[kc::tile_kernel]] void rearranged(TileOut<float, 48, 24> out, Slice<float, 2> x) {
  const auto all = kc::load<24, 96>(x, 0, 0);
  out.store(kc::concat<0>(kc::extract<24, 24>(all, 0, out.index(0)),
                          kc::extract<24, 24>(kc::reshape<96, 24>(all), out.index(0), 0)));
}

int main() {
  test_product<128, 192, 96>();
  test_product<80, 112, 24>();
  test_product<24, 40, 48>();

  auto sums = poisoned<int>(24, 40);
  stream().launch<checked>(sums.partition<24, 40>(), stream().full(1, 24, 40), stream().full(2, 1));
  Numbers want;
  for (int i = 0; i < 24 * 40; ++i)
    want.push_back(2 * (i % 40 + 1) + 2 * 24);
  test::check_equal(numbers(sums), want);

  // The fifth piece's parts lie past the edge.
  auto parts = poisoned<float>(5 * 48, 24);
  stream().launch<rearranged>(parts.partition<48, 24>(),
                              kc::arange<float>(24 * 96).sync_on(stream()).view(24, 96));
  want.assign(parts.size(), 0);
  for (int piece = 0; piece < 4; ++piece)
    for (int i = 0; i < 24 * 24; ++i) {
      const int beside = i / 24 * 96 + piece * 24 + i % 24;
      want[piece * 48 * 24 + i] = beside;
      want[(piece * 48 + 24) * 24 + i] = piece * 24 * 24 + i;
    }
  test::check_equal(numbers(parts), want);
  return test::finish();
}
