// What the benchmarks' tile kernels share.
#pragma once

#include <kc/kc.h>

using kc::bf16, kc::Index, kc::Slice, kc::Tile, kc::TileOut;

template <int Rows, int Columns>
KC_INLINE auto load_matrix(Slice<bf16, 3> x, Index head, Index row) {
  return kc::reshape<Rows, Columns>(kc::load<1, Rows, Columns>(x, head, row, 0));
}
