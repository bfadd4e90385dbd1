// One pass of a radix sort within each block: the keys with a clear bit go first, in order.
#include "../run.h"

KERNEL(256) void radix_split(int bit, kc::Slice<unsigned> in, kc::ScatterSlice<unsigned> out) {
  kc::require(in.size() == 256 * kc::grid_dim().x && bit >= 0 && bit < 32);
  kc::Shared<int, 8> counts;
  const int t = kc::thread_idx().x;
  const unsigned key = in[kc::index_1d()];
  const bool clear = (key >> bit & 1) == 0;
  const unsigned votes = kc::warp::ballot(clear);
  if (t % 32 == 0)
    counts[t / 32] = POPCOUNT(votes);
  kc::sync_threads();
  int before = POPCOUNT(votes & ((1U << t % 32) - 1)), all = 0;
  for (int w = 0; w < 8; ++w) {
    before += w < t / 32 ? counts[w] : 0;
    all += counts[w];
  }
  out.store(key, 256 * kc::block_idx().x + (clear ? before : all + t - before));
}

DRIVER(radix_split) {
  const Index n = run.size(512, 1 << 25);
  const auto in = run.random<unsigned>(0, 1e6, n), out = run.zeros<unsigned>(n);
  run.launch<radix_split>({{n / 256}, {256}}, 3, in, out);
  run.expect(out, 0, [&](Index i) {
    std::vector<unsigned> keys;
    for (const unsigned wanted : {0, 8})
      for (Index j = i - i % 256; j / 256 == i / 256; ++j)
        if ((in[j] & 8) == wanted)
          keys.push_back(in[j]);
    return keys[i % 256];
  });
}
