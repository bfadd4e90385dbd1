// A random banded matrix in CSR form, for the two sparse products.
#pragma once

#include "run.h"

template <auto Kernel> void drive_sparse_product(Run &run, Index threads_per_row) {
  const Index rows = run.size(300, 1 << 20);
  std::vector<int> starts{0}, columns;
  for (Index row = 0; row < rows; ++row) {
    for (int count = int(32 * run.uniform()); count > 0; --count)
      columns.push_back(int((row + Index(2000 * run.uniform())) % rows));
    starts.push_back(int(columns.size()));
  }
  const auto values = run.random(0, 1, Index{starts.back()});
  const auto x = run.random(0, 1, rows), y = run.zeros(rows);
  run.launch<Kernel>({{kc::ceil_div(rows * threads_per_row, 128)}, {128}},
                     run.upload(starts, rows + 1), run.upload(columns, Index{starts.back()}),
                     values, x, y);
  run.expect(y, 1e-5, [&](Index row) {
    return sum_of(starts[row], starts[row + 1], [&](Index k) { return values[k] * x[columns[k]]; });
  });
}
