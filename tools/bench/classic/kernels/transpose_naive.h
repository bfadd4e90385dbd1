// A transpose with a thread for each element, on flat arrays.
#include "../run.h"

KERNEL(32, 8)
void transpose_naive(int rows, int cols, kc::Slice<float> in, kc::DisjointSlice<float> out) {
  const auto at = kc::index_2d();
  if (at.y < rows && at.x < cols)
    out[at.x * rows + at.y] = in[at.y * cols + at.x];
}

DRIVER(transpose_naive) {
  const Index rows = run.size(20, 4096), cols = run.size(50, 4096);
  const auto in = run.random(0, 1, rows * cols), out = run.zeros(rows * cols);
  run.launch<transpose_naive>({{kc::ceil_div(cols, 32), kc::ceil_div(rows, 8)}, {32, 8}}, int(rows),
                              int(cols), in, out);
  run.expect(out, 0, [&](Index i) { return in[i % rows * cols + i / rows]; });
}
