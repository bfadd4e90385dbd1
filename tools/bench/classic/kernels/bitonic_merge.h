// One step of a bitonic merge in global memory: it orders the pairs that are `gap` apart.
#include "../run.h"

KERNEL(256) void bitonic_merge(unsigned gap, kc::DisjointSlice<int> x) {
  kc::require(gap > 0 && x.size() < 1 << 30 && kc::grid_dim().x < 1 << 20);
  const auto pair = unsigned(kc::index_1d());
  const Index low = 2 * Index{pair / gap} * gap + pair % gap, high = low + gap;
  if (high < x.size()) {
    const int a = x[low], b = x[high];
    x[low] = std::min(a, b);
    x[high] = std::max(a, b);
  }
}

DRIVER(bitonic_merge) {
  const Index n = run.size(2048, 1 << 25), gap = run.size(64, 1 << 12);
  const auto x = run.random<int>(0, 1e6, n);
  run.launch<bitonic_merge>({{n / 512}, {256}}, unsigned(gap), x);
  run.expect(x, 0, [&](Index i) {
    return (i & gap) == 0 ? std::min(x[i], x[i ^ gap]) : std::max(x[i], x[i ^ gap]);
  });
}
