// A tree of sums whose last steps stay within one warp.
#include "../run.h"

KERNEL(256) void sum_warp_tail(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  kc::Shared<int, 256> s;
  const int t = kc::thread_idx().x;
  int mine = 0;
  for (Index i = kc::index_1d(); i < in.size(); i += kc::grid_dim().x * 256)
    mine += in[i];
  s[t] = mine;
  kc::sync_threads();
  for (int half = 128; half > 32; half >>= 1) {
    if (t < half)
      s[t] += s[t + half];
    kc::sync_threads();
  }
  if (t < 32) {
    for (int half = 32; half > 0; half >>= 1) {
      if (t < half)
        s[t] += s[t + half];
      kc::warp::sync();
    }
    if (t == 0)
      out[kc::block_idx().x] = s[0];
  }
}

DRIVER(sum_warp_tail) {
  const Index n = run.size(2000, 1 << 25), blocks = run.size(3, 2112);
  const auto in = run.random<int>(0, 10, n), out = run.zeros<int>(blocks);
  run.launch<sum_warp_tail>({{blocks}, {256}}, in, out);
  std::vector<int> sums(blocks);
  for (Index i = 0; i < n; ++i)
    sums[i / 256 % blocks] += in[i];
  run.expect(out, 0, [&](Index b) { return sums[b]; });
}
