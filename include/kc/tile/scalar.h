// The element types of tiles, and how they mix.
#pragma once

#include <kc/device/float8.h>

#include <type_traits>

namespace kc::detail {

template <class T> constexpr abi::Scalar find_scalar() {
  if constexpr (std::is_same_v<T, bool>) {
    return abi::Scalar::boolean;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    const abi::Scalar byte = std::is_signed_v<T> ? abi::Scalar::i8 : abi::Scalar::u8;
    return static_cast<abi::Scalar>(static_cast<int>(byte) + __builtin_ctz(sizeof(T)));
  } else {
    return abi::Scalar::other;
  }
}

template <class T> inline constexpr abi::Scalar scalar_of = find_scalar<T>();
template <> inline constexpr abi::Scalar scalar_of<float> = abi::Scalar::f32;
template <> inline constexpr abi::Scalar scalar_of<double> = abi::Scalar::f64;
template <abi::Scalar Format> inline constexpr abi::Scalar scalar_of<Half<Format>> = Format;
template <abi::Scalar Format> inline constexpr abi::Scalar scalar_of<Float8<Format>> = Format;

} // namespace kc::detail

namespace kc {

/// What a tile can hold: bool, an integer of up to 64 bits, or a float of 8 to 64 bits.
template <class T>
concept TileElement = detail::scalar_of<T> != abi::Scalar::other;

namespace detail {

template <class T> inline constexpr bool is_real = scalar_of<T> >= abi::Scalar::f8e4m3;

/// The type in which arithmetic on `T` is done, before it is rounded to `T`.
template <class T> using Computed = std::conditional_t<is_real<T> && sizeof(T) < 4, float, T>;

template <class To, class From> KC_INLINE constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, From>)
    return value;
  else
    return static_cast<To>(static_cast<Computed<From>>(value));
}

template <class A, class B> constexpr auto find_promoted() {
  if constexpr (std::is_same_v<A, B> || std::is_same_v<B, bool> || (is_real<A> && !is_real<B>))
    return A();
  else if constexpr (std::is_same_v<A, bool> || is_real<A> != is_real<B>)
    return B();
  else if constexpr (sizeof(A) != sizeof(B))
    return std::conditional_t<(sizeof(A) > sizeof(B)), A, B>();
  else if constexpr (is_real<A>)
    return float();
  else
    return std::conditional_t<std::is_unsigned_v<A>, A, B>();
}

/// What two tiles' elements are converted to: a float beats an integer, and wide beats narrow.
template <class A, class B> using Promoted = decltype(find_promoted<A, B>());

template <class T> KC_INLINE std::uint64_t to_bits(T value) {
  return __builtin_bit_cast(Bits<sizeof(T)>, value);
}

template <class T> KC_INLINE T from_bits(std::uint64_t bits) {
  return __builtin_bit_cast(T, static_cast<Bits<sizeof(T)>>(bits));
}

/// Converts a scalar to a tile's element type. An integer must keep its value.
template <class To, class From> KC_INLINE To fit(From value) {
  const To converted = convert<To>(value);
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From> && !std::is_same_v<To, From> &&
                !std::is_same_v<To, bool>)
    __kc_tile_fits((static_cast<From>(converted) == value) &
                   ((converted < To()) == (value < From())));
  return converted;
}

} // namespace detail
} // namespace kc
