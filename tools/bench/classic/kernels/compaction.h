// Keeps the positive elements, in any order. Each takes a ticket for its place.
#include "../run.h"

KERNEL(256)
void compaction(kc::Slice<float> in, kc::AtomicSlice<unsigned> count,
                kc::DisjointSlice<float> out) {
  const Index i = kc::index_1d();
  if (i < in.size() && in[i] > 0)
    out[count[0].fetch_add(1)] = in[i];
}

DRIVER(compaction) {
  const Index n = run.size(600, 1 << 22);
  const auto in = run.random(-3, 1, n), out = run.zeros(n);
  const auto count = run.zeros<unsigned>(1);
  run.clear(count);
  run.launch<compaction>({{kc::ceil_div(n, 256)}, {256}}, in, count, out);
  std::vector<float> got = run.download(out), want = *in.host;
  std::ranges::sort(got);
  std::ranges::sort(want);
  run.expect(got, 0, [&](Index i) { return std::max(want[i], 0.0F); });
}
