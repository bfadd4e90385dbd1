// Where each row's first maximum is.
#include "../run.h"

KERNEL(128) void row_argmax(kc::Slice<float, 2> in, kc::DisjointSlice<int> out) {
  kc::require(in.extent(0) == kc::grid_dim().x && in.extent(1) < 1 << 30);
  kc::Shared<float, 128> value;
  kc::Shared<int, 128> place;
  const int t = kc::thread_idx().x;
  const Index row = kc::block_idx().x;
  float best = -INFINITY;
  int best_at = 0;
  for (int c = t; c < in.extent(1); c += 128) {
    if (const float v = in(row, c); v > best) {
      best = v;
      best_at = c;
    }
  }
  value[t] = best;
  place[t] = best_at;
  for (int half = 64; half > 0; half /= 2) {
    kc::sync_threads();
    if (t < half && (value[t + half] > value[t] ||
                     (value[t + half] == value[t] && place[t + half] < place[t]))) {
      value[t] = value[t + half];
      place[t] = place[t + half];
    }
  }
  if (t == 0)
    out[row] = place[0];
}

DRIVER(row_argmax) {
  const Index rows = run.size(3, 8192), cols = run.size(300, 4096);
  const auto in = run.random(0, 1, rows, cols);
  const auto out = run.zeros<int>(rows);
  run.launch<row_argmax>({{rows}, {128}}, in, out);
  run.expect(out, 0, [&](Index r) {
    const float *row = &in[r * cols];
    return std::max_element(row, row + cols) - row;
  });
}
