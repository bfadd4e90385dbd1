// CUDA's names for mathematical functions that C++ lacks. They work on the host too.
#pragma once

#include <kc/device/fast.h>

#include <concepts>

// The C library's header declares these, and its library has none of them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#ifndef __CUDACC__
extern "C" {
KC_INLINE float __expf(float x) noexcept { return kc::fast::exp(x); }
KC_INLINE float __exp10f(float x) noexcept { return kc::fast::exp2(x * 3.32192809F); }
KC_INLINE float __logf(float x) noexcept { return kc::fast::log(x); }
KC_INLINE float __log2f(float x) noexcept { return kc::fast::log2(x); }
KC_INLINE float __log10f(float x) noexcept { return kc::fast::log2(x) * 0.301029996F; }
KC_INLINE float __sinf(float x) noexcept { return kc::fast::sin(x); }
KC_INLINE float __cosf(float x) noexcept { return kc::fast::cos(x); }
KC_INLINE float __tanf(float x) noexcept { return kc::fast::tan(x); }
KC_INLINE float __tanhf(float x) noexcept { return kc::fast::tanh(x); }
KC_INLINE float __powf(float x, float y) noexcept { return kc::fast::pow(x, y); }
KC_INLINE void __sincosf(float x, float *sine, float *cosine) noexcept {
  *sine = kc::fast::sin(x);
  *cosine = kc::fast::cos(x);
}
}

namespace kc::detail {

KC_INLINE float rsqrt_with_subnormals(float x) {
  const bool is_subnormal = __builtin_fabsf(x) < 0x1p-126F;
  return fast::rsqrt(is_subnormal ? x * 0x1p24F : x) * (is_subnormal ? 0x1p12F : 1);
}

/// A parameter that takes a conversion, so that any function of the program's own comes first.
template <class T> struct Given {
  template <std::convertible_to<T> From> KC_INLINE Given(From from) : value(static_cast<T>(from)) {}
  KC_INLINE operator T() const { return value; }
  T value;
};
struct JustFloat {
  KC_INLINE JustFloat(std::same_as<float> auto from) : value(from) {}
  float value;
};
struct NoFloat {
  template <std::convertible_to<double> From>
    requires(!std::same_as<From, float>)
  KC_INLINE NoFloat(From from) : value(static_cast<double>(from)) {}
  double value;
};

} // namespace kc::detail

namespace kc::cuda_math {

#define KC_UNARY(Result, name, T, expression)                                                      \
  template <int = 0> KC_INLINE Result name(detail::Given<T> given) {                               \
    const T x = given;                                                                             \
    return expression;                                                                             \
  }
#define KC_BINARY(T, name, expression)                                                             \
  template <int = 0> KC_INLINE T name(detail::Given<T> first, detail::Given<T> second) {           \
    const T x = first, y = second;                                                                 \
    return expression;                                                                             \
  }
// clang-format off
KC_UNARY(float, rsqrtf, float, detail::rsqrt_with_subnormals(x))
KC_UNARY(float, rcbrtf, float, 1 / __builtin_cbrtf(x))
KC_UNARY(float, normcdff, float, __builtin_erfcf(x * -0.707106781F) / 2)
KC_UNARY(float, __saturatef, float, __builtin_fminf(__builtin_fmaxf(x, 0), 1))
KC_UNARY(float, __frcp_rn, float, 1 / x)
KC_UNARY(float, __fsqrt_rn, float, __builtin_sqrtf(x))
KC_UNARY(int, __float_as_int, float, __builtin_bit_cast(int, x))
KC_UNARY(unsigned, __float_as_uint, float, __builtin_bit_cast(unsigned, x))
KC_UNARY(float, __int_as_float, int, __builtin_bit_cast(float, x))
KC_UNARY(float, __uint_as_float, unsigned, __builtin_bit_cast(float, x))
KC_UNARY(int, __popc, unsigned, __builtin_popcount(x))
KC_UNARY(int, __popcll, unsigned long long, __builtin_popcountll(x))
KC_UNARY(int, __clz, int, x == 0 ? 32 : __builtin_clz(x))
KC_UNARY(int, __clzll, long long, x == 0 ? 64 : __builtin_clzll(x))
KC_UNARY(int, __ffs, int, __builtin_ffs(x))
KC_UNARY(int, __ffsll, long long, __builtin_ffsll(x))
#ifdef __clang__
KC_UNARY(unsigned, __brev, unsigned, __builtin_bitreverse32(x))
KC_UNARY(unsigned long long, __brevll, unsigned long long, __builtin_bitreverse64(x))
#endif
KC_BINARY(float, __fdividef, fast::divide(x, y))
KC_BINARY(int, __mulhi, static_cast<int>(std::int64_t{x} * y >> 32))
KC_BINARY(unsigned, __umulhi, std::uint64_t{x} * y >> 32)
KC_BINARY(unsigned, __umul24, (x & 0xFFFFFF) * (y & 0xFFFFFF))
// clang-format on
#undef KC_UNARY
#undef KC_BINARY

template <int = 0> KC_INLINE float rsqrt(detail::JustFloat x) {
  return detail::rsqrt_with_subnormals(x.value);
}
template <int = 0> KC_INLINE double rsqrt(detail::NoFloat x) { return 1 / __builtin_sqrt(x.value); }
template <int = 0>
KC_INLINE float __fmaf_rn(detail::Given<float> x, detail::Given<float> y, detail::Given<float> z) {
  return __builtin_fmaf(x, y, z);
}

} // namespace kc::cuda_math

using namespace kc::cuda_math;
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
