// The tile, and `map`, from which all elementwise operations are made.
#pragma once

#include <kc/device/slice.h>
#include <kc/tile/scalar.h>

namespace kc {

template <TileElement T, int... Extents> class Tile;

namespace detail {

/// A tile's extents as a value. A scalar has rank 0.
struct TileShape {
  int rank = 0;
  int extents[abi::max_tile_rank] = {1, 1, 1, 1};

  /// Counts a negative axis from the end.
  constexpr int resolve(int axis) const { return axis < 0 ? axis + rank : axis; }
  constexpr bool has(int axis) const { return axis >= -rank && axis < rank; }
  /// The extent of an axis, or 1 if there is none: the compiler reports that, with the shapes.
  constexpr int operator[](int axis) const { return has(axis) ? extents[resolve(axis)] : 1; }
  constexpr TileShape with(int axis, int extent) const {
    TileShape changed = *this;
    if (has(axis))
      changed.extents[resolve(axis)] = extent;
    return changed;
  }
  /// The product of the extents from `begin` up to `end`.
  constexpr Index size(int begin = 0, int end = abi::max_tile_rank) const {
    Index product = 1;
    for (int axis = begin; axis < end; ++axis)
      product *= (*this)[axis];
    return product;
  }
  /// Broadcasts, as NumPy does.
  friend constexpr TileShape operator|(const TileShape &a, const TileShape &b) {
    TileShape both{a.rank > b.rank ? a.rank : b.rank};
    for (int axis = -both.rank; axis < 0; ++axis)
      both = both.with(axis, a[axis] > b[axis] ? a[axis] : b[axis]);
    return both;
  }
  constexpr bool operator==(const TileShape &) const = default;
};

template <int... Extents> constexpr TileShape make_shape() {
  TileShape shape;
  ((shape.rank < abi::max_tile_rank ? shape.extents[shape.rank++] = Extents : 0), ...);
  return shape;
}

template <class T, TileShape Shape, int... Extents> constexpr auto find_tile() {
  if constexpr (sizeof...(Extents) >= Shape.rank)
    return static_cast<Tile<T, Extents...> *>(nullptr);
  else
    return find_tile<T, Shape, Extents..., Shape.extents[sizeof...(Extents)]>();
}
template <class T, TileShape Shape>
using TileOf = std::remove_pointer_t<decltype(find_tile<T, Shape>())>;

template <class T, TileShape Shape>
inline constexpr std::uint64_t tile_code =
    TileCode::of(scalar_of<T>, Shape.rank, Shape.extents).bits;

/// What the library knows of an operand, be it a tile or a scalar.
template <class T> struct TileOperand {
  using Element = T;
  static constexpr TileShape shape{};
};
template <class T, int... Extents> struct TileOperand<Tile<T, Extents...>> {
  using Element = T;
  static constexpr TileShape shape = make_shape<Extents...>();
};
template <class T> using ElementOf = typename TileOperand<T>::Element;
template <class... T>
inline constexpr TileShape shape_of = (TileOperand<T>::shape | ... | TileShape());

template <class T>
concept AnyTile = TileOperand<T>::shape.rank > 0;

/// Tiles and scalars, at least one of them a tile.
template <class... T>
concept Operands = (AnyTile<T> || ...) && (TileElement<ElementOf<T>> && ...);

/// The library's way into tiles and slices.
struct TileAccess {
  using Handle = std::uint64_t;

  template <class Made> KC_INLINE static Made wrap(std::uint64_t handle) {
    return Made(TileAccess(), handle);
  }
  template <AnyTile T> KC_INLINE static std::uint64_t handle(const T &tile) { return tile.handle_; }

  /// Inside the body of a map: the element at hand.
  template <class T> KC_INLINE static ElementOf<T> element(const T &operand) {
    if constexpr (AnyTile<T>)
      return from_bits<ElementOf<T>>(__kc_tile_element(operand.handle_));
    else
      return operand;
  }

  template <TileShape Shape, class T> KC_INLINE static TileOf<T, Shape> result(T value) {
    return wrap<TileOf<T, Shape>>(__kc_tile_result(static_cast<int>(scalar_of<T>), to_bits(value)));
  }

  template <TileShape Shape, class T, int Rank, abi::Access Access>
  KC_INLINE static TileOf<T, Shape> load(const SliceBase<T, Rank, Access> &slice, bool by_element,
                                         T pad, Index index0, Index index1 = 0, Index index2 = 0,
                                         Index index3 = 0) {
    return wrap<TileOf<T, Shape>>(__kc_tile_load(slice.data_.handle, slice.signature_, index0,
                                                 index1, index2, index3, tile_code<T, Shape>,
                                                 by_element, to_bits(pad)));
  }

