// One Jacobi sweep over the interior of a grid.
#include "../run.h"

KERNEL(32, 8) void jacobi_2d(kc::Slice<float, 2> in, kc::DisjointSlice<float, 2> out) {
  kc::require(out.extent(0) == in.extent(0) && out.extent(1) == in.extent(1));
  const auto at = kc::index_2d();
  const Index y = at.y, x = at.x;
  if (y > 0 && y < in.extent(0) - 1 && x > 0 && x < in.extent(1) - 1)
    out(y, x) = 0.25F * (in(y - 1, x) + in(y + 1, x) + in(y, x - 1) + in(y, x + 1));
}

DRIVER(jacobi_2d) {
  const Index n = run.size(40, 5120);
  const auto in = run.random(0, 1, n, n), out = run.zeros(n, n);
  run.launch<jacobi_2d>({{kc::ceil_div(n, 32), kc::ceil_div(n, 8)}, {32, 8}}, in, out);
  run.expect(out, 1e-6, [&](Index i) {
    const bool edge = i / n % (n - 1) == 0 || i % n % (n - 1) == 0;
    return edge ? 0 : (in[i - n] + in[i + n] + in[i - 1] + in[i + 1]) / 4;
  });
}
