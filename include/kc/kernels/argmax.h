// The place of the largest element along the last axis.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

/// For numbers or tiles. A NaN outranks every number.
template <class T> KC_INLINE auto outranks(const T &a, const T &b) { return !(a <= b) && b == b; }

/// Of two values with their places, the larger, or else the earlier.
struct FirstLargest {
  template <class T, class I>
  KC_INLINE std::pair<T, I> operator()(const std::pair<T, I> &a, const std::pair<T, I> &b) const {
    const bool wins =
        a.second < b.second ? !outranks(b.first, a.first) : outranks(a.first, b.first);
    return {wins ? T(a.first) : T(b.first), wins ? I(a.second) : I(b.second)};
  }
};

/// The largest element of this run's piece of each row, and its column.
template <int Rows, int Width, bool SkipsNaN = false, class T>
KC_INLINE auto find_largest(const Slice<T, 2> &x) {
  const Piece piece(x.extent(1), Width);
  Tile<Computed<T>, Rows, Width> largest(least<Computed<T>>);
  Tile<int, Rows, Width> step;
  for (Index i = piece.begin; i < piece.end; ++i) {
    const auto values = kc::cast<Computed<T>>(
        kc::load<Rows, Width>(x, tile_idx(0), i, kc::pad(least<Computed<T>>)));
    const auto better = SkipsNaN ? values > largest : outranks(values, largest);
    largest = kc::select(better, values, largest);
    step = kc::select(better, static_cast<int>(i - piece.begin), step);
  }
  const auto columns = (kc::cast<Index>(step) + piece.begin) * Width + kc::iota<1, 1, Width>();
  return kc::reduce<1>(largest, columns, FirstLargest());
}

template <int Width, bool SkipsNaN, class T>
[[kc::tile_kernel]] void argmax_pieces(TileOut<Computed<T>, 1, 1> values,
                                       TileOut<Index, 1, 1> columns, Slice<T, 2> x) {
  const auto [value, column] = find_largest<1, Width, SkipsNaN>(x);
  values.store(value);
  columns.store(column);
}

template <int Pieces, class I, class T>
[[kc::tile_kernel]] void argmax_of_pieces(TileOut<I, 1, 1> out, Slice<T, 2> values,
                                          Slice<Index, 2> columns) {
  const Index row = out.index(0);
  const auto [value, column] = kc::reduce<1>(
      kc::load<1, Pieces>(values, row, 0, kc::pad(least<T>)),
      kc::load<1, Pieces>(columns, row, 0, kc::pad(std::numeric_limits<Index>::max())),
      FirstLargest());
  out.store(kc::cast<I>(column));
}

inline constexpr int most_argmax_pieces = 1024;

/// Shares each row among `pieces` blocks.
template <bool SkipsNaN, class I, class T>
void argmax_in_pieces(Stream &stream, Tensor<I, 2> &to, const Tensor<const T, 2> &from,
                      Index pieces) {
  auto values = stream.allocate<Computed<T>>(from.extent(0), pieces);
  auto places = stream.allocate<Index>(from.extent(0), pieces);
  stream.launch<argmax_pieces<chunk_width, SkipsNaN, T>>(kc::partition<1, 1>(values),
                                                         kc::partition<1, 1>(places), from);
  stream.launch<argmax_of_pieces<most_argmax_pieces, I, Computed<T>>>(kc::partition<1, 1>(to),
                                                                      values, places);
}

} // namespace detail

namespace kernels {

/// Walks along its rows in tiles of `Width`.
template <int Width, class I, class T, int Rows>
[[kc::tile_kernel]] void argmax_kernel(TileOut<I, Rows, 1> out, Slice<T, 2> x) {
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == 1);
  out.store(kc::cast<I>(detail::find_largest<Rows, Width>(x).second));
}

/// The first place of each row's largest element, or of a NaN. `out` holds integers, and has the
/// extents of `x` without the last, or one element if `x` is a vector.
template <detail::Input X, detail::Output<detail::reduced_rank<X>> Out>
  requires std::is_integral_v<detail::ElementIn<Out>>
void argmax(Stream &stream, Out &&out, const X &x) {
  using I = detail::ElementIn<Out>;
  using T = detail::ElementIn<X>;
  const detail::Call call("argmax");
  call.expect("out", out, detail::reduced_extents(x));
  const auto from = call.fold<2>("x", x);
  auto to = call.column("out", out);
  const Index rows = from.extent(0), columns = from.extent(1);
  if (columns == 0)
    detail::fail(Errc::contract, "argmax: the rows of 'x' are empty");
  if (static_cast<std::uint64_t>(columns - 1) > std::numeric_limits<I>::max())
    detail::fail(Errc::contract, "argmax: the type of 'out' cannot hold column %ld", columns - 1);

  const Index pieces = detail::count_pieces(rows, columns, detail::most_argmax_pieces);
  if (pieces > 1)
    return detail::argmax_in_pieces<false>(stream, to, from, pieces);
  detail::with_walking_tile(columns, [&]<int Rows, int Width> {
    stream.launch<argmax_kernel<Width, I, T, Rows>>(kc::partition<Rows, 1>(to), from);
  });
}

} // namespace kernels
} // namespace kc
