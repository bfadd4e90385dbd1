// Short vectors, for host and device.
#pragma once

#include <kc/device/half.h>
#include <kc/device/markers.h>

#include <type_traits>
#include <utility>

namespace kc {

template <class T, int N> struct Vec;

namespace detail {

/// The largest power of two that divides `bytes`, up to the widest access.
constexpr unsigned vector_alignment(unsigned bytes) {
  const unsigned bits = bytes | abi::vector_bytes;
  return bits & -bits;
}

/// `Vec{f(0), f(1), ...}`. Without a loop, the compiler sees every element as a value of its own.
template <class T, int N, class F, int... I>
KC_INLINE constexpr Vec<T, N> generate(F f, std::integer_sequence<int, I...>) {
  return {{f(I)...}};
}
template <class T, int N, class F> KC_INLINE constexpr Vec<T, N> generate(F f) {
  return generate<T, N>(f, std::make_integer_sequence<int, N>());
}

} // namespace detail

/// `N` values side by side, aligned for one wide access. Operators work element by element, and
/// repeat a scalar.
template <class T, int N> struct alignas(T) alignas(detail::vector_alignment(sizeof(T) * N)) Vec {
  static_assert(N >= 1 && N <= 16, "a vector has 1 to 16 elements");

  T elements[N];

  KC_INLINE static constexpr int size() { return N; }
  KC_INLINE static constexpr Vec splat(T value) {
    return detail::generate<T, N>([&](int) { return value; });
  }

  KC_INLINE constexpr T &operator[](Index i) { return elements[i]; }
  KC_INLINE constexpr const T &operator[](Index i) const { return elements[i]; }

  /// The vector of `f(element)`.
  template <class F> KC_INLINE constexpr auto map(F f) const {
    return detail::generate<decltype(f(elements[0])), N>([&](int i) { return f(elements[i]); });
  }
  template <class U> KC_INLINE constexpr explicit operator Vec<U, N>() const {
    return map([](const T &element) { return static_cast<U>(element); });
  }

  /// Combines the elements from left to right.
  template <class Combine, int Count = N> KC_INLINE constexpr T reduce(Combine combine) const {
    if constexpr (Count == 1)
      return elements[0];
    else
      return combine(reduce<Combine, Count - 1>(combine), elements[Count - 1]);
  }
  KC_INLINE constexpr T sum() const {
    return reduce([](const T &a, const T &b) { return static_cast<T>(a + b); });
  }

  KC_INLINE constexpr Vec operator-() const {
    return map([](const T &element) { return static_cast<T>(-element); });
  }
  friend constexpr bool operator==(const Vec &, const Vec &) = default;

#define KC_OPERATOR(op)                                                                            \
  KC_INLINE friend constexpr Vec operator op(const Vec &a, const Vec &b) {                         \
    return detail::generate<T, N>([&](int i) { return static_cast<T>(a[i] op b[i]); });            \
  }                                                                                                \
  KC_INLINE friend constexpr Vec operator op(const Vec &a, T b) { return a op splat(b); }          \
  KC_INLINE friend constexpr Vec operator op(T a, const Vec &b) { return splat(a) op b; }          \
  KC_INLINE constexpr Vec &operator op## = (const Vec &other) { return *this = *this op other; }   \
  KC_INLINE constexpr Vec &operator op## = (T other) { return *this = *this op other; }
  KC_OPERATOR(+)
  KC_OPERATOR(-)
  KC_OPERATOR(*)
  KC_OPERATOR(/)
#undef KC_OPERATOR
};

template <class T, int N> KC_INLINE constexpr T dot(const Vec<T, N> &a, const Vec<T, N> &b) {
  return (a * b).sum();
}

using f32x2 = Vec<float, 2>;
using f32x4 = Vec<float, 4>;
using f16x2 = Vec<f16, 2>;
using bf16x2 = Vec<bf16, 2>;

namespace detail {

/// Element `step` further along the last axis. Adding to an index may only wrap to a negative one,
/// which no array has.
template <int... Axis, class Array, class... I>
KC_INLINE decltype(auto) along_row(std::integer_sequence<int, Axis...>, Array &array, int step,
                                   I... indices) {
  return array(static_cast<Index>(indices) + (Axis + 1 == sizeof...(I) ? step : 0)...);
}

template <class Array, class... I>
KC_INLINE decltype(auto) along_row(Array &array, int step, I... indices) {
  return along_row(std::make_integer_sequence<int, sizeof...(I)>(), array, step, indices...);
}

} // namespace detail

/// `N` neighbours on the last axis of a slice or a shared array, from `indices` on. Each is checked
/// like any access, and any address will do: they become one access where that is aligned.
template <int N, class Array, class... I>
KC_INLINE Vec<typename Array::value_type, N> load_vec(const Array &array, I... indices) {
  return detail::generate<typename Array::value_type, N>(
      [&](int i) { return detail::along_row(array, i, indices...); });
}

/// The reverse of `load_vec`.
template <class Array, class T, int N, class... I>
KC_INLINE void store_vec(Array &array, const Vec<T, N> &values, I... indices) {
  detail::generate<bool, N>([&](int i) {
    detail::along_row(array, i, indices...) = values[i];
    return true;
  });
}

} // namespace kc
