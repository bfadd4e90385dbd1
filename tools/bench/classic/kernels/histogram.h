// Counts bytes in shared bins, which each block then adds to the global ones.
#include "../run.h"

KERNEL(256) void histogram(kc::Slice<unsigned char> in, kc::AtomicSlice<unsigned> bins) {
  kc::Shared<unsigned, 256> local;
  const int t = kc::thread_idx().x;
  local[t] = 0;
  kc::sync_threads();
  for (Index i = kc::index_1d(); i < in.size(); i += kc::grid_dim().x * 256)
    kc::atomic(local[in[i]]).fetch_add(1);
  kc::sync_threads();
  bins[t].fetch_add(local[t]);
}

DRIVER(histogram) {
  const Index n = run.size(3000, 1 << 26);
  const auto in = run.random<unsigned char>(0, 256, n);
  const auto bins = run.zeros<unsigned>(256);
  run.launch<histogram>({{run.size(3, 1056)}, {256}}, in, bins);
  std::vector<unsigned> counts(256);
  for (Index i = 0; i < n; ++i)
    ++counts[in[i]];
  run.expect(bins, 0, [&](Index bin) { return counts[bin]; });
}
