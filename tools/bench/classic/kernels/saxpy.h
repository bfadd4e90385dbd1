// y += a x, in a grid-stride loop.
#include "../run.h"

KERNEL(256) void saxpy(float a, kc::Slice<float> x, kc::DisjointSlice<float> y) {
  kc::require(x.size() == y.size());
  for (Index i = kc::index_1d(); i < y.size(); i += kc::grid_dim().x * 256)
    y[i] += a * x[i];
}

DRIVER(saxpy) {
  const Index n = run.size(2000, 1 << 25);
  const auto x = run.random(-1, 1, n), y = run.random(-1, 1, n);
  run.launch<saxpy>({{run.size(3, 4224)}, {256}}, 2.0F, x, y);
  run.expect(y, 1e-6, [&](Index i) { return y[i] + 2 * x[i]; });
}
