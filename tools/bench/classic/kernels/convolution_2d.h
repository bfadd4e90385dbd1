// A 5 by 5 filter, passed by value, over an image with zeros around it.
#include "../run.h"

struct Filter {
  float taps[5][5];
};

KERNEL(16, 16)
void convolution_2d(Filter filter, kc::Slice<float, 2> in, kc::DisjointSlice<float, 2> out) {
  kc::require(out.extent(0) == in.extent(0) && out.extent(1) == in.extent(1));
  kc::Shared<float, 20, 20> tile;
  const auto t = kc::thread_idx();
  for (int i = t.y * 16 + t.x; i < 400; i += 256) {
    const Index y = 16 * kc::block_idx().y + i / 20 - 2, x = 16 * kc::block_idx().x + i % 20 - 2;
    const bool inside = y >= 0 && y < in.extent(0) && x >= 0 && x < in.extent(1);
    tile(i / 20, i % 20) = inside ? in(y, x) : 0;
  }
  kc::sync_threads();
  float sum = 0;
  for (int dy = 0; dy < 5; ++dy)
    for (int dx = 0; dx < 5; ++dx)
      sum += filter.taps[dy][dx] * tile(t.y + dy, t.x + dx);
  if (const auto at = kc::index_2d(); at.y < out.extent(0) && at.x < out.extent(1))
    out(at.y, at.x) = sum;
}

DRIVER(convolution_2d) {
  const Index n = run.size(27, 4096), blocks = kc::ceil_div(n, 16);
  const auto in = run.random(0, 1, n, n), out = run.zeros(n, n);
  Filter filter{};
  for (int k = 0; k < 25; ++k)
    filter.taps[k / 5][k % 5] = float(run.uniform());
  run.launch<convolution_2d>({{blocks, blocks}, {16, 16}}, filter, in, out);
  run.expect(out, 1e-5, [&](Index i) {
    return sum_of(0, 25, [&](Index k) {
      const Index y = i / n + k / 5 - 2, x = i % n + k % 5 - 2;
      return y >= 0 && y < n && x >= 0 && x < n ? filter.taps[k / 5][k % 5] * in[y * n + x] : 0;
    });
  });
}
