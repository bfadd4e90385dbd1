// The two 8-bit floating-point formats, for host and device.
#pragma once

#include <kc/device/half.h>

namespace kc {
namespace detail {

/// A storage format: conversions are explicit, and round to nearest, ties to even. E5M2 overflows
/// to infinity. E4M3 has none, and saturates at 448.
template <abi::Scalar Format> class Float8 {
public:
  Float8() = default;
  template <class T>
    requires std::is_constructible_v<float, T>
  KC_INLINE constexpr explicit Float8(T value) : bits_(narrow(to_float(value))) {}

  template <class T>
    requires std::is_arithmetic_v<T>
  KC_INLINE constexpr explicit operator T() const {
    return static_cast<T>(widen());
  }

  KC_INLINE static constexpr Float8 from_bits(std::uint8_t bits) {
    return __builtin_bit_cast(Float8, bits);
  }
  KC_INLINE constexpr std::uint8_t bits() const { return bits_; }

  KC_INLINE constexpr bool operator==(Float8 other) const { return widen() == other.widen(); }
  KC_INLINE constexpr std::partial_ordering operator<=>(Float8 other) const {
    return widen() <=> other.widen();
  }

private:
  static constexpr bool is_e5m2 = Format == abi::Scalar::f8e5m2;
  static constexpr std::uint32_t mantissa = is_e5m2 ? 2 : 3, bias = is_e5m2 ? 15 : 7;

  template <class T> KC_INLINE static constexpr float to_float(T value) {
    if constexpr (std::is_floating_point_v<T>)
      return round_to_odd(value);
    else // Exact, or far out of range.
      return static_cast<float>(value);
  }

  KC_INLINE static constexpr std::uint8_t narrow(float value) {
    constexpr std::uint32_t dropped = 23 - mantissa, limit = is_e5m2 ? 0x7c : 0x7e;
    const auto bits = __builtin_bit_cast(std::uint32_t, value);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    // Adding this leaves a subnormal's rounded digits at the bottom of the sum.
    constexpr std::uint32_t aligner = (127 - bias + 1 + dropped) << 23;
    std::uint32_t code = 0x7f;
    if (magnitude < (127 - bias + 1) << 23) {
      const float sum = __builtin_bit_cast(float, magnitude) + __builtin_bit_cast(float, aligner);
      code = __builtin_bit_cast(std::uint32_t, sum) - aligner;
    } else if (magnitude <= 0x7f800000U) {
      const std::uint32_t rounding = (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
      code = (magnitude + rounding - ((127 - bias) << 23)) >> dropped;
      code = code < limit ? code : limit;
    }
    return static_cast<std::uint8_t>(bits >> 31 << 7 | code);
  }

  KC_INLINE constexpr float widen() const {
    if constexpr (is_e5m2)
      return __kc_f16_to_f32(static_cast<std::uint16_t>(bits_ << 8));
    const unsigned magnitude = bits_ & 0x7fU;
    const unsigned half = (bits_ & 0x80U) << 8 | (magnitude == 0x7f ? 0x7e00 : magnitude << 7);
    return __kc_f16_to_f32(static_cast<std::uint16_t>(half)) * 256;
  }

  std::uint8_t bits_;
};

} // namespace detail

using f8e4m3 = detail::Float8<abi::Scalar::f8e4m3>;
using f8e5m2 = detail::Float8<abi::Scalar::f8e5m2>;

} // namespace kc
