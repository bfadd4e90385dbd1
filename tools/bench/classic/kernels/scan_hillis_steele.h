// Each block's inclusive sums, by doubling between two buffers.
#include "../run.h"

KERNEL(256) void scan_hillis_steele(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  kc::require(in.size() == out.size());
  kc::Shared<int, 2, 256> s;
  const int t = kc::thread_idx().x;
  const Index i = kc::index_1d();
  int from = 0;
  s(0, t) = i < in.size() ? in[i] : 0;
  kc::sync_threads();
  for (int step = 1; step < 256; step *= 2) {
    s(1 - from, t) = s(from, t) + (t >= step ? s(from, t - step) : 0);
    from = 1 - from;
    kc::sync_threads();
  }
  if (i < out.size())
    out[i] = s(from, t);
}

DRIVER(scan_hillis_steele) {
  const Index n = run.size(600, 1 << 24);
  const auto in = run.random<int>(0, 100, n), out = run.zeros<int>(n);
  run.launch<scan_hillis_steele>({{kc::ceil_div(n, 256)}, {256}}, in, out);
  run.expect(out, 0,
             [&](Index i) { return sum_of(i - i % 256, i + 1, [&](Index j) { return in[j]; }); });
}
