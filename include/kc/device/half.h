// The 16-bit floating-point types, for host and device.
#pragma once

#include <kc/device/markers.h>

#include <compare>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace kc::detail {

/// Rounds to the nearest value, ties to even, of an IEEE-like format with these field widths.
template <int Exponent, int Mantissa> constexpr std::uint16_t narrow_float(double value) {
  constexpr int bias = (1 << (Exponent - 1)) - 1;
  constexpr std::uint64_t infinity = ((std::uint64_t{1} << Exponent) - 1) << Mantissa;
  const auto bits = __builtin_bit_cast(std::uint64_t, value);
  const std::uint64_t sign = bits >> 63 << (Exponent + Mantissa);
  if (__builtin_isnan(value))
    return static_cast<std::uint16_t>(sign | infinity | 1U << (Mantissa - 1));

  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  const int dropped = 52 - Mantissa + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53)
    return static_cast<std::uint16_t>(sign);
  const std::uint64_t one = std::uint64_t{1} << 52;
  const std::uint64_t significand = (bits & (one - 1)) | one;
  const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
  std::uint64_t magnitude = (significand + half - 1 + (significand >> dropped & 1)) >> dropped;
  // The leading 1 adds to the exponent field, and so does a carry from rounding.
  if (exponent > 1)
    magnitude += static_cast<std::uint64_t>(exponent - 1) << Mantissa;
  return static_cast<std::uint16_t>(sign | (magnitude < infinity ? magnitude : infinity));
}

/// `value` as a float whose last bit is set if any bit was lost. Such a float is never a tie of a
/// narrower format, so rounding it again gives what rounding `value` once would.
template <class T> KC_INLINE constexpr float round_to_odd(T value) {
  const auto nearest = static_cast<float>(value);
  if constexpr (std::is_same_v<T, float> || sizeof(T) <= 2) {
    return nearest;
  } else {
    const auto bits = __builtin_bit_cast(std::uint32_t, nearest);
    // An integer may round to a power of two that `T` cannot hold, and which is no tie.
    if ((bits & 1) != 0 || (std::is_integral_v<T> && (bits & 0x7fffffU) == 0))
      return nearest;
    const auto kept = static_cast<T>(nearest);
    const int upwards = (kept < value ? 1 : 0) - (kept > value ? 1 : 0);
    return __builtin_bit_cast(
        float, bits + static_cast<std::uint32_t>(bits >> 31 != 0 ? -upwards : upwards));
  }
}

} // namespace kc::detail

// In a kernel, the compiler replaces each of these by the hardware's conversion.
extern "C" {
constexpr std::uint16_t __kc_f32_to_f16(float value) {
  return kc::detail::narrow_float<5, 10>(value);
}
constexpr std::uint16_t __kc_f64_to_f16(double value) {
  return kc::detail::narrow_float<5, 10>(value);
}
constexpr std::uint16_t __kc_f32_to_bf16(float value) {
  return kc::detail::narrow_float<8, 7>(value);
}
constexpr float __kc_f16_to_f32(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16, magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00)
    return __builtin_bit_cast(float, sign | 0x7f800000U | magnitude << 13);
  if (magnitude >= 0x400)
    return __builtin_bit_cast(float, sign | ((magnitude << 13) + ((127U - 15U) << 23)));
  const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
  return sign != 0 ? -subnormal : subnormal;
}
constexpr float __kc_bf16_to_f32(std::uint16_t bits) {
  return __builtin_bit_cast(float, static_cast<std::uint32_t>(bits) << 16);
}
}

