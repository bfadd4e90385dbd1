// A transpose through a padded tile, so that reads and writes both coalesce.
#include "../run.h"

KERNEL(32, 8) void transpose_tiled(kc::Slice<float, 2> in, kc::DisjointSlice<float, 2> out) {
  kc::require(out.extent(0) == in.extent(1) && out.extent(1) == in.extent(0));
  kc::Shared<float, 32, 33> tile;
  const auto t = kc::thread_idx();
  const Index top = 32 * kc::block_idx().y, left = 32 * kc::block_idx().x;
  for (int j = 0; j < 32; j += 8)
    if (top + t.y + j < in.extent(0) && left + t.x < in.extent(1))
      tile(t.y + j, t.x) = in(top + t.y + j, left + t.x);
  kc::sync_threads();
  for (int j = 0; j < 32; j += 8)
    if (left + t.y + j < out.extent(0) && top + t.x < out.extent(1))
      out(left + t.y + j, top + t.x) = tile(t.x, t.y + j);
}

DRIVER(transpose_tiled) {
  const Index rows = run.size(50, 4096), cols = run.size(70, 8192);
  const auto in = run.random(0, 1, rows, cols), out = run.zeros(cols, rows);
  run.launch<transpose_tiled>({{kc::ceil_div(cols, 32), kc::ceil_div(rows, 32)}, {32, 8}}, in, out);
  run.expect(out, 0, [&](Index i) { return in[i % rows * cols + i / rows]; });
}
