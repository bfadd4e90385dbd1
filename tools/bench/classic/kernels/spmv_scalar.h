// A CSR matrix times a vector, with a thread for each row.
#include "../sparse.h"

KERNEL(128)
void spmv_scalar(kc::Slice<int> starts, kc::Slice<int> columns, kc::Slice<float> values,
                 kc::Slice<float> x, kc::DisjointSlice<float> y) {
  kc::require(starts.size() == y.size() + 1 && columns.size() == values.size());
  const Index row = kc::index_1d();
  if (row >= y.size())
    return;
  float sum = 0;
  for (int k = starts[row], end = starts[row + 1]; k < end; ++k)
    sum += values[k] * x[columns[k]];
  y[row] = sum;
}

DRIVER(spmv_scalar) { drive_sparse_product<spmv_scalar>(run, 1); }
