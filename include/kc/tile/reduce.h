// Reductions and scans along an axis. A negative axis counts from the end.
#pragma once

#include <kc/tile/shape.h>

#include <utility>

namespace kc {
namespace detail {

template <TileBody Kind, int Axis, class T>
inline constexpr TileShape combined_shape =
    Kind == TileBody::reduce ? shape_of<T>.with(Axis, 1) : shape_of<T>;

template <TileBody Kind, int Axis, class T, class F>
KC_INLINE auto combine(const T &tile, F &combiner) {
  __kc_tile_begin(static_cast<int>(Kind), tile_code<bool, shape_of<T>>, shape_of<T>.resolve(Axis));
  const ElementOf<T> earlier = TileAccess::element(tile), later = TileAccess::element(tile);
  const auto result = TileAccess::result<combined_shape<Kind, Axis, T>>(
      convert<ElementOf<T>>(combiner(earlier, later)));
  __kc_tile_end();
  return result;
}

template <TileBody Kind, int Axis, class A, class B, class F>
KC_INLINE auto combine(const A &first, const B &second, F &combiner) {
  using Pair = std::pair<ElementOf<A>, ElementOf<B>>;
  __kc_tile_begin(static_cast<int>(Kind), tile_code<bool, shape_of<A>>, shape_of<A>.resolve(Axis));
  const Pair earlier{TileAccess::element(first), TileAccess::element(second)};
  const Pair later{TileAccess::element(first), TileAccess::element(second)};
  const Pair both = combiner(earlier, later);
  constexpr TileShape shape = combined_shape<Kind, Axis, A>;
  const std::pair results{TileAccess::result<shape>(both.first),
                          TileAccess::result<shape>(both.second)};
  __kc_tile_end();
  return results;
}

/// Combines narrow floats as floats, and rounds once. Truths are counted as `int`.
template <TileBody Kind, int Axis, class F, class T> KC_INLINE auto accumulate(const T &tile) {
  using Element = std::conditional_t<std::is_same_v<ElementOf<T>, bool> && std::is_same_v<F, Plus>,
                                     int, ElementOf<T>>;
  F combiner;
  return kc::cast<Element>(combine<Kind, Axis>(kc::cast<Computed<Element>>(tile), combiner));
}

struct Times {
  template <class T> KC_INLINE T operator()(T a, T b) const {
    return static_cast<T>(wrapping(a) * wrapping(b));
  }
};

template <bool Largest> struct FirstExtreme {
  template <class T>
  KC_INLINE std::pair<T, int> operator()(const std::pair<T, int> &a,
                                         const std::pair<T, int> &b) const {
    const bool a_is_nan = a.first != a.first, b_is_nan = b.first != b.first;
    const bool beats = (Largest ? a.first > b.first : a.first < b.first) | (a_is_nan & !b_is_nan);
    const bool ties = (a.first == b.first) | (a_is_nan & b_is_nan);
    const bool wins = beats | (ties & (a.second < b.second));
    return {wins ? T(a.first) : T(b.first), wins ? int(a.second) : int(b.second)};
  }
};

template <bool Largest, int Axis, class T, int... Extents>
KC_INLINE auto find_extreme(const Tile<T, Extents...> &tile) {
  FirstExtreme<Largest> combiner;
  return combine<TileBody::reduce, Axis>(kc::cast<Computed<T>>(tile), kc::iota<Axis, Extents...>(),
                                         combiner)
      .second;
}

} // namespace detail

/// Folds `Axis` to extent 1 with `combiner(a, b)`, which must be associative and commutative.
template <int Axis, detail::AnyTile T, class F> KC_INLINE auto reduce(const T &tile, F combiner) {
  return detail::combine<detail::TileBody::reduce, Axis>(tile, combiner);
}

/// Reduces two tiles of one shape together. `combiner` takes two `std::pair`s and returns one.
template <int Axis, detail::AnyTile A, detail::AnyTile B, class F>
KC_INLINE auto reduce(const A &first, const B &second, F combiner) {
  return detail::combine<detail::TileBody::reduce, Axis>(first, second, combiner);
}

/// The inclusive scan with `combiner(earlier, later)`, which must be associative.
template <int Axis, detail::AnyTile T, class F> KC_INLINE T scan(const T &tile, F combiner) {
  return detail::combine<detail::TileBody::scan, Axis>(tile, combiner);
}

template <int Axis, detail::AnyTile A, detail::AnyTile B, class F>
KC_INLINE auto scan(const A &first, const B &second, F combiner) {
  return detail::combine<detail::TileBody::scan, Axis>(first, second, combiner);
}

#define KC_TILE_FOLD(name, Kind, ...)                                                              \
  template <int Axis, detail::AnyTile T> KC_INLINE auto name(const T &tile) {                      \
    return detail::accumulate<detail::TileBody::Kind, Axis, detail::__VA_ARGS__>(tile);            \
  }
KC_TILE_FOLD(reduce_sum, reduce, Plus)
KC_TILE_FOLD(reduce_product, reduce, Times)
KC_TILE_FOLD(reduce_max, reduce, Extreme<true>)
KC_TILE_FOLD(reduce_min, reduce, Extreme<false>)
KC_TILE_FOLD(scan_sum, scan, Plus)
KC_TILE_FOLD(scan_product, scan, Times)
KC_TILE_FOLD(scan_max, scan, Extreme<true>)
KC_TILE_FOLD(scan_min, scan, Extreme<false>)
#undef KC_TILE_FOLD

template <int Axis, detail::AnyTile T> KC_INLINE auto any(const T &tile) {
  return kc::reduce_max<Axis>(kc::cast<bool>(tile));
}
template <int Axis, detail::AnyTile T> KC_INLINE auto all(const T &tile) {
  return kc::reduce_min<Axis>(kc::cast<bool>(tile));
}

/// The first position of the largest element, or of a NaN, as a tile of `int`.
template <int Axis, detail::AnyTile T> KC_INLINE auto argmax(const T &tile) {
  return detail::find_extreme<true, Axis>(tile);
}
template <int Axis, detail::AnyTile T> KC_INLINE auto argmin(const T &tile) {
  return detail::find_extreme<false, Axis>(tile);
}

} // namespace kc
