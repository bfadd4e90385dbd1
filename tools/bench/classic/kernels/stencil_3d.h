// A seven-point Laplacian. Each block marches along z, with the current plane in shared memory.
#include "../run.h"

KERNEL(32, 8) void stencil_3d(kc::Slice<float, 3> in, kc::DisjointSlice<float, 3> out) {
  kc::require(out.extent(1) == 8 * kc::grid_dim().y && out.extent(2) == 32 * kc::grid_dim().x);
  kc::require(in.extent(0) == out.extent(0) + 2 && in.extent(1) == out.extent(1) + 2 &&
              in.extent(2) == out.extent(2) + 2);
  kc::Shared<float, 10, 34> plane;
  const auto t = kc::thread_idx();
  const auto at = kc::index_2d();
  const Index y = at.y + 1, x = at.x + 1;
  float below = in(0, y, x), here = in(1, y, x);
  for (Index z = 1; z <= out.extent(0); ++z) {
    const float above = in(z + 1, y, x);
    plane(t.y + 1, t.x + 1) = here;
    if (t.y == 0) {
      plane(0, t.x + 1) = in(z, y - 1, x);
      plane(9, t.x + 1) = in(z, y + 8, x);
    }
    if (t.x == 0) {
      plane(t.y + 1, 0) = in(z, y, x - 1);
      plane(t.y + 1, 33) = in(z, y, x + 32);
    }
    kc::sync_threads();
    out(z - 1, at.y, at.x) = below + above + plane(t.y, t.x + 1) + plane(t.y + 2, t.x + 1) +
                             plane(t.y + 1, t.x) + plane(t.y + 1, t.x + 2) - 6 * here;
    kc::sync_threads();
    below = here;
    here = above;
  }
}

DRIVER(stencil_3d) {
  const Index depth = run.size(3, 64), n = run.size(64, 512), m = n + 2;
  const auto in = run.random(0, 1, depth + 2, m, m), out = run.zeros(depth, n, n);
  run.launch<stencil_3d>({{n / 32, n / 8}, {32, 8}}, in, out);
  run.expect(out, 1e-5, [&](Index i) {
    const Index c = ((i / n / n + 1) * m + i / n % n + 1) * m + i % n + 1;
    return in[c - m * m] + in[c + m * m] + in[c - m] + in[c + m] + in[c - 1] + in[c + 1] -
           6 * in[c];
  });
}
