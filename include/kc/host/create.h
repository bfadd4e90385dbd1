// Lazy operations that make tensors.
#pragma once

#include <kc/device/half.h>
#include <kc/host/lazy.h>

#include <cstdint>
#include <type_traits>
#include <vector>

namespace kc {

template <class T, detail::Extent... E>
Lazy<Tensor<T, sizeof...(E)>> full(const T &value, E... extents) {
  return defer([=](Stream &stream) { return stream.full(value, extents...); });
}
template <class T, detail::Extent... E> Lazy<Tensor<T, sizeof...(E)>> zeros(E... extents) {
  return kc::full(detail::zeroed<T>(), extents...);
}
template <class T, detail::Extent... E> Lazy<Tensor<T, sizeof...(E)>> ones(E... extents) {
  return kc::full(T(1), extents...);
}

template <class T, detail::Extent... E> auto upload(std::vector<T> values, E... extents) {
  return defer([values = std::move(values), extents...](Stream &stream) mutable {
    return stream.upload(std::exchange(values, {}), extents...);
  });
}

namespace detail {

// Without the plugin the rest of the host API works, and using these is the markers' error.
#if __has_cpp_attribute(kc::kernel)
#define KC_GENERATOR_KERNEL [[kc::kernel, kc::block(256)]]
#else
#define KC_GENERATOR_KERNEL
#endif
template <class T, class F> KC_GENERATOR_KERNEL void tabulate(F element_at, DisjointSlice<T> out) {
  const auto position = index_1d();
  if (T *slot = out.get_mut(position))
    *slot = element_at(position);
}
#undef KC_GENERATOR_KERNEL

template <class T, class F, class... E>
Lazy<Tensor<T, sizeof...(E)>> tabulated(F element_at, E... extents) {
  return defer([=](Stream &stream) {
    auto tensor = stream.allocate<T>(extents...);
    stream.launch<tabulate<T, F>>(cover(tensor.size()), element_at, tensor.view(tensor.size()));
    return tensor;
  });
}

template <class T> struct Ramp {
  T operator()(Index position) const {
    if constexpr (std::is_integral_v<T>) // Wraps instead of overflowing.
      return static_cast<T>(static_cast<std::uint64_t>(start) +
                            static_cast<std::uint64_t>(position) *
                                static_cast<std::uint64_t>(step));
    else
      return static_cast<T>(static_cast<double>(start) +
                            static_cast<double>(position) * static_cast<double>(step));
  }

  T start, step;
};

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

template <class T> struct Uniform {
  T operator()(Index position) const {
    return unit_interval<T>(philox(seed, static_cast<std::uint64_t>(position)).first);
  }

  std::uint64_t seed;
};

/// By the Box-Muller transform. The builtins spare every program <cmath>.
template <class T> struct Normal {
  T operator()(Index position) const {
    const RandomBits bits = philox(seed, static_cast<std::uint64_t>(position));
    constexpr double turn = 6.283185307179586;
    if constexpr (std::is_same_v<T, double>)
      return __builtin_sqrt(-2 * __builtin_log(1 - unit_interval<double>(bits.first))) *
             __builtin_cos(turn * unit_interval<double>(bits.second));
    else
      return static_cast<T>(
          __builtin_sqrtf(-2 * __builtin_logf(1 - unit_interval<float>(bits.first))) *
          __builtin_cosf(static_cast<float>(turn) * unit_interval<float>(bits.second)));
  }

  std::uint64_t seed;
};

template <class T>
concept Floating = precision<T> > 0;

} // namespace detail

/// 0, 1, ..., `count` - 1.
template <class T> Lazy<Tensor<T>> arange(Index count) {
  return detail::tabulated<T>(detail::Ramp<T>{T(0), T(1)}, count);
}
/// `count` elements: `start`, `start + step`, `start + 2 * step`...
template <class T> Lazy<Tensor<T>> ramp(T start, T step, Index count) {
  return detail::tabulated<T>(detail::Ramp<T>{start, step}, count);
}

/// Uniform in [0, 1). One seed gives the same elements on every device.
template <detail::Floating T, detail::Extent... E>
Lazy<Tensor<T, sizeof...(E)>> random_uniform(std::uint64_t seed, E... extents) {
  return detail::tabulated<T>(detail::Uniform<T>{seed}, extents...);
}
/// Of mean 0 and variance 1. Devices agree up to the rounding of their maths functions.
template <detail::Floating T, detail::Extent... E>
Lazy<Tensor<T, sizeof...(E)>> random_normal(std::uint64_t seed, E... extents) {
  return detail::tabulated<T>(detail::Normal<T>{seed}, extents...);
}

} // namespace kc
