// A whole sum in one launch: the last block to finish adds up the partial sums.
#include "../run.h"

KERNEL(256)
void sum_single_pass(kc::Slice<float> in, kc::AtomicSlice<float> partial,
                     kc::AtomicSlice<unsigned> finished, kc::AtomicSlice<float> total) {
  kc::require(partial.size() == kc::grid_dim().x);
  kc::Shared<bool, 1> is_last;
  const int t = kc::thread_idx().x;
  float sum = 0;
  for (Index i = kc::index_1d(); i < in.size(); i += kc::grid_dim().x * 256)
    sum += in[i];
  sum = kc::block_sum(sum);
  if (t == 0) {
    partial[kc::block_idx().x].store(sum);
    is_last[0] = finished[0].fetch_add(1, kc::Order::acq_rel) == kc::grid_dim().x - 1;
  }
  kc::sync_threads();
  if (!is_last[0])
    return;
  sum = 0;
  for (Index b = t; b < partial.size(); b += 256)
    sum += partial[b].load();
  sum = kc::block_sum(sum);
  if (t == 0) {
    total[0].store(sum);
    finished[0].store(0);
  }
}

DRIVER(sum_single_pass) {
  const Index n = run.size(2000, 1 << 25), blocks = run.size(3, 1056);
  const auto in = run.random(0, 1, n), total = run.zeros(1);
  run.launch<sum_single_pass>({{blocks}, {256}}, in, run.zeros(blocks), run.zeros<unsigned>(1),
                              total);
  run.expect(total, 1e-4, [&](Index) { return sum_of(0, n, [&](Index i) { return in[i]; }); });
}
