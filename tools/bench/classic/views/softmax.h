// kernels/softmax.h, with views of the rows.
#include "../kernels/softmax.h"

/// Calls `visit` with this thread's share of the positions.
template <class Visit> void share_out(kc::Slice<float> row, Visit visit) {
  for (auto at = row.begin() + kc::thread_idx().x; at < row.end(); at += 256)
    visit(at);
}

KERNEL(256) void softmax_views(kc::Slice<float, 2> in, kc::DisjointSlice<float, 2> out) {
  kc::require(in.extent(0) == kc::grid_dim().x);
  kc::require(out.extent(0) == in.extent(0) && out.extent(1) == in.extent(1));
  const kc::Slice<float> from = in.row(kc::block_idx().x);
  const kc::DisjointSlice<float> to = out.row(kc::block_idx().x);
  float top = -INFINITY;
  share_out(from, [&](auto at) { top = std::fmax(top, *at); });
  top = kc::block_max(top);
  float sum = 0;
  share_out(from, [&](auto at) { sum += kc::fast::exp(*at - top); });
  const float scale = 1 / kc::block_sum(sum);
  share_out(from, [&](auto at) { to[at - from.begin()] = kc::fast::exp(*at - top) * scale; });
}

DRIVER(softmax_views) { drive_row_softmax<softmax_views>(run); }
