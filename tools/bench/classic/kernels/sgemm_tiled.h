// A matrix product through shared tiles, with a thread for each result.
#include "../run.h"

KERNEL(16, 16)
void sgemm_tiled(kc::Slice<float, 2> a, kc::Slice<float, 2> b, kc::DisjointSlice<float, 2> c) {
  kc::require(a.extent(1) == b.extent(0) && c.extent(0) == a.extent(0) &&
              c.extent(1) == b.extent(1));
  kc::Shared<float, 16, 16> as;
  kc::Shared<float, 16, 16> bs;
  const auto t = kc::thread_idx();
  const auto at = kc::index_2d();
  float sum = 0;
  for (Index k = 0; k < a.extent(1); k += 16) {
    as(t.y, t.x) = at.y < a.extent(0) && k + t.x < a.extent(1) ? a(at.y, k + t.x) : 0;
    bs(t.y, t.x) = k + t.y < b.extent(0) && at.x < b.extent(1) ? b(k + t.y, at.x) : 0;
    kc::sync_threads();
    for (int j = 0; j < 16; ++j)
      sum += as(t.y, j) * bs(j, t.x);
    kc::sync_threads();
  }
  if (at.y < c.extent(0) && at.x < c.extent(1))
    c(at.y, at.x) = sum;
}

DRIVER(sgemm_tiled) {
  const Index n = run.size(27, 1024), blocks = kc::ceil_div(n, 16);
  const auto a = run.random(-1, 1, n, n), b = run.random(-1, 1, n, n), c = run.zeros(n, n);
  run.launch<sgemm_tiled>({{blocks, blocks}, {16, 16}}, a, b, c);
  run.expect(c, 1e-4, [&](Index i) {
    return sum_of(0, n, [&](Index k) { return a[i / n * n + k] * b[k * n + i % n]; });
  });
}
