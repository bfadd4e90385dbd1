// A matrix product with 128 by 128 results for each block, and 8 by 8 in each thread's registers.
#include "../run.h"

KERNEL(256, 1)
void sgemm_registers(kc::Slice<float, 2> a, kc::Slice<float, 2> b, kc::DisjointSlice<float, 2> c) {
  kc::require(a.extent(1) == b.extent(0) && c.extent(0) == a.extent(0) &&
              c.extent(1) == b.extent(1));
  kc::require(c.extent(0) == 128 * kc::grid_dim().y && c.extent(1) == 128 * kc::grid_dim().x &&
              a.extent(1) % 8 == 0);
  kc::Shared<float, 8, 128> as;
  kc::Shared<float, 8, 128> bs;
  const int t = kc::thread_idx().x, row = t / 16 * 8, col = t % 16 * 8;
  const Index top = 128 * kc::block_idx().y, left = 128 * kc::block_idx().x;
  float sums[8][8] = {};
  for (Index k = 0; k < a.extent(1); k += 8) {
    const auto from_a = kc::load_vec<4>(a, top + t / 2, k + t % 2 * 4);
    for (int j = 0; j < 4; ++j)
      as(t % 2 * 4 + j, t / 2) = from_a[j];
    kc::store_vec(bs, kc::load_vec<4>(b, k + t / 32, left + t % 32 * 4), t / 32, t % 32 * 4);
    kc::sync_threads();
#pragma unroll
    for (int step = 0; step < 8; ++step) {
      float x[8], y[8];
      for (int i = 0; i < 8; ++i) {
        x[i] = as(step, row + i);
        y[i] = bs(step, col + i);
      }
      for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 8; ++j)
          sums[i][j] += x[i] * y[j];
    }
    kc::sync_threads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i)
    for (int j = 0; j < 8; j += 4)
      kc::store_vec(c, kc::f32x4{sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]},
                    top + row + i, left + col + j);
}

DRIVER(sgemm_registers) {
  const Index m = run.size(128, 2048), n = run.size(256, 2048), depth = run.size(16, 2048);
  const auto a = run.random(-1, 1, m, depth), b = run.random(-1, 1, depth, n), c = run.zeros(m, n);
  run.launch<sgemm_registers>({{n / 128, m / 128}, {256}}, a, b, c);
  run.expect(c, 1e-4, [&](Index i) {
    return sum_of(0, depth, [&](Index k) { return a[i / n * depth + k] * b[k * n + i % n]; });
  });
}
