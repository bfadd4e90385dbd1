// The sum of seven neighbours, from a shared window with a halo.
#pragma once

#include "../run.h"

KERNEL(256) void stencil_1d(kc::Slice<float> in, kc::DisjointSlice<float> out) {
  constexpr int radius = 3;
  kc::require(in.size() == out.size());
  kc::Shared<float, 256 + 2 * radius> window;
  const int t = kc::thread_idx().x;
  const Index i = kc::index_1d();
  const auto padded = [&](Index at) { return at >= 0 && at < in.size() ? in[at] : 0.0F; };
  window[t + radius] = padded(i);
  if (t < radius) {
    window[t] = padded(i - radius);
    window[t + radius + 256] = padded(i + 256);
  }
  kc::sync_threads();
  float sum = 0;
  for (int k = 0; k <= 2 * radius; ++k)
    sum += window[t + k];
  if (i < out.size())
    out[i] = sum;
}

template <auto Kernel> void drive_neighbour_sums(Run &run) {
  const Index n = run.size(600, 1 << 25);
  const auto in = run.random(0, 1, n), out = run.zeros(n);
  run.launch<Kernel>({{kc::ceil_div(n, 256)}, {256}}, in, out);
  run.expect(out, 1e-5, [&](Index i) {
    return sum_of(std::max<Index>(i - 3, 0), std::min(i + 4, n), [&](Index j) { return in[j]; });
  });
}

DRIVER(stencil_1d) { drive_neighbour_sums<stencil_1d>(run); }
