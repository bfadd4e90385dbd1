// Sorting along a tile's last axis, by a bitonic network.
#pragma once

#include <kc/tile/bits.h>

namespace kc {
namespace detail {

/// Each element's partner, whose column differs in the bit `Distance`.
template <int Distance, class T, int Rows, int Width>
KC_INLINE auto partners(const Tile<T, Rows, Width> &tile) {
  using Word = Bits<sizeof(T)>;
  const auto pairs =
      kc::reshape<Rows, Width / (2 * Distance), 2, Distance>(kc::bit_cast<Word>(tile));
  return kc::map(
      from_bits<T>,
      kc::reshape<Rows, Width>(pairs ^ kc::reduce<2>(pairs, [](Word a, Word b) { return a ^ b; })));
}

/// Merges runs into those of `Length`, which rise and fall in turn, and goes on to longer ones.
template <bool Descending, int Length = 2, int Distance = 1, class T, int Rows, int Width>
KC_INLINE auto merge_runs(const Tile<T, Rows, Width> &keys, const Tile<int, Rows, Width> &places) {
  if constexpr (Length > Width) {
    return std::pair(keys, places);
  } else {
    const auto other_keys = partners<Distance>(keys);
    const auto other_places = partners<Distance>(places);
    const auto stays = kc::map(
        [](T key, int place, T other, int other_place, int column) {
          const std::pair<Computed<T>, Computed<T>> both(Descending ? key : other,
                                                         Descending ? other : key);
          const bool is_nan = both.first != both.first, other_is_nan = both.second != both.second;
          const bool ties = (both.first == both.second) | (is_nan & other_is_nan);
          const bool is_first = ties ? place < other_place : (both.first > both.second) | is_nan;
          return is_first == (((column & Distance) == 0) == ((column & Length) == 0));
        },
        keys, places, other_keys, other_places, kc::iota<0, Width>());
    constexpr bool is_merged = Distance == 1;
    return merge_runs<Descending, is_merged ? 2 * Length : Length,
                      is_merged ? Length : Distance / 2>(kc::select(stays, keys, other_keys),
                                                         kc::select(stays, places, other_places));
  }
}

template <class T>
concept Sortable = AnyTile<T> && (shape_of<T>[-1] & (shape_of<T>[-1] - 1)) == 0;

/// The first `Count` of each row in order, and their places.
template <bool Descending, int Count, class T> KC_INLINE auto sort_rows(const T &tile) {
  constexpr TileShape shape = shape_of<T>;
  constexpr int width = shape[-1], rows = shape.size() / width;
  const auto [keys, places] =
      merge_runs<Descending>(kc::reshape<rows, width>(tile), kc::iota<1, rows, width>());
  auto first = [](const auto &sorted) {
    return reshape_to<shape_of<T>.with(-1, Count)>(kc::extract<rows, Count>(sorted, 0, 0));
  };
  return std::pair(first(keys), first(places));
}

} // namespace detail

/// Each row in rising order, and the places that the elements come from. Equal ones keep their
/// order, and a NaN counts as the largest. The last extent is a power of two.
template <detail::Sortable T> KC_INLINE auto sort(const T &tile) {
  return detail::sort_rows<false, T::extent(-1)>(tile);
}

/// The same for the `Count` largest of each row, in falling order.
template <int Count, detail::Sortable T>
  requires(Count <= T::extent(-1))
KC_INLINE auto top_k(const T &tile) {
  return detail::sort_rows<true, Count>(tile);
}

} // namespace kc
