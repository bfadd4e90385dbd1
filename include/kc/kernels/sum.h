// Sums of rows and of columns.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::kernels {

/// Cuts each row of `x` into as many pieces as `out` has columns, and adds up each piece.
template <int Width, class R, class T, int Rows>
[[kc::tile_kernel]] void sum_kernel(TileOut<R, Rows, 1> out, Slice<T, 2> x) {
  using Total = detail::Total<R, T>;
  kc::require(out.extent(0) == x.extent(0));
  const detail::Piece piece(x.extent(1), Width);
  Tile<Total, Rows, Width> totals;
  for (Index i = piece.begin; i < piece.end; ++i)
    totals += kc::cast<Total>(kc::load<Rows, Width>(x, out.index(0), i));
  out.store(kc::cast<R>(kc::reduce_sum<1>(totals)));
}

/// `out` has the extents of `x` without the last, or one element if `x` is a vector.
template <detail::Input X, detail::Output<detail::reduced_rank<X>> Out>
void sum(Stream &stream, Out &&out, const X &x) {
  using R = detail::ElementIn<Out>;
  using T = detail::ElementIn<X>;
  using Total = detail::Total<R, T>;
  const detail::Call call("sum");
  call.expect("out", out, detail::reduced_extents(x));
  const auto rows = call.fold<2>("x", x);
  auto column = call.column("out", out);

  constexpr int chunk = 2 * detail::chunk_width;
  const Index pieces = detail::count_pieces(rows.extent(0), rows.extent(1), 2 * chunk);
  if (pieces == 1) {
    detail::with_walking_tile(rows.extent(1), [&]<int Rows, int Width> {
      stream.launch<sum_kernel<Width, R, T, Rows>>(kc::partition<Rows, 1>(column), rows);
    });
    return;
  }
  auto partial = stream.allocate<Total>(rows.extent(0), pieces);
  stream.launch<sum_kernel<chunk, Total, T, 1>>(kc::partition<1, 1>(partial), rows);
  stream.launch<sum_kernel<chunk, R, Total, 1>>(kc::partition<1, 1>(column), partial);
}

template <class R, class T, int Width>
[[kc::tile_kernel]] void sum_columns_kernel(TileOut<R, Width> out, Slice<T, 2> x) {
  using Total = detail::Total<R, T>;
  constexpr int rows = 8192 / Width;
  Tile<Total, rows, Width> totals;
  for (Index i = 0; i < ceil_div(x.extent(0), rows); ++i)
    totals += kc::cast<Total>(kc::load<rows, Width>(x, i, out.index(0)));
  out.store(kc::reshape<Width>(kc::cast<R>(kc::reduce_sum<0>(totals))));
}

/// The sum of all the rows of `x`, as a bias's gradient is.
template <detail::Output<1> Out, detail::Input X>
void sum_columns(Stream &stream, Out &&out, const X &x) {
  const detail::Call call("sum_columns");
  call.expect("out", out, {{detail::extent(x, -1)}});
  stream.launch<KC_DEDUCE(sum_columns_kernel)>(kc::partition<32>(out), call.fold<2>("x", x));
}

} // namespace kc::kernels
