// Running sums along the last axis.
#pragma once

#include <kc/kernels/sum.h>

namespace kc {
namespace kernels {

/// Walks along its rows in tiles of `Width`.
template <int Width, class R, class T, int Rows>
[[kc::tile_kernel]] void scan_kernel(TileOut<R, Rows, whole> out, Slice<T, 2> x) {
  using Total = detail::Total<R, T>;
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == x.extent(1));
  Tile<Total, Rows, 1> before;
  for (Index i = 0; i < ceil_div(x.extent(1), Width); ++i) {
    const auto values = kc::cast<Total>(kc::load<Rows, Width>(x, out.index(0), i));
    out.store(kc::cast<R>(before + kc::scan_sum<1>(values)), i);
    before += kc::reduce_sum<1>(values);
  }
}

} // namespace kernels

namespace detail {

/// `ends` holds the running sum at the end of each tile.
template <class R, class T, int Width>
[[kc::tile_kernel]] void scan_from(TileOut<R, 1, Width> out, Slice<T, 2> x,
                                   Slice<Total<R, T>, 2> ends) {
  const auto before = kc::load<1, 1>(ends, out.index(0), out.index(1) - 1);
  out.store(kc::cast<R>(before + kc::scan_sum<1>(kc::cast<Total<R, T>>(kc::load_like(x, out)))));
}

} // namespace detail

namespace kernels {

/// Each element of `out` is the sum of its row of `x`, up to and including that place.
template <detail::Output Out, detail::Input<detail::rank_of<Out>> X>
void scan(Stream &stream, Out &&out, const X &x) {
  using R = detail::ElementIn<Out>;
  using T = detail::ElementIn<X>;
  using Total = detail::Total<R, T>;
  const detail::Call call("scan");
  call.expect("out", out, detail::extents_of(x));
  const auto from = call.fold<2>("x", x);
  auto to = call.fold<2>("out", out);

  // Sharing a row among runs means reading it twice, which pays only if rows are few and long.
  constexpr int chunk = detail::chunk_width;
  const Index rows = from.extent(0), chunks = ceil_div(from.extent(1), chunk);
  if (rows >= 256 || chunks <= 8) {
    detail::with_walking_tile(from.extent(1), [&]<int Rows, int Width> {
      stream.launch<scan_kernel<Width, R, T, Rows>>(kc::partition<Rows, whole>(to), from);
    });
    return;
  }
  auto totals = stream.allocate<Total>(rows, chunks), ends = stream.allocate<Total>(rows, chunks);
  stream.launch<sum_kernel<chunk, Total, T, 1>>(kc::partition<1, 1>(totals), from);
  stream.launch<scan_kernel<chunk, Total, Total, 1>>(kc::partition<1, whole>(ends), totals);
  stream.launch<detail::scan_from<R, T, chunk>>(kc::partition<1, chunk>(to), from, ends);
}

} // namespace kernels
} // namespace kc
