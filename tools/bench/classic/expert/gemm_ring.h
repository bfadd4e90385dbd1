// A bf16 product on the tensor cores, fed by a ring of asynchronous copies. `b` is transposed.
#include "../run.h"

KERNEL(256, 1)
void gemm_ring(kc::Slice<kc::bf16, 2> a, kc::Slice<kc::bf16, 2> b, kc::DisjointSlice<float, 2> c) {
  constexpr int side = 128, depth = 32, stages = 3, chunk = 8;
  kc::require(a.extent(0) == kc::grid_dim().y * side && b.extent(0) == kc::grid_dim().x * side);
  kc::require(c.extent(0) == a.extent(0) && c.extent(1) == b.extent(0));
  kc::require(a.extent(1) == b.extent(1) && a.extent(1) % depth == 0);
  kc::Shared<kc::bf16, stages, side, depth> near_a;
  kc::Shared<kc::bf16, stages, side, depth> near_b;
  const unsigned thread = kc::thread_idx().x, lane = thread % 32;
  const unsigned warp_row = thread / 128 * 64, warp_column = thread / 32 % 4 * 32;
  const Index top = kc::block_idx().y * side, left = kc::block_idx().x * side;
  const Index steps = a.extent(1) / depth;

  // Turning the chunks of a row spreads the rows of one `load_matrix` over all banks.
  auto turned = [](unsigned row, unsigned column) { return (column + row / 2) % 4 * chunk; };
  auto start_copies = [&](Index step) {
    if (step < steps) {
#pragma unroll
      for (unsigned half = 0; half < 2; ++half) {
        const unsigned row = half * 64 + thread / 4, column = thread % 4;
        kc::copy_async<chunk>(near_a(step % stages, row, turned(row, column)), a, top + row,
                              step * depth + column * chunk);
        kc::copy_async<chunk>(near_b(step % stages, row, turned(row, column)), b, left + row,
                              step * depth + column * chunk);
      }
    }
    kc::commit_copies();
  };
#pragma unroll
  for (int step = 0; step < stages - 1; ++step)
    start_copies(step);

  kc::f32x4 sums[4][4] = {};
  for (Index step = 0; step < steps; ++step) {
    kc::wait_copies<stages - 2>();
    kc::sync_threads();
    start_copies(step + stages - 1);
#pragma unroll
    for (unsigned k = 0; k < depth / chunk; k += 2) {
      kc::Vec<kc::bf16, 4> columns[4];
#pragma unroll
      for (unsigned j = 0; j < 4; ++j)
        columns[j] = kc::warp::load_matrix<2>(
            near_b(step % stages, warp_column + j * 8 + lane % 8, turned(lane, k + lane / 8 % 2)));
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        const auto rows = kc::warp::load_matrix<4>(
            near_a(step % stages, warp_row + i * 16 + lane % 16, turned(lane, k + lane / 16)));
#pragma unroll
        for (unsigned j = 0; j < 4; ++j)
          sums[i][j] = kc::warp::mma(rows, columns[j], sums[i][j]);
      }
    }
  }
#pragma unroll
  for (unsigned i = 0; i < 8; ++i)
#pragma unroll
    for (unsigned j = 0; j < 4; ++j)
      kc::store_vec(c, kc::f32x2{sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]},
                    top + warp_row + i * 8 + lane / 4, left + warp_column + j * 8 + lane % 4 * 2);
}

DRIVER(gemm_ring) {
  const Index m = run.size(128, 4096), n = run.size(256, 4096), k = run.size(192, 4096);
  const auto a = run.random<kc::bf16>(-1, 1, m, k), b = run.random<kc::bf16>(-1, 1, n, k);
  const auto c = run.zeros(m, n);
  run.launch<gemm_ring>({{n / 128, m / 128}, {256}}, a, b, c);
  run.expect(c, 1e-3, [&](Index at) {
    return sum_of(0, k,
                  [&](Index i) { return float(a[at / n * k + i]) * float(b[at % n * k + i]); });
  });
}