namespace kc {
namespace detail {

/// A float in 16 bits. Conversions are explicit, and each operation rounds to nearest.
template <abi::Scalar Format> class Half {
public:
  Half() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  KC_INLINE constexpr explicit Half(T value) : bits_(narrow(value)) {}
  template <abi::Scalar Other>
  KC_INLINE constexpr explicit Half(Half<Other> value) : Half(value.widen()) {}

  template <class T>
    requires std::is_arithmetic_v<T>
  KC_INLINE constexpr explicit operator T() const {
    return static_cast<T>(widen());
  }

  KC_INLINE static constexpr Half from_bits(std::uint16_t bits) {
    return __builtin_bit_cast(Half, bits);
  }
  KC_INLINE constexpr std::uint16_t bits() const { return bits_; }

  KC_INLINE constexpr Half operator+() const { return *this; }
  KC_INLINE constexpr Half operator-() const { return from_bits(bits_ ^ 0x8000U); }
  KC_INLINE constexpr Half operator+(Half other) const { return Half(widen() + other.widen()); }
  KC_INLINE constexpr Half operator-(Half other) const { return Half(widen() - other.widen()); }
  KC_INLINE constexpr Half operator*(Half other) const { return Half(widen() * other.widen()); }
  KC_INLINE constexpr Half operator/(Half other) const { return Half(widen() / other.widen()); }
  KC_INLINE constexpr Half &operator+=(Half other) { return *this = *this + other; }
  KC_INLINE constexpr Half &operator-=(Half other) { return *this = *this - other; }
  KC_INLINE constexpr Half &operator*=(Half other) { return *this = *this * other; }
  KC_INLINE constexpr Half &operator/=(Half other) { return *this = *this / other; }
  KC_INLINE constexpr bool operator==(Half other) const { return widen() == other.widen(); }
  KC_INLINE constexpr std::partial_ordering operator<=>(Half other) const {
    return widen() <=> other.widen();
  }

private:
  template <abi::Scalar> friend class Half;
  static constexpr bool is_f16 = Format == abi::Scalar::f16;

  template <class T> KC_INLINE static constexpr std::uint16_t narrow(T value) {
    // LLVM would merge a double's conversion to bf16 with one from an integer, and round twice.
    if constexpr (!is_f16)
      return __kc_f32_to_bf16(round_to_odd(value));
    else if constexpr (std::is_same_v<T, double>)
      return __kc_f64_to_f16(value);
    else if constexpr (std::is_integral_v<T>) // What a float must round, an f16 cannot hold.
      return __kc_f32_to_f16(static_cast<float>(value));
    else
      return __kc_f32_to_f16(round_to_odd(value));
  }
  KC_INLINE constexpr float widen() const {
    return is_f16 ? __kc_f16_to_f32(bits_) : __kc_bf16_to_f32(bits_);
  }

  std::uint16_t bits_;
};

} // namespace detail

using f16 = detail::Half<abi::Scalar::f16>;
using bf16 = detail::Half<abi::Scalar::bf16>;

} // namespace kc

// NOLINTBEGIN(readability-identifier-naming): the standard's names.
template <kc::abi::Scalar Format> struct std::numeric_limits<kc::detail::Half<Format>> {
private:
  using Half = kc::detail::Half<Format>;
  static constexpr bool is_f16 = Format == kc::abi::Scalar::f16;

public:
  static constexpr bool is_specialized = true, is_signed = true, is_bounded = true;
  static constexpr bool is_integer = false, is_exact = false, is_modulo = false;
  static constexpr bool has_infinity = true, has_quiet_NaN = true, has_signaling_NaN = true;
  static constexpr bool is_iec559 = is_f16, traps = false, tinyness_before = false;
  static constexpr std::float_round_style round_style = std::round_to_nearest;
  static constexpr int radix = 2, digits = is_f16 ? 11 : 8;
  static constexpr int digits10 = is_f16 ? 3 : 2, max_digits10 = is_f16 ? 5 : 4;
  static constexpr int min_exponent = is_f16 ? -13 : -125, max_exponent = is_f16 ? 16 : 128;
  static constexpr int min_exponent10 = is_f16 ? -4 : -37, max_exponent10 = is_f16 ? 4 : 38;

  static constexpr Half min() noexcept { return Half::from_bits(1U << (digits - 1)); }
  static constexpr Half max() noexcept { return Half::from_bits(infinity().bits() - 1); }
  static constexpr Half lowest() noexcept { return -max(); }
  static constexpr Half denorm_min() noexcept { return Half::from_bits(1); }
  static constexpr Half epsilon() noexcept { return Half::from_bits(is_f16 ? 0x1400 : 0x3c00); }
  static constexpr Half round_error() noexcept { return Half(0.5F); }
  static constexpr Half infinity() noexcept { return Half::from_bits(is_f16 ? 0x7c00 : 0x7f80); }
  static constexpr Half quiet_NaN() noexcept { return Half::from_bits(is_f16 ? 0x7e00 : 0x7fc0); }
  static constexpr Half signaling_NaN() noexcept { return Half::from_bits(infinity().bits() + 1); }
};
// NOLINTEND(readability-identifier-naming)
