// Reading a tile's bits as elements of another type, or of another width.
#pragma once

#include <kc/tile/reduce.h>

namespace kc {
namespace detail {

struct U4 {
  template <class Word> KC_INLINE static int get(Word word, int shift) {
    return static_cast<int>(word >> shift & 15);
  }
};
struct I4 {
  template <class Word> KC_INLINE static int get(Word word, int shift) {
    return (U4::get(word, shift) ^ 8) - 8;
  }
};
struct F4E2M1 {
  template <class Word> KC_INLINE static float get(Word word, int shift) {
    const int digit = U4::get(word, shift);
    constexpr std::uint32_t doubled = 0xc8643210;
    return static_cast<float>(U4::get(doubled, 4 * (digit & 7))) * (digit < 8 ? 0.5F : -0.5F);
  }
};

} // namespace detail

/// Formats of 4 bits, for `unpack`: 0 to 15, -8 to 7, and floats up to 6.
using u4 = detail::U4;
using i4 = detail::I4;
using f4e2m1 = detail::F4E2M1;

namespace detail {

/// Puts `function(bits, shift)` for each of the `Parts` of an element side by side along `Axis`.
template <int Parts, int Axis, class F, class T>
KC_INLINE auto split_elements(F function, const T &tile) {
  constexpr TileShape shape = shape_of<T>;
  constexpr int axis = shape.resolve(Axis), width = 8 * sizeof(ElementOf<T>) / Parts;
  const auto parts = kc::map(
      [&](ElementOf<T> value, int shift) {
        return function(__builtin_bit_cast(Bits<sizeof value>, value), shift);
      },
      kc::reshape<static_cast<int>(shape.size(0, axis)), shape[axis], 1,
                  static_cast<int>(shape.size(axis + 1))>(tile),
      kc::iota<0, Parts, 1>() * width);
  return reshape_to<shape.with(axis, Parts * shape[axis])>(parts);
}

} // namespace detail

/// The 4-bit numbers in a tile of integers, lowest first, which make `Axis` longer.
template <class Format, int Axis = -1, class T, int... Extents>
  requires std::is_integral_v<T> && (detail::make_shape<Extents...>().has(Axis))
KC_INLINE auto unpack(const Tile<T, Extents...> &tile) {
  return detail::split_elements<2 * sizeof(T), Axis>(
      [](auto bits, int shift) { return Format::get(bits, shift); }, tile);
}

/// Reads the bits as elements of another type. If their size differs, so does the last extent, as
/// in memory.
template <TileElement To, class From, int... Extents>
  requires(!std::is_same_v<To, bool> &&
           detail::make_shape<Extents...>()[-1] * sizeof(From) % sizeof(To) == 0)
KC_INLINE auto bit_cast(const Tile<From, Extents...> &tile) {
  using Bits = detail::Bits<sizeof(To)>;
  if constexpr (sizeof(To) == sizeof(From)) {
    return kc::map([](From value) { return __builtin_bit_cast(To, value); }, tile);
  } else if constexpr (sizeof(To) < sizeof(From)) {
    return detail::split_elements<sizeof(From) / sizeof(To), -1>(
        [](auto bits, int shift) {
          return __builtin_bit_cast(To, static_cast<Bits>(bits >> shift));
        },
        tile);
  } else {
    constexpr detail::TileShape shape = detail::make_shape<Extents...>();
    constexpr int parts = sizeof(To) / sizeof(From), columns = shape[-1] / parts;
    const auto shifted = kc::map(
        [](From value, int part) {
          return static_cast<Bits>(static_cast<Bits>(detail::to_bits(value))
                                   << 8 * sizeof(From) * part);
        },
        kc::reshape<static_cast<int>(shape.size() / shape[-1]), columns, parts>(tile),
        kc::iota<0, parts>());
    return kc::bit_cast<To>(detail::reshape_to<shape.with(-1, columns)>(
        kc::reduce<2>(shifted, [](Bits a, Bits b) { return a | b; })));
  }
}

} // namespace kc
