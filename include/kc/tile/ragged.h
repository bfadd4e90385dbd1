// Outputs whose rows come in groups that only the device knows.
#pragma once

#include <kc/tile/out.h>

namespace kc {

/// A `TileOut` whose pieces along axis 0 start anew at each group's first row. Past the group's
/// end, its stores are dropped and its loads give padding.
template <class T, int... Extents> class RaggedOut {
  static constexpr int extents_[] = {Extents...};
  static_assert(extents_[0] != whole, "a ragged output is divided along its first axis");

public:
  using value_type = T;
  static constexpr int rank = sizeof...(Extents);

  /// For the host headers.
  RaggedOut(const abi::SliceData<rank> &rows, const abi::SliceData<2> &words)
      : pieces(rows), offsets(words) {}

  KC_INLINE Index extent(int axis) const { return pieces.extent(axis); }
  /// Along axis 0, the pieces of all groups are counted through.
  KC_INLINE Index index(int axis) const { return pieces.index(axis); }

  KC_INLINE Index group() const { return detail::TileAccess::group(pieces, 0); }
  KC_INLINE Index group_begin() const { return detail::TileAccess::group(pieces, 1); }
  KC_INLINE Index group_end() const { return detail::TileAccess::group(pieces, 2); }
  /// The piece's first element.
  KC_INLINE Index offset(int axis) const {
    // No array, whose stores would hide the constant from the compiler.
    int along = 0, extent = 0;
    ((extent = along++ == axis ? Extents : extent), ...);
    return axis == 0 ? detail::TileAccess::group(pieces, 3) : index(axis) * extent;
  }

  template <int... Shape, detail::Subscript... I>
  KC_INLINE auto store(const Tile<T, Shape...> &tile, I... indices) const
      -> decltype(std::declval<TileOut<T, Extents...>>().store(tile, indices...)) {
    pieces.store(tile, indices...);
  }
  template <int... Shape, class... I> KC_INLINE auto load(const I &...indices_and_pad) const {
    return pieces.template load<Shape...>(indices_and_pad...);
  }

private:
  // The compiler counts on this order, and errors have these names.
  TileOut<T, Extents...> pieces;
  Slice<std::int32_t, 2> offsets;
};

/// The tile of `slice` with the extents and the place of this run's piece of `out`. It does not end
/// with the group.
template <TileElement T, int Rank, class U, int... Extents, class... P>
  requires(Rank == sizeof...(Extents) && ((Extents != whole) && ...) && detail::Position<0, P...>)
KC_INLINE Tile<T, Extents...> load_like(const Slice<T, Rank> &slice,
                                        const RaggedOut<U, Extents...> &out, const P &...pad) {
  return detail::TileAccess::load<detail::make_shape<Extents...>()>(
      slice, true, detail::find_pad<T>(pad...), out.offset(0), out.offset(1), out.offset(2),
      out.offset(3));
}

} // namespace kc