  template <TileShape Shape, class T, int Rank>
  KC_INLINE static TileOf<T, Shape> gather(const Slice<T, Rank> &slice, T pad, Handle at0,
                                           Handle at1 = 0, Handle at2 = 0, Handle at3 = 0,
                                           Handle at4 = 0, Handle at5 = 0) {
    return wrap<TileOf<T, Shape>>(__kc_tile_gather(slice.data_.handle, slice.signature_, at0, at1,
                                                   at2, at3, at4, at5, tile_code<T, Shape>,
                                                   to_bits(pad)));
  }

  /// To an `AtomicSlice` it adds, and gives what was there.
  template <class T, int Rank, abi::Access Access, AnyTile Value>
  KC_INLINE static Value scatter(const SliceBase<T, Rank, Access> &slice, const Value &value,
                                 Handle at0, Handle at1 = 0, Handle at2 = 0, Handle at3 = 0,
                                 Handle at4 = 0, Handle at5 = 0) {
    return wrap<Value>(__kc_tile_scatter(slice.data_.handle, slice.signature_, at0, at1, at2, at3,
                                         at4, at5, value.handle_, Access == abi::Access::atomic));
  }

  template <class T, int Rank>
  KC_INLINE static Index group(const SliceBase<T, Rank, abi::Access::tile> &slice, int what) {
    return __kc_tile_group(slice.data_.handle, slice.signature_, what);
  }

  template <class T, int Rank, AnyTile Value>
  KC_INLINE static void store(const SliceBase<T, Rank, abi::Access::tile> &slice,
                              const Value &value, Index index0, Index index1, Index index2,
                              Index index3) {
    __kc_tile_store(slice.data_.handle, slice.signature_, index0, index1, index2, index3,
                    value.handle_);
  }
};

template <TileShape Shape, class F, class... T>
KC_INLINE auto map_to(F &&function, const T &...operands) {
  __kc_tile_begin(static_cast<int>(TileBody::map), tile_code<bool, Shape>, 0);
  if constexpr (std::is_void_v<std::invoke_result_t<F &, ElementOf<T>...>>) {
    function(TileAccess::element(operands)...);
    __kc_tile_end();
  } else {
    const auto result = TileAccess::result<Shape>(function(TileAccess::element(operands)...));
    __kc_tile_end();
    return result;
  }
}

struct Identity {
  template <class T> KC_INLINE T operator()(T value) const { return value; }
};

} // namespace detail

/// An immutable array of values, spread over the threads of a block. Each extent is a power of two,
/// or a multiple of 8.
template <TileElement T, int... Extents> class Tile {
public:
  using value_type = T;
  static constexpr int rank = sizeof...(Extents);

  static_assert(rank >= 1 && rank <= abi::max_tile_rank, "a tile has 1 to 4 extents");
  static_assert(((Extents > 0 && ((Extents & (Extents - 1)) == 0 || Extents % 8 == 0)) && ...),
                "a tile's extents must be powers of two, or multiples of 8");

  /// Zeros.
  KC_INLINE Tile() : Tile(T()) {}
  /// Copies of `value`.
  template <TileElement U>
  KC_INLINE explicit Tile(U value)
      : Tile(detail::map_to<shape_>(detail::Identity(), detail::fit<T>(value))) {}

  KC_INLINE static constexpr int extent(int axis) { return shape_[axis]; }
  KC_INLINE static constexpr Index size() { return shape_.size(); }

  /// The only element, as a scalar that can steer a branch or a loop.
  KC_INLINE T item() const
    requires(((Extents == 1) && ...))
  {
    return detail::from_bits<T>(__kc_tile_item(handle_));
  }

private:
  friend detail::TileAccess;
  static constexpr detail::TileShape shape_ = detail::make_shape<Extents...>();

  KC_INLINE Tile(detail::TileAccess, std::uint64_t handle) : handle_(handle) {}

  std::uint64_t handle_;
};

/// Calls `function` on each element of the operands, which broadcast, and gives the tile of its
/// results. It may be any callable that a kernel could run, but must not modify what it captures.
/// It may read slices, and write a ScatterSlice or an AtomicSlice; then it may return void.
template <class F, class... T>
  requires detail::Operands<T...>
KC_INLINE auto map(F &&function, const T &...operands) {
  return detail::map_to<detail::shape_of<T...>>(function, operands...);
}

/// Converts as `static_cast` does.
template <TileElement To, class From, int... Extents>
KC_INLINE Tile<To, Extents...> cast(const Tile<From, Extents...> &tile) {
  if constexpr (std::is_same_v<To, From>)
    return tile;
  else
    return kc::map(detail::convert<To, From>, tile);
}

/// This run's place among the tiles, along an axis from 0 to 3.
KC_INLINE Index tile_idx(int axis) { return __kc_tile_index(axis); }
KC_INLINE Index tile_count(int axis) { return __kc_tile_count(axis); }

} // namespace kc
