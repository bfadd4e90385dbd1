// kernels/stencil_1d.h, with a standard algorithm on a view of the window.
#include "../kernels/stencil_1d.h"

#include <numeric>

KERNEL(256) void stencil_1d_views(kc::Slice<float> in, kc::DisjointSlice<float> out) {
  constexpr int radius = 3;
  kc::require(in.size() == out.size());
  kc::Shared<float, 256 + 2 * radius> window;
  const int t = kc::thread_idx().x;
  const Index i = kc::index_1d();
  const auto padded = [&](Index at) { return at >= 0 && at < in.size() ? in.begin()[at] : 0.0F; };
  const kc::DisjointSlice<float> near = window.sub(t, t + 2 * radius + 1);
  near[radius] = padded(i);
  if (t < radius) {
    *near.begin() = padded(i - radius);
    window[t + radius + 256] = padded(i + 256);
  }
  kc::sync_threads();
  const float sum = std::accumulate(near.begin(), near.end(), 0.0F);
  if (i < out.size())
    out[i] = sum;
}

DRIVER(stencil_1d_views) { drive_neighbour_sums<stencil_1d_views>(run); }
