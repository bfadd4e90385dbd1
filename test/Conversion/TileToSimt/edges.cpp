// A tile at an edge is fetched in part, and the rest of its slot stays zero.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --no-gpu --sanitize %s -o %t
// RUN: env KC_DEVICE=cpu KC_CPU_THREADS=2 %t
#include "Inputs/products.h"

using kc::bf16, kc::Slice, kc::Tile, kc::TileOut;

/// Each element also gets the sum of its whole tile, so a stale row or column would show.
[[kc::tile_kernel, kc::stages(2)]] void with_total(TileOut<float, 128, 128> c, Slice<bf16, 2> a,
                                                   Slice<bf16, 2> b) {
  Tile<float, 128, 128> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<128, 64>(a, c.index(0), k), kc::load<64, 128>(b, k, c.index(1)), sum);
  c.store(sum + kc::reduce_sum<0>(kc::reduce_sum<1>(sum)) / 64);
}

static void check_edges(Index rows, Index columns, Index depth) {
  const auto a = padded<bf16>(rows, depth), b = padded<bf16>(depth, columns);
  Numbers want = product(a, b), totals(kc::ceil_div(rows, 128) * kc::ceil_div(columns, 128));
  auto total_for = [&](Index i) -> double & {
    return totals[i / columns / 128 * kc::ceil_div(columns, 128) + i % columns / 128];
  };
  for (Index i = 0; i < rows * columns; ++i)
    total_for(i) += want[i];
  for (Index i = 0; i < rows * columns; ++i)
    want[i] += total_for(i) / 64;
  check_output<float>(rows, columns, want, 2e-3, [&](auto &c) {
    stream().launch<with_total>(kc::partition<128, 128>(c), a, b);
  });
}

int main() {
  // Full pieces fill the slots first. The loops end before, at and after the first part. Two
  // rows of pieces make pairs of blocks.
  for (const Index depth : {64, 128, 150, 450})
    for (const auto [rows, columns] :
         {std::pair(1, 8), {128 + 33, 256 + 64}, {384 + 127, 128 + 4}, {256, 256 + 65}})
      check_edges(rows, columns, depth);
  return test::finish();
}
