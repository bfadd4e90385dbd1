// A partial sum for each block, by a tree in shared memory.
#include "../run.h"

KERNEL(256) void sum_tree(kc::Slice<float> in, kc::DisjointSlice<float> out) {
  kc::Shared<float, 256> s;
  const int t = kc::thread_idx().x;
  const Index i = kc::block_idx().x * 512 + t;
  s[t] = (i < in.size() ? in[i] : 0) + (i + 256 < in.size() ? in[i + 256] : 0);
  kc::sync_threads();
  for (int half = 128; half > 0; half /= 2) {
    if (t < half)
      s[t] += s[t + half];
    kc::sync_threads();
  }
  if (t == 0)
    out[kc::block_idx().x] = s[0];
}

DRIVER(sum_tree) {
  const Index n = run.size(1400, 1 << 25), blocks = kc::ceil_div(n, 512);
  const auto in = run.random(0, 1, n), out = run.zeros(blocks);
  run.launch<sum_tree>({{blocks}, {256}}, in, out);
  run.expect(out, 1e-5, [&](Index b) {
    return sum_of(512 * b, std::min(512 * b + 512, n), [&](Index i) { return in[i]; });
  });
}
