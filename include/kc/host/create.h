// Lazy operations that make tensors.
#pragma once

#include <kc/device/half.h>
#include <kc/device/random.h>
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

template <class T> struct Uniform {
  T operator()(Index position) const { return Philox{seed}.uniform<T>(position); }

  std::uint64_t seed;
};

template <class T> struct Normal {
  T operator()(Index position) const { return Philox{seed}.normal<T>(position); }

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
