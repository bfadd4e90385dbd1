// Softmax along the last axis.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

template <class T, class Peak> KC_INLINE T powers_below(const Peak &peak, const T &values) {
  return kc::map([](auto x) { return quick_exp(x); }, values - peak);
}

/// Over these tiles of this run's rows: the largest element, and the sum of the powers relative to
/// it.
template <int Rows, int Width, class T>
KC_INLINE auto sum_powers(const Slice<T, 2> &x, Index begin, Index end) {
  using Real = Computed<T>;
  // Finite, so that a tile of nothing but -infinity adds zero and not a NaN.
  Tile<Real, Rows, 1> peak(std::numeric_limits<Real>::lowest());
  Tile<Real, Rows, 1> total;
  for (Index i = begin; i < end; ++i) {
    const auto values =
        kc::cast<Real>(kc::load<Rows, Width>(x, tile_idx(0), i, kc::pad(least<Real>)));
    const auto higher = kc::max(peak, kc::reduce_max<1>(values));
    total = total * powers_below(higher, peak) + kc::reduce_sum<1>(powers_below(higher, values));
    peak = higher;
  }
  return std::pair(peak, total);
}

template <class T, class Total> KC_INLINE T shares_of(const Total &total, const T &powers) {
  return powers * kc::map([](auto x) { return quick_reciprocal(x); }, total);
}

template <class T, int Rows, int Width>
KC_INLINE void softmax_of_rows(const TileOut<T, Rows, Width> &out, Slice<T, 2> x) {
  using Real = Computed<T>;
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == x.extent(1) && x.extent(1) <= Width);
  kc::may_alias(x, out);
  const auto values = kc::cast<Real>(kc::load_like(x, out, kc::pad(least<Real>)));
  const auto powers = powers_below(kc::reduce_max<1>(values), values);
  out.store(kc::cast<T>(shares_of(kc::reduce_sum<1>(powers), powers)));
}

/// For rows that fit in a cluster.
template <class T, int Width, int Blocks>
[[kc::tile_kernel, kc::spread(Blocks), kc::warps(8)]] void
softmax_in_cluster(TileOut<T, 1, Width> out, Slice<T, 2> x) {
  softmax_of_rows(out, x);
}

} // namespace detail

namespace kernels {

/// For rows that fit in a tile.
template <class T, int Rows, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_tile<T>(Rows, Width, 49152))]] void
softmax_kernel(TileOut<T, Rows, Width> out, Slice<T, 2> x) {
  detail::softmax_of_rows(out, x);
}

} // namespace kernels

namespace detail {

/// For each piece of a long row, what `sum_powers` gives.
template <int Width, class T>
[[kc::tile_kernel, kc::warps(4)]] void
softmax_pieces(TileOut<Computed<T>, 1, 1> peaks, TileOut<Computed<T>, 1, 1> totals, Slice<T, 2> x) {
  const Piece piece(x.extent(1), Width);
  const auto [peak, total] = sum_powers<1, Width>(x, piece.begin, piece.end);
  peaks.store(peak);
  totals.store(total);
}

/// The same for all of this run's row.
template <int Pieces, class Real>
KC_INLINE auto join_pieces(const Slice<Real, 2> &peaks, const Slice<Real, 2> &totals) {
  const auto each = kc::load<1, Pieces>(peaks, tile_idx(0), 0, kc::pad(least<Real>));
  const auto powers = kc::load<1, Pieces>(totals, tile_idx(0), 0);
  const auto peak = kc::reduce_max<1>(each);
  return std::pair(peak, kc::reduce_sum<1>(powers * powers_below(peak, each)));
}

template <int Pieces, class T, int Width>
[[kc::tile_kernel]] void softmax_of_pieces(TileOut<T, 1, Width> out, Slice<T, 2> x,
                                           Slice<Computed<T>, 2> peaks,
                                           Slice<Computed<T>, 2> totals) {
  using Real = Computed<T>;
  kc::may_alias(x, out);
  const auto values = kc::cast<Real>(kc::load_like(x, out));
  const auto [peak, total] = join_pieces<Pieces>(peaks, totals);
  out.store(kc::cast<T>(shares_of(total, powers_below(peak, values))));
}

} // namespace detail

namespace kernels {

/// A row that holds a NaN, +infinity, or only -infinity gives NaNs.
template <detail::Output Out, detail::Input<detail::rank_of<Out>> X>
  requires detail::Real<detail::ElementIn<X>> && detail::SameElements<Out, X>
void softmax(Stream &stream, Out &&out, const X &x) {
  using T = detail::ElementIn<X>;
  const detail::Call call("softmax");
  call.expect("out", out, detail::extents_of(x));
  const auto from = call.fold<2>("x", x);
  auto to = call.fold<2>("out", out);
  const Index rows = from.extent(0), columns = from.extent(1);
  if (detail::with_row_tile_for<detail::widest_row<T>>(stream, from, [&]<int Rows, int Width> {
        stream.launch<softmax_kernel<T, Rows, Width>>(kc::partition<Rows, Width>(to), from);
      }))
    return;

  if (detail::with_cluster_tile<T, detail::widest_row<T>>(
          stream, columns, [&]<int Width, int Blocks> {
            stream.launch<detail::softmax_in_cluster<T, Width, Blocks>>(kc::partition<1, Width>(to),
                                                                        from);
          }))
    return;

  constexpr int chunk = detail::chunk_width, most_pieces = 128;
  const Index pieces = detail::count_pieces(rows, columns, most_pieces);
  auto peaks = stream.allocate<detail::Computed<T>>(rows, pieces);
  auto totals = stream.allocate<detail::Computed<T>>(rows, pieces);
  stream.launch<detail::softmax_pieces<chunk, T>>(kc::partition<1, 1>(peaks),
                                                  kc::partition<1, 1>(totals), from);
  stream.launch<detail::softmax_of_pieces<most_pieces, T, chunk>>(kc::partition<1, chunk>(to), from,
                                                                  peaks, totals);
}

} // namespace kernels
} // namespace kc
