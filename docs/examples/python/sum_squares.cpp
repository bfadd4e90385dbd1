#include <kc/kc.h>

/// The sum of the squares in each column.
[[kc::tile_kernel]] void sum_squares(kc::TileOut<float, 64> sums, kc::Slice<float, 2> matrix) {
  kc::require(sums.extent(0) == matrix.extent(1));
  kc::Tile<float, 16, 64> total;
  for (kc::Index i = 0; i < kc::ceil_div(matrix.extent(0), 16); ++i) {
    const auto rows = kc::load<16, 64>(matrix, i, sums.index(0));
    total += rows * rows;
  }
  sums.store(kc::reshape<64>(kc::reduce_sum<0>(total)));
}
