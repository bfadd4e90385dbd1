// A dot product by shuffles, with one atomic addition for each block.
#include "../run.h"

KERNEL(256) void dot(kc::Slice<float> a, kc::Slice<float> b, kc::AtomicSlice<float> total) {
  kc::require(a.size() == b.size());
  kc::Shared<float, 8> partial;
  const int t = kc::thread_idx().x;
  float sum = 0;
  for (Index i = kc::index_1d(); i < a.size(); i += kc::grid_dim().x * 256)
    sum += a[i] * b[i];
  for (int distance = 16; distance > 0; distance /= 2)
    sum += kc::warp::shuffle_down(sum, distance);
  if (t % 32 == 0)
    partial[t / 32] = sum;
  kc::sync_threads();
  if (t < 32) {
    sum = kc::warp::sum(t < 8 ? partial[t] : 0);
    if (t == 0)
      total[0].fetch_add(sum);
  }
}

DRIVER(dot) {
  const Index n = run.size(2000, 1 << 25);
  const auto a = run.random(0, 1, n), b = run.random(0, 1, n), total = run.zeros(1);
  run.launch<dot>({{run.size(3, 2112)}, {256}}, a, b, total);
  run.expect(total, 1e-4,
             [&](Index) { return sum_of(0, n, [&](Index i) { return a[i] * b[i]; }); });
}
