// A CSR matrix times a vector, with eight lanes for each row.
#include "../sparse.h"

KERNEL(128)
void spmv_groups(kc::Slice<int> starts, kc::Slice<int> columns, kc::Slice<float> values,
                 kc::Slice<float> x, kc::DisjointSlice<float> y) {
  kc::require(starts.size() == y.size() + 1 && columns.size() == values.size());
  using Group = kc::warp::Group<8>;
  const Index row = kc::index_1d() / 8;
  float sum = 0;
  if (row < y.size())
    for (int k = starts[row] + Group::lane(), end = starts[row + 1]; k < end; k += 8)
      sum += values[k] * x[columns[k]];
  sum = Group::sum(sum);
  if (row < y.size() && Group::lane() == 0)
    y[row] = sum;
}

DRIVER(spmv_groups) { drive_sparse_product<spmv_groups>(run, 8); }
