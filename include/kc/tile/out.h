// A tile kernel's outputs.
#pragma once

#include <kc/tile/memory.h>
#include <kc/tile/piece.h>

namespace kc {

/// This run's exclusive piece of a partitioned output. `extent(axis)` is the whole tensor's.
///
/// Tile indices count from the start of the piece. There is one for each axis, or one for each
/// `kc::whole` axis.
template <class T, int... Extents>
class TileOut : public detail::SliceBase<T, sizeof...(Extents), abi::Access::tile> {
  static constexpr int whole_axes = ((Extents == whole ? 1 : 0) + ...);
  template <class... I>
  static constexpr bool is_position =
      detail::Position<sizeof...(Extents), I...> || detail::Position<whole_axes, I...>;

public:
  using TileOut::SliceBase::SliceBase;

  /// The piece's place among the pieces.
  KC_INLINE Index index(int axis) const { return tile_idx(axis); }

  /// Writes a tile, and drops what lies past the edge of the piece or of the tensor. Without
  /// indices, the tile broadcasts to the piece.
  template <int... Shape, detail::Subscript... I>
    requires is_position<I...>
  KC_INLINE void store(const Tile<T, Shape...> &tile, I... indices) const {
    const Indices at = spread(indices...);
    if constexpr (sizeof...(I) == 0)
      detail::TileAccess::store(*this, detail::expect_shape<Tile<T, Extents...>>(tile), 0, 0, 0, 0);
    else
      detail::TileAccess::store(*this, tile, at.along[0], at.along[1], at.along[2], at.along[3]);
  }

  /// Reads the piece, or a tile of it, as this run's stores have left it.
  template <int... Shape, class... I>
    requires is_position<I...> && (sizeof...(Shape) > 0 || whole_axes == 0)
  KC_INLINE auto load(const I &...indices_and_pad) const {
    constexpr detail::TileShape shape =
        sizeof...(Shape) > 0 ? detail::make_shape<Shape...>() : detail::make_shape<Extents...>();
    const Indices at = spread(indices_and_pad...);
    return detail::TileAccess::load<shape>(*this, false, detail::find_pad<T>(indices_and_pad...),
                                           at.along[0], at.along[1], at.along[2], at.along[3]);
  }

private:
  struct Indices {
    Index along[abi::max_tile_rank] = {0, 0, 0, 0};
  };

  /// The axis that the index at `position` is for, out of `count` indices.
  static constexpr int axis_for(int position, int count) {
    const int extents[] = {Extents...};
    int axis = 0;
    while (count != sizeof...(Extents) && (extents[axis] != whole || position-- > 0))
      ++axis;
    return count == sizeof...(Extents) ? position : axis;
  }

  template <int Position = 0> KC_INLINE static Indices spread() { return {}; }
  template <int Position = 0, class First, class... Rest>
  KC_INLINE static Indices spread(const First &first, const Rest &...rest) {
    Indices at = spread<Position + 1>(rest...);
    if constexpr (!detail::is_pad<First>) {
      constexpr int axis =
          axis_for(Position, Position + 1 + ((detail::is_pad<Rest> ? 0 : 1) + ... + 0));
      at.along[axis] = first;
    }
    return at;
  }
};

/// The tile of `slice` with the extents and the place of this run's piece of `out`.
template <TileElement T, int Rank, class U, int... Extents, class... P>
  requires(Rank == sizeof...(Extents) && ((Extents != whole) && ...) && detail::Position<0, P...>)
KC_INLINE Tile<T, Extents...> load_like(const Slice<T, Rank> &slice, const TileOut<U, Extents...> &,
                                        const P &...pad) {
  return detail::TileAccess::load<detail::make_shape<Extents...>()>(
      slice, false, detail::find_pad<T>(pad...), tile_idx(0), tile_idx(1), tile_idx(2),
      tile_idx(3));
}

} // namespace kc
