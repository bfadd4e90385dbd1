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

/// The column of the first largest element of each of this run's rows.
template <int Rows, int Width, class T> KC_INLINE auto find_largest(const Slice<T, 2> &x) {
  Tile<Computed<T>, Rows, Width> largest(least<Computed<T>>);
  Tile<int, Rows, Width> step;
  for (Index i = 0; i < ceil_div(x.extent(1), Width); ++i) {
    const auto values = kc::cast<Computed<T>>(
        kc::load<Rows, Width>(x, tile_idx(0), i, kc::pad(least<Computed<T>>)));
    const auto better = outranks(values, largest);
    largest = kc::select(better, values, largest);
    step = kc::select(better, static_cast<int>(i), step);
  }
  const auto columns = kc::cast<Index>(step) * Width + kc::iota<1, 1, Width>();
  return kc::reduce<1>(largest, columns, FirstLargest()).second;
}

template <bool SkipsNaN, class T> KC_INLINE auto load_chunk(const Slice<T, 2> &x, Index chunk) {
  constexpr auto lowest = least<Computed<T>>;
  const auto values =
      kc::cast<Computed<T>>(kc::load<1, chunk_width>(x, tile_idx(0), chunk, kc::pad(lowest)));
  return SkipsNaN ? kc::select(values == values, values, lowest) : values;
}

template <bool SkipsNaN, class T>
[[kc::tile_kernel, kc::warps(4)]] void largest_of_chunks(TileOut<Computed<T>, 1, 1> largest,
                                                         Slice<T, 2> x) {
  largest.store(kc::reduce_max<1>(load_chunk<SkipsNaN>(x, largest.index(1))));
}

template <bool SkipsNaN, class I, class T>
[[kc::tile_kernel]] void argmax_of_chunks(TileOut<I, 1, 1> out, Slice<T, 2> x,
                                          Slice<Computed<T>, 2> largest) {
  const Index chunk = find_largest<1, 256>(largest).item();
  const auto place = kc::argmax<1>(load_chunk<SkipsNaN>(x, chunk));
  out.store(kc::cast<I>(kc::cast<Index>(place) + chunk * chunk_width));
}

/// A maximum takes far fewer instructions than its place. So that is looked for in only one chunk
/// of each row.
template <bool SkipsNaN, class I, class T>
void argmax_in_chunks(Stream &stream, Tensor<I, 2> &to, const Tensor<const T, 2> &from) {
  auto largest =
      stream.allocate<Computed<T>>(from.extent(0), ceil_div(from.extent(1), chunk_width));
  stream.launch<largest_of_chunks<SkipsNaN, T>>(kc::partition<1, 1>(largest), from);
  stream.launch<argmax_of_chunks<SkipsNaN, I, T>>(kc::partition<1, 1>(to), from, largest);
}

/// Throws unless the rows of `input` have columns, and an `I` of `output` can name them all.
template <class I>
void check_columns(const char *function, const char *output, const char *input, Index columns) {
  if (columns == 0)
    fail(Errc::contract, "%s: the rows of '%s' are empty", function, input);
  if (static_cast<std::uint64_t>(columns - 1) > std::numeric_limits<I>::max())
    fail(Errc::contract, "%s: the type of '%s' cannot hold column %ld", function, output,
         columns - 1);
}

} // namespace detail

namespace kernels {

/// Walks along its rows in tiles of `Width`.
template <int Width, class I, class T, int Rows>
[[kc::tile_kernel]] void argmax_kernel(TileOut<I, Rows, 1> out, Slice<T, 2> x) {
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == 1);
  out.store(kc::cast<I>(detail::find_largest<Rows, Width>(x)));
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
  const Index columns = from.extent(1);
  detail::check_columns<I>("argmax", "out", "x", columns);
  if (columns > Index{4} * detail::chunk_width)
    return detail::argmax_in_chunks<false>(stream, to, from);
  detail::with_walking_tile(columns, [&]<int Rows, int Width> {
    stream.launch<argmax_kernel<Width, I, T, Rows>>(kc::partition<Rows, 1>(to), from);
  });
}

} // namespace kernels
} // namespace kc
