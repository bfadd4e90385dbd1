// kernels/gemv.h, with a view of the row.
#include "../kernels/gemv.h"

KERNEL(128) void gemv_views(kc::Slice<float, 2> a, kc::Slice<float> x, kc::DisjointSlice<float> y) {
  kc::require(a.extent(0) == y.size() && a.extent(1) == x.size());
  const Index row = kc::index_1d() / 32;
  if (row >= y.size())
    return;
  const kc::Slice<float> weights = a.row(row);
  float sum = 0;
  for (auto weight = weights.begin() + kc::warp::lane(), value = x.begin() + kc::warp::lane();
       weight < weights.end(); weight += 32, value += 32)
    sum += *weight * *value;
  sum = kc::warp::sum(sum);
  if (kc::warp::lane() == 0)
    y[row] = sum;
}

DRIVER(gemv_views) { drive_matrix_product<gemv_views>(run); }
