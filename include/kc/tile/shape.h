// Making tiles, and rearranging their elements. A negative axis counts from the end.
#pragma once

#include <kc/tile/elementwise.h>

#include <utility>

namespace kc {
namespace detail {

template <TileShape Shape, class T> KC_INLINE auto reshape_to(const T &tile) {
  return TileAccess::wrap<TileOf<ElementOf<T>, Shape>>(
      __kc_tile_reshape(tile_code<ElementOf<T>, Shape>, TileAccess::handle(tile)));
}

/// Splits `Axis` into the part that an index picks, between what lies before and after it.
template <TileShape Part, int Axis, int Parts>
inline constexpr TileShape in_parts =
    make_shape<static_cast<int>(Part.size(0, Part.resolve(Axis))), Parts,
               static_cast<int>(Part.size(Part.resolve(Axis)))>();

} // namespace detail

/// A tile of `int` that counts along `Axis`.
template <int Axis, int... Extents> KC_INLINE Tile<int, Extents...> iota() {
  constexpr detail::TileShape shape = detail::make_shape<Extents...>();
  return detail::TileAccess::wrap<Tile<int, Extents...>>(
      __kc_tile_iota(detail::tile_code<int, shape>, shape.resolve(Axis)));
}

/// Repeats a tile along its axes of extent 1, and along new leading axes.
template <int... Extents, detail::AnyTile T> KC_INLINE auto broadcast(const T &tile) {
  return detail::expect_shape<Tile<detail::ElementOf<T>, Extents...>>(tile);
}

/// The same elements in row-major order.
template <int... Extents, detail::AnyTile T>
KC_INLINE Tile<detail::ElementOf<T>, Extents...> reshape(const T &tile) {
  return detail::reshape_to<detail::make_shape<Extents...>()>(tile);
}

/// Axis i of the result is axis `Axes[i]` of the tile.
template <int... Axes, detail::AnyTile T>
  requires(sizeof...(Axes) == T::rank && (detail::shape_of<T>.has(Axes) && ...))
KC_INLINE auto permute(const T &tile) {
  constexpr int order = [] {
    int bits = 0, position = 0;
    ((bits |= detail::shape_of<T>.resolve(Axes) << 2 * position++), ...);
    return bits;
  }();
  return detail::TileAccess::wrap<Tile<detail::ElementOf<T>, detail::shape_of<T>[Axes]...>>(
      __kc_tile_permute(detail::TileAccess::handle(tile), order));
}

/// Swaps the last two axes.
template <detail::AnyTile T>
  requires(T::rank >= 2)
KC_INLINE auto transpose(const T &tile) {
  if constexpr (T::rank == 2)
    return kc::permute<1, 0>(tile);
  else if constexpr (T::rank == 3)
    return kc::permute<0, 2, 1>(tile);
  else
    return kc::permute<0, 1, 3, 2>(tile);
}

/// Joins two tiles of one type along `Axis`.
template <int Axis, detail::AnyTile T>
  requires(detail::shape_of<T>.has(Axis))
KC_INLINE auto concat(const T &first, const T &second) {
  constexpr detail::TileShape part = detail::shape_of<T>;
  constexpr detail::TileShape alone = detail::in_parts<part, Axis, 1>;
  // Its 1 depends on `T`, or else every file would instantiate the comparison.
  const auto is_first = kc::iota<1, alone[1], 2, 1>() == 0;
  return detail::reshape_to<part.with(Axis, 2 * part[Axis])>(
      kc::select(is_first, detail::reshape_to<alone>(first), detail::reshape_to<alone>(second)));
}

namespace detail {

/// Keeps part `index` of those along `Axis`: clears the others' bits, and folds them together.
template <TileShape Wanted, int Axis = 0, class T, class... I>
KC_INLINE auto extract_from(const T &tile, Index index, I... later) {
  constexpr int parts = shape_of<T>[Axis] / Wanted[Axis];
  constexpr TileShape part = shape_of<T>.with(Axis, Wanted[Axis]);
  constexpr TileShape split = in_parts<part, Axis, parts>;
  using Element = ElementOf<T>;
  const auto kept = kc::map(
      [index](int each, Element value) {
        return static_cast<Bits<sizeof(Element)>>(each == index ? to_bits(value) : 0);
      },
      kc::iota<1, 1, parts, 1>(), reshape_to<split>(tile));

  __kc_tile_begin(static_cast<int>(TileBody::reduce), tile_code<bool, split>, 1);
  const auto earlier = TileAccess::element(kept), next = TileAccess::element(kept);
  const auto folded =
      TileAccess::result<split.with(1, 1)>(static_cast<Bits<sizeof(Element)>>(earlier | next));
  __kc_tile_end();

  const auto result = reshape_to<part>(kc::map(from_bits<Element>, folded));
  if constexpr (sizeof...(I) == 0)
    return result;
  else
    return extract_from<Wanted, Axis + 1>(result, later...);
}

template <class T, int... Extents>
KC_INLINE Tile<ElementOf<T>, Extents...> take(const T &tile,
                                              const Tile<int, Extents...> &positions) {
  return TileAccess::wrap<Tile<ElementOf<T>, Extents...>>(
      __kc_tile_take(TileAccess::handle(tile), TileAccess::handle(positions)));
}

/// The same for parts of any extents.
template <int... Extents, class T, int... Axes, class... I>
KC_INLINE auto extract_by_position(const T &tile, std::integer_sequence<int, Axes...>,
                                   I... indices) {
  Tile<int, Extents...> positions;
  Tile<bool, Extents...> inside(true);
  auto add = [&](int extent, const auto &steps, int part, Index index) {
    const auto along =
        steps + (index >= 0 && index < extent ? static_cast<int>(index) * part : extent);
    positions = positions * extent + along;
    inside = inside & (along < extent);
  };
  (add(T::extent(Axes), kc::iota<Axes, Extents...>(), Extents, indices), ...);
  return kc::select(inside, detail::take(tile, positions), ElementOf<T>());
}

} // namespace detail

/// The part with these extents at these tile indices. Past the edge it holds zeros.
template <int... Extents, class T, int... Whole, detail::Subscript... I>
  requires(sizeof...(I) == sizeof...(Whole) && sizeof...(Extents) == sizeof...(Whole) &&
           ((Extents <= Whole) && ...))
KC_INLINE Tile<T, Extents...> extract(const Tile<T, Whole...> &tile, I... indices) {
  if constexpr (((Extents == Whole || ((Whole & (Whole - 1)) == 0 && Whole % Extents == 0)) && ...))
    return detail::extract_from<detail::make_shape<Extents...>()>(tile,
                                                                  static_cast<Index>(indices)...);
  else
    return detail::extract_by_position<Extents...>(
        tile, std::make_integer_sequence<int, sizeof...(I)>(), static_cast<Index>(indices)...);
}

} // namespace kc
