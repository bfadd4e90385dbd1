// Exclusive sums of each 512 elements, by sweeping a tree up and down.
#include "../run.h"

KERNEL(256) void scan_blelloch(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  kc::require(in.size() == 512 * kc::grid_dim().x && out.size() == in.size());
  kc::Shared<int, 512> s;
  const int t = kc::thread_idx().x;
  const Index first = 512 * kc::block_idx().x;
  s[t] = in[first + t];
  s[t + 256] = in[first + t + 256];
  int stride = 1;
  for (int active = 256; active > 0; active >>= 1) {
    kc::sync_threads();
    if (t < active)
      s[stride * (2 * t + 2) - 1] += s[stride * (2 * t + 1) - 1];
    stride *= 2;
  }
  if (t == 0)
    s[511] = 0;
  for (int active = 1; active < 512; active *= 2) {
    stride >>= 1;
    kc::sync_threads();
    if (t < active) {
      const int left = stride * (2 * t + 1) - 1, right = stride * (2 * t + 2) - 1;
      const int kept = s[left];
      s[left] = s[right];
      s[right] += kept;
    }
  }
  kc::sync_threads();
  out[first + t] = s[t];
  out[first + t + 256] = s[t + 256];
}

DRIVER(scan_blelloch) {
  const Index n = run.size(1024, 1 << 24);
  const auto in = run.random<int>(0, 100, n), out = run.zeros<int>(n);
  run.launch<scan_blelloch>({{n / 512}, {256}}, in, out);
  run.expect(out, 0,
             [&](Index i) { return sum_of(i - i % 512, i, [&](Index j) { return in[j]; }); });
}
