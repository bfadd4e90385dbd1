// Each row's inclusive sums, four elements to a thread, with a carry from one chunk to the next.
#include "../run.h"

KERNEL(256) void scan_rows(kc::Slice<int, 2> in, kc::DisjointSlice<int, 2> out) {
  kc::require(in.extent(0) == kc::grid_dim().x && in.extent(1) % 1024 == 0);
  kc::require(out.extent(0) == in.extent(0) && out.extent(1) == in.extent(1));
  kc::Shared<int, 1> carry;
  const int t = kc::thread_idx().x;
  const Index row = kc::block_idx().x;
  if (t == 0)
    carry[0] = 0;
  for (Index chunk = 0; chunk < in.extent(1); chunk += 1024) {
    auto v = kc::load_vec<4>(in, row, chunk + 4 * t);
    for (int k = 1; k < 4; ++k)
      v[k] += v[k - 1];
    int before = kc::block_exclusive_scan(v[3]);
    before += carry[0];
    for (int k = 0; k < 4; ++k)
      v[k] += before;
    kc::store_vec(out, v, row, chunk + 4 * t);
    kc::sync_threads();
    if (t == 255)
      carry[0] = v[3];
  }
}

DRIVER(scan_rows) {
  const Index rows = run.size(2, 4096), cols = run.size(2048, 8192);
  const auto in = run.random<int>(0, 100, rows, cols), out = run.zeros<int>(rows, cols);
  run.launch<scan_rows>({{rows}, {256}}, in, out);
  run.expect(out, 0,
             [&](Index i) { return sum_of(i - i % cols, i + 1, [&](Index j) { return in[j]; }); });
}
