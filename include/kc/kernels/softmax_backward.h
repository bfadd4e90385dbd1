// The gradient of softmax along the last axis.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

template <class T, int Rows, int Width>
void softmax_gradient_of_rows(const TileOut<T, Rows, Width> &d_x, Slice<T, 2> out,
                              Slice<T, 2> d_out) {
  using Real = Computed<T>;
  require_alike(d_x, out, d_out);
  kc::require(d_x.extent(1) <= Width);
  kc::may_alias(d_out, d_x);
  const auto shares = kc::cast<Real>(kc::load_like(out, d_x));
  const auto upstream = kc::cast<Real>(kc::load_like(d_out, d_x));
  d_x.store(kc::cast<T>(shares * (upstream - kc::reduce_sum<1>(shares * upstream))));
}

template <class T, int Width, int Blocks>
[[kc::tile_kernel, kc::spread(Blocks), kc::warps(8)]] void
softmax_backward_in_cluster(TileOut<T, 1, Width> d_x, Slice<T, 2> out, Slice<T, 2> d_out) {
  softmax_gradient_of_rows(d_x, out, d_out);
}

template <class T>
[[kc::tile_kernel, kc::warps(32)]] void
softmax_backward_long_rows(TileOut<T, 1, whole> d_x, Slice<T, 2> out, Slice<T, 2> d_out) {
  using Real = Computed<T>;
  constexpr int width = 2 * chunk_width;
  kc::may_alias(d_out, d_x);
  const Index chunks = ceil_div(out.extent(1), width);
  auto chunk = [&](Slice<T, 2> x, Index i) {
    return kc::cast<Real>(kc::load<1, width>(x, d_x.index(0), i));
  };
  Tile<Real, 1, width> products;
  for (Index i = 0; i < chunks; ++i)
    products += chunk(out, i) * chunk(d_out, i);
  const auto mean = kc::reduce_sum<1>(products);
  // Backwards, because what was read last is likeliest to be in a cache.
  for (Index i = chunks - 1; i >= 0; --i)
    d_x.store(kc::cast<T>(chunk(out, i) * (chunk(d_out, i) - mean)), i);
}

} // namespace detail

namespace kernels {

/// For rows that fit in a tile.
template <class T, int Rows, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_tile<T>(Rows, Width, 16384))]] void
softmax_backward_kernel(TileOut<T, Rows, Width> d_x, Slice<T, 2> out, Slice<T, 2> d_out) {
  detail::softmax_gradient_of_rows(d_x, out, d_out);
}

/// `out` is what `softmax` gave.
template <detail::Output DX, detail::Input<detail::rank_of<DX>> Out,
          detail::Input<detail::rank_of<DX>> DOut>
  requires detail::Real<detail::ElementIn<DX>> && detail::SameElements<DX, Out, DOut>
void softmax_backward(Stream &stream, DX &&d_x, const Out &out, const DOut &d_out) {
  using T = detail::ElementIn<DX>;
  const detail::Call call("softmax_backward");
  call.expect("d_out", d_out, detail::extents_of(out));
  call.expect("d_x", d_x, detail::extents_of(out));
  const auto shares = call.fold<2>("out", out), upstream = call.fold<2>("d_out", d_out);
  auto to = call.fold<2>("d_x", d_x);
  constexpr int widest = detail::widest_row<T> / 4 * 3;
  if (detail::with_row_tile_for<widest>(stream, to, [&]<int Rows, int Width> {
        stream.launch<softmax_backward_kernel<T, Rows, Width>>(kc::partition<Rows, Width>(to),
                                                               shares, upstream);
      }))
    return;
  // The widest clusters leave no room for a second block on a multiprocessor, to hide their waits.
  const bool is_cramped =
      to.extent(1) > 4 * widest && to.extent(0) >= detail::count_processors(stream);
  if (!is_cramped &&
      detail::with_cluster_tile<T, widest>(stream, to.extent(1), [&]<int Width, int Blocks> {
        stream.launch<detail::softmax_backward_in_cluster<T, Width, Blocks>>(
            kc::partition<1, Width>(to), shares, upstream);
      }))
    return;
  stream.launch<detail::softmax_backward_long_rows<T>>(kc::partition<1, whole>(to), shares,
                                                       upstream);
}

} // namespace kernels
} // namespace kc
