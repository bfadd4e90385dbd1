// The element types of tiles, and how they mix.
#pragma once

#include <kc/device/float8.h>

#include <limits>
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

/// The magnitudes that a float type holds to its full precision: from its least normal number up to
/// where it overflows.
struct Magnitudes {
  double least, overflow;
};
template <class T> inline constexpr Magnitudes magnitudes_of{0x1p-1022, __builtin_inf()};
template <> inline constexpr Magnitudes magnitudes_of<float>{0x1p-126, 0x1.ffffffp127};
template <> inline constexpr Magnitudes magnitudes_of<bf16>{0x1p-126, 0x1.ffp127};
template <> inline constexpr Magnitudes magnitudes_of<f16>{0x1p-14, 65520};
template <> inline constexpr Magnitudes magnitudes_of<f8e5m2>{0x1p-14, 61440};
template <> inline constexpr Magnitudes magnitudes_of<f8e4m3>{0x1p-6, 464};

/// Whether some finite `From` overflows the float type `To`.
template <class To, class From> constexpr bool can_overflow() {
  if constexpr (is_real<From>)
    return magnitudes_of<From>.overflow > magnitudes_of<To>.overflow;
  else
    return static_cast<double>(std::numeric_limits<From>::max()) >= magnitudes_of<To>.overflow;
}

template <class T> KC_INLINE auto magnitude(T value) {
  if constexpr (std::is_same_v<T, double>)
    return __builtin_fabs(value);
  else
    return __builtin_fabsf(convert<float>(value));
}

/// Whether `value` lies among the normal numbers of the float type `To`.
template <class To, class From> KC_INLINE bool is_normal_in(From value) {
  using Size = decltype(magnitude(value));
  return (magnitude(value) >= static_cast<Size>(magnitudes_of<To>.least)) &
         (magnitude(value) < static_cast<Size>(magnitudes_of<To>.overflow));
}

template <class T> KC_INLINE bool is_finite(T value) { return magnitude(value) < __builtin_inff(); }

/// An infinity gives the integer type's extreme. Any other float must be in range once truncated.
template <class To, class From> KC_INLINE To fit_float(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr From infinity = __builtin_inf();
  constexpr From least = Limits::lowest(), end = 2 * From(Limits::max() / 2 + 1);
  const bool is_inside = (value - least > -1) & (value < end);
  const bool is_infinite = magnitude(value) == infinity;
  __kc_tile_fits(is_inside | is_infinite);
  return is_inside ? static_cast<To>(value) : value < 0 ? To(Limits::lowest()) : To(Limits::max());
}

/// Converts a scalar that is to become an element. Overflow is an error.
template <class To, class From> KC_INLINE To fit(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<To, bool>) {
    return convert<bool>(value);
  } else if constexpr (is_real<To>) {
    if constexpr (can_overflow<To, From>())
      __kc_tile_fits(is_normal_in<To>(value) | (magnitude(value) < 1) | !is_finite(value));
    return convert<To>(value);
  } else if constexpr (is_real<From>) {
    return fit_float<To>(convert<Computed<From>>(value));
  } else {
    const To converted = convert<To>(value);
    __kc_tile_fits((static_cast<From>(converted) == value) &
                   ((converted < To()) == (value < From())));
    return converted;
  }
}

} // namespace detail
} // namespace kc
