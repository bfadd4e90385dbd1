// A matrix times a vector, with a warp for each row.
#pragma once

#include "../run.h"

KERNEL(128) void gemv(kc::Slice<float, 2> a, kc::Slice<float> x, kc::DisjointSlice<float> y) {
  kc::require(a.extent(0) == y.size() && a.extent(1) == x.size());
  const Index row = kc::index_1d() / 32;
  if (row >= y.size())
    return;
  float sum = 0;
  for (Index c = kc::warp::lane(); c < x.size(); c += 32)
    sum += a(row, c) * x[c];
  sum = kc::warp::sum(sum);
  if (kc::warp::lane() == 0)
    y[row] = sum;
}

template <auto Kernel> void drive_matrix_product(Run &run) {
  const Index rows = run.size(10, 8192), cols = run.size(70, 4096);
  const auto a = run.random(0, 1, rows, cols);
  const auto x = run.random(0, 1, cols), y = run.zeros(rows);
  run.launch<Kernel>({{kc::ceil_div(rows, 4)}, {128}}, a, x, y);
  run.expect(y, 1e-5, [&](Index r) {
    return sum_of(0, cols, [&](Index c) { return a[r * cols + c] * x[c]; });
  });
}

DRIVER(gemv) { drive_matrix_product<gemv>(run); }
