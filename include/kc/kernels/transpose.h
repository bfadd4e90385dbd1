// Swaps the last two axes.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::kernels {

template <class T, int Rows, int Columns>
[[kc::tile_kernel]] void transpose_kernel(TileOut<T, 1, Rows, Columns> out, Slice<T, 3> x) {
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == x.extent(2) &&
              out.extent(2) == x.extent(1));
  out.store(kc::transpose(kc::load<1, Columns, Rows>(x, out.index(0), out.index(2), out.index(1))));
}

template <detail::Output Out, detail::Input<detail::rank_of<Out>> X>
  requires(X::rank >= 2) && detail::SameElements<Out, X>
void transpose(Stream &stream, Out &&out, const X &x) {
  const detail::Call call("transpose");
  detail::Extents swapped = detail::extents_of(x);
  std::swap(swapped.along[X::rank - 2], swapped.along[X::rank - 1]);
  call.expect("out", out, swapped);
  stream.launch<KC_DEDUCE(transpose_kernel)>(kc::partition<1, 64, 64>(call.fold<3>("out", out)),
                                             call.fold<3>("x", x));
}

} // namespace kc::kernels
