// The least and the greatest of two numbers, by value.
#pragma once

#include <kc/device/warp.h>

namespace kc {
namespace detail {

/// A negative number would come out as a large one.
template <class A, class B>
concept Comparable =
    std::is_arithmetic_v<A> && std::is_arithmetic_v<B> &&
    (std::is_signed_v<A> == std::is_signed_v<B> || std::is_signed_v<std::common_type_t<A, B>>);

} // namespace detail

/// Of floating-point numbers, these pass over a NaN, as CUDA's do.
template <class A, detail::Comparable<A> B> KC_INLINE constexpr auto min(A a, B b) {
  return detail::Min().operator()<std::common_type_t<A, B>>(a, b);
}
template <class A, detail::Comparable<A> B> KC_INLINE constexpr auto max(A a, B b) {
  return detail::Max().operator()<std::common_type_t<A, B>>(a, b);
}
template <class T, detail::Comparable<T> Low, detail::Comparable<T> High>
KC_INLINE constexpr auto clamp(T value, Low low, High high) {
  return kc::min(kc::max(value, low), high);
}

} // namespace kc
