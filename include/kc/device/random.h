// Random numbers that are a function of a seed and a position.
#pragma once

#include <kc/device/half.h>

namespace kc {
namespace detail {

struct RandomBits {
  std::uint64_t first, second;
};

/// Philox4x32-10 (Salmon et al., 2011). Each element is a function of the seed and its position, so
/// the bits do not depend on the device or on how threads are scheduled.
constexpr RandomBits philox(std::uint64_t seed, std::uint64_t position) {
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  const auto high = [](std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32); };
  std::uint32_t a = low(position), b = high(position), c = 0, d = 0;
  std::uint32_t key_ab = low(seed), key_cd = high(seed);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t from_a = std::uint64_t{0xD2511F53} * a;
    const std::uint64_t from_c = std::uint64_t{0xCD9E8D57} * c;
    a = high(from_c) ^ b ^ key_ab;
    b = low(from_c);
    c = high(from_a) ^ d ^ key_cd;
    d = low(from_a);
    key_ab += 0x9E3779B9;
    key_cd += 0xBB67AE85;
  }
  return {std::uint64_t{b} << 32 | a, std::uint64_t{d} << 32 | c};
}

/// The bits of a floating-point type's significand; 0 for other types.
template <class T> inline constexpr int precision = 0;
template <> inline constexpr int precision<double> = 53;
template <> inline constexpr int precision<float> = 24;
template <> inline constexpr int precision<f16> = 11;
template <> inline constexpr int precision<bf16> = 8;

/// In [0, 1), with no more digits than `T` holds, so that it cannot round up to 1.
template <class T> constexpr T unit_interval(std::uint64_t bits) {
  using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
  constexpr Wide scale = Wide{1} / static_cast<Wide>(std::uint64_t{1} << precision<T>);
  return static_cast<T>(static_cast<Wide>(bits >> (64 - precision<T>)) * scale);
}

} // namespace detail

/// A generator without state, for the host and for both tracks. Use each position once.
struct Philox {
  constexpr std::uint64_t bits(std::uint64_t position) const {
    return detail::philox(seed, position).first;
  }

  /// In [0, 1).
  template <class T = float> constexpr T uniform(std::uint64_t position) const {
    return detail::unit_interval<T>(bits(position));
  }

  /// By the Box-Muller transform. The builtins spare every program <cmath>.
  template <class T = float> T normal(std::uint64_t position) const {
    using detail::unit_interval;
    const detail::RandomBits both = detail::philox(seed, position);
    constexpr double turn = 6.283185307179586;
    if constexpr (std::is_same_v<T, double>)
      return __builtin_sqrt(-2 * __builtin_log(1 - unit_interval<double>(both.first))) *
             __builtin_cos(turn * unit_interval<double>(both.second));
    else
      return static_cast<T>(
          __builtin_sqrtf(-2 * __builtin_logf(1 - unit_interval<float>(both.first))) *
          __builtin_cosf(static_cast<float>(turn) * unit_interval<float>(both.second)));
  }

  std::uint64_t seed;
};

} // namespace kc
