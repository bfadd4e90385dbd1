// The math functions, on each element of a tile of floats. Narrow floats compute as `float`.
#pragma once

#include <kc/device/fast.h>
#include <kc/tile/elementwise.h>

namespace kc {
namespace detail {

template <class... T>
concept RealOperands = Operands<T...> && (is_real<ElementOf<T>> || ...);

template <class F, class T> KC_INLINE T unary(F function, const T &tile) {
  return apply<ElementOf<T>, ElementOf<T>>(function, tile);
}

/// Calls a function of the C library with the suffix for its arguments' type.
#define KC_REAL_CALL(name, first, ...)                                                             \
  (sizeof(first) == sizeof(float) ? static_cast<decltype(first)>(__builtin_##name##f(__VA_ARGS__)) \
                                  : static_cast<decltype(first)>(__builtin_##name(__VA_ARGS__)))

/// A float's is one instruction, which gives zero in place of a subnormal number.
KC_INLINE float power_of_two(float x) { return fast::exp2(x); }
KC_INLINE double power_of_two(double x) { return __builtin_exp2(x); }

/// A float's goes through that, and so loses a bit for each doubling of x.
KC_INLINE float exponential(float x) { return power_of_two(x * 1.44269504088896340736F); }
KC_INLINE double exponential(double x) { return __builtin_exp(x); }

/// A float's is one instruction, which needs subnormal numbers scaled up.
KC_INLINE float reciprocal_root(float x) {
  const bool is_tiny = __builtin_fabsf(x) < 0x1p-126F;
  return fast::rsqrt(is_tiny ? x * 0x1p24F : x) * (is_tiny ? 0x1p12F : 1);
}
KC_INLINE double reciprocal_root(double x) { return 1 / __builtin_sqrt(x); }

} // namespace detail

#define KC_TILE_FUNCTION(name, result)                                                             \
  template <detail::RealOperands T> KC_INLINE T name(const T &tile) {                              \
    return detail::unary([](auto x) { return result; }, tile);                                     \
  }
#define KC_TILE_UNARY(name) KC_TILE_FUNCTION(name, KC_REAL_CALL(name, x, x))
#define KC_TILE_BINARY(name)                                                                       \
  template <class A, class B>                                                                      \
    requires detail::RealOperands<A, B>                                                            \
  KC_INLINE auto name(const A &left, const B &right) {                                             \
    return detail::arithmetic([](auto a, auto b) { return KC_REAL_CALL(name, a, a, b); }, left,    \
                              right);                                                              \
  }
#define KC_TILE_TEST(name)                                                                         \
  template <detail::RealOperands T> KC_INLINE auto name(const T &tile) {                           \
    return detail::apply<bool, detail::ElementOf<T>>([](auto x) { return __builtin_##name(x); },   \
                                                     tile);                                        \
  }

// clang-format off
KC_TILE_UNARY(expm1) KC_TILE_UNARY(log) KC_TILE_UNARY(log2)
KC_TILE_UNARY(log10) KC_TILE_UNARY(log1p) KC_TILE_UNARY(sqrt) KC_TILE_UNARY(cbrt)
KC_TILE_UNARY(sin) KC_TILE_UNARY(cos) KC_TILE_UNARY(tan) KC_TILE_UNARY(asin) KC_TILE_UNARY(acos)
KC_TILE_UNARY(atan) KC_TILE_UNARY(sinh) KC_TILE_UNARY(cosh) KC_TILE_UNARY(tanh) KC_TILE_UNARY(erf)
KC_TILE_UNARY(erfc) KC_TILE_UNARY(floor) KC_TILE_UNARY(ceil) KC_TILE_UNARY(trunc)
KC_TILE_UNARY(round) KC_TILE_UNARY(rint)
KC_TILE_BINARY(pow) KC_TILE_BINARY(atan2) KC_TILE_BINARY(fmod) KC_TILE_BINARY(hypot)
KC_TILE_BINARY(copysign) KC_TILE_BINARY(fmax) KC_TILE_BINARY(fmin)
KC_TILE_TEST(isnan) KC_TILE_TEST(isinf) KC_TILE_TEST(isfinite)
KC_TILE_FUNCTION(exp2, detail::power_of_two(x))
KC_TILE_FUNCTION(exp, detail::exponential(x))
KC_TILE_FUNCTION(rsqrt, detail::reciprocal_root(x))
KC_TILE_FUNCTION(sigmoid, 1 / (1 + detail::exponential(-x)))

/// Also for integers, of which the least is its own absolute value.
template <detail::AnyTile T> KC_INLINE T abs(const T &tile) {
  // clang-format on
  if constexpr (detail::RealOperands<T>)
    return detail::unary([](auto x) { return __builtin_elementwise_abs(x); }, tile);
  else
    return kc::max(tile, std::is_signed_v<detail::ElementOf<T>> ? -tile : tile);
}

/// `a * b + c`, rounded once.
template <class A, class B, class C>
  requires detail::RealOperands<A, B, C>
KC_INLINE auto fma(const A &a, const B &b, const C &c) {
  using T = detail::ElementOf<decltype(a * b + c)>;
  return detail::apply<T, T>([](auto x, auto y, auto z) { return KC_REAL_CALL(fma, x, x, y, z); },
                             a, b, c);
}

#undef KC_REAL_CALL
#undef KC_TILE_FUNCTION
#undef KC_TILE_UNARY
#undef KC_TILE_BINARY
#undef KC_TILE_TEST

} // namespace kc
