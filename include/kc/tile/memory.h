// Reading tiles from slices, and writing them to places that depend on data.
#pragma once

#include <kc/tile/elementwise.h>

namespace kc {

/// What a load gives past the edge of its slice.
template <TileElement T> struct Pad {
  T value;
};
template <TileElement T> KC_INLINE Pad<T> pad(T value) { return {value}; }

namespace detail {

template <class T> inline constexpr bool is_pad = false;
template <class T> inline constexpr bool is_pad<Pad<T>> = true;

/// `Rank` indices, perhaps followed by a `Pad`.
template <int Rank, class... I>
concept Position = ((is_pad<I> ? 0 : 1) + ... + 0) == Rank && sizeof...(I) <= Rank + 1;

template <class T> KC_INLINE T find_pad() { return T(); }
template <class T, class First, class... Rest>
KC_INLINE T find_pad(const First &first, const Rest &...rest) {
  if constexpr (!is_pad<First>)
    return find_pad<T>(rest...);
  else if constexpr (std::is_same_v<T, bool> && is_real<decltype(first.value)>)
    return fit<bool>(first.value) && convert<double>(first.value) != -__builtin_inf();
  else
    return fit<T>(first.value);
}

/// Calls `function` with the first `Count` of `arguments`.
template <int Count, class F, class First, class... Rest>
KC_INLINE auto with_first(F function, const First &first, const Rest &...rest) {
  if constexpr (Count == 1)
    return function(first);
  else
    return with_first<Count - 1>([&](const auto &...later) { return function(first, later...); },
                                 rest...);
}

template <int... Extents, class T, int Rank, class... I>
KC_INLINE Tile<T, Extents...> load(const Slice<T, Rank> &slice, bool by_element,
                                   const I &...position) {
  return with_first<Rank>(
      [&](const auto &...indices) {
        return TileAccess::load<make_shape<Extents...>()>(
            slice, by_element, find_pad<T>(position...), static_cast<Index>(indices)...);
      },
      position...);
}

/// Tiles or scalars of integers, one for each axis.
template <int Rank, class... I>
concept Indices = sizeof...(I) == Rank && (std::is_integral_v<ElementOf<I>> && ...);

template <class I> KC_INLINE std::uint64_t index_handle(const I &index) {
  if constexpr (AnyTile<I>)
    return TileAccess::handle(index);
  else
    return TileAccess::handle(Tile<Index, 1>(static_cast<Index>(index)));
}

template <class S, class V, class... I>
KC_INLINE auto scatter(const S &slice, const V &values, const I &...indices) {
  return TileAccess::scatter(
      slice, map_to<shape_of<V, I...>>(Identity(), coerce<typename S::value_type>(values)),
      index_handle(indices)...);
}

template <class S, class... I> KC_INLINE bool contains(const S &slice, I... indices) {
  int axis = 0;
  bool inside = true;
  ((inside &= static_cast<std::uint64_t>(static_cast<Index>(indices)) <
              static_cast<std::uint64_t>(slice.extent(axis++))),
   ...);
  return inside;
}

} // namespace detail

/// The tile at these tile indices: its first element is at `index * extent` along each axis.
template <int... Extents, TileElement T, int Rank, class... I>
  requires detail::Position<Rank, I...>
KC_INLINE Tile<T, Extents...> load(const Slice<T, Rank> &slice, const I &...indices_and_pad) {
  return detail::load<Extents...>(slice, false, indices_and_pad...);
}

/// The tile whose first element is at these offsets, which may be negative.
template <int... Extents, TileElement T, int Rank, class... I>
  requires detail::Position<Rank, I...>
KC_INLINE Tile<T, Extents...> load_at(const Slice<T, Rank> &slice, const I &...offsets_and_pad) {
  return detail::load<Extents...>(slice, true, offsets_and_pad...);
}

/// The elements at these indices, which broadcast. Outside the slice they are zero, or the pad.
template <TileElement T, int Rank, class... I>
  requires detail::Position<Rank, I...> && (detail::AnyTile<I> || ...)
KC_INLINE auto gather(const Slice<T, Rank> &slice, const I &...indices_and_pad) {
  const T outside = detail::find_pad<T>(indices_and_pad...);
  auto read = [&]<class... At>(const At &...at)
    requires(detail::Subscript<detail::ElementOf<At>> && ...)
  {
    return detail::TileAccess::gather<detail::shape_of<At...>>(slice, outside,
                                                               detail::index_handle(at)...);
  };
  return detail::with_first<Rank>(read, indices_and_pad...);
}

/// Stores `values` at these indices, which broadcast with them. Those outside are dropped.
template <TileElement T, int Rank, class V, class... I>
  requires detail::Indices<Rank, I...> && detail::Operands<V, I...>
KC_INLINE void scatter(const ScatterSlice<T, Rank> &slice, const V &values, const I &...indices) {
  detail::scatter(slice, values, indices...);
}

/// Calls `update(reference, value)` for the element at each of these indices, which broadcast with
/// `values`, and gives the tile of its results. Outside the slice it is not called, and gives zero.
template <TileElement T, int Rank, class F, class V, class... I>
  requires detail::Indices<Rank, I...> && detail::Operands<V, I...>
KC_INLINE auto atomic_update(const AtomicSlice<T, Rank> &slice, F update, const V &values,
                             const I &...indices) {
  return kc::map(
      [&](T value, auto... at) {
        return detail::contains(slice, at...) ? T(update(slice(at...), value)) : T();
      },
      detail::coerce<T>(values), indices...);
}

/// This and those below give the values that were there before.
template <TileElement T, int Rank, class V, class... I>
  requires detail::Indices<Rank, I...> && detail::Operands<V, I...> && detail::AtomicNumber<T>
KC_INLINE auto atomic_add(const AtomicSlice<T, Rank> &slice, const V &values, const I &...indices) {
  return detail::scatter(slice, values, indices...);
}

#define KC_TILE_ATOMIC(name, member)                                                               \
  template <TileElement T, int Rank, class V, class... I>                                          \
    requires detail::Indices<Rank, I...> && detail::Operands<V, I...>                              \
  KC_INLINE auto name(const AtomicSlice<T, Rank> &slice, const V &values, const I &...indices) {   \
    return kc::atomic_update(                                                                      \
        slice, [](auto element, T value) { return element.member(value); }, values, indices...);   \
  }
KC_TILE_ATOMIC(atomic_min, fetch_min)
KC_TILE_ATOMIC(atomic_max, fetch_max)
KC_TILE_ATOMIC(atomic_and, fetch_and)
KC_TILE_ATOMIC(atomic_or, fetch_or)
KC_TILE_ATOMIC(atomic_xor, fetch_xor)
KC_TILE_ATOMIC(atomic_exchange, exchange)
#undef KC_TILE_ATOMIC

} // namespace kc
