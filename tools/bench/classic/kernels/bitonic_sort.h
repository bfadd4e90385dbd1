// Sorts each 256 elements by a bitonic network in shared memory.
#include "../run.h"

KERNEL(256) void bitonic_sort(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  kc::require(in.size() == 256 * kc::grid_dim().x && out.size() == in.size());
  kc::Shared<int, 256> s;
  const int t = kc::thread_idx().x;
  s[t] = in[kc::index_1d()];
  kc::sync_threads();
  for (int k = 2; k <= 256; k *= 2) {
    for (int j = k / 2; j > 0; j /= 2) {
      const int partner = t ^ j;
      if (partner > t) {
        const int mine = s[t], theirs = s[partner];
        if ((mine > theirs) == ((t & k) == 0)) {
          s[t] = theirs;
          s[partner] = mine;
        }
      }
      kc::sync_threads();
    }
  }
  out[kc::index_1d()] = s[t];
}

DRIVER(bitonic_sort) {
  const Index n = run.size(512, 1 << 22);
  const auto in = run.random<int>(0, 1e6, n), out = run.zeros<int>(n);
  run.launch<bitonic_sort>({{n / 256}, {256}}, in, out);
  run.expect(out, 0, [&](Index i) {
    std::vector<int> sorted(&in[i - i % 256], &in[i - i % 256] + 256);
    std::nth_element(sorted.begin(), sorted.begin() + i % 256, sorted.end());
    return sorted[i % 256];
  });
}
