// CUDA's names for mathematical functions that C++ lacks. They work on the host too.
#pragma once

#include <kc/device/fast.h>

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

// These are templates, so that a program's own function of the same name comes first.
namespace kc::cuda_math {

template <int = 0> KC_INLINE float rsqrtf(float x) {
  const bool is_subnormal = __builtin_fabsf(x) < 0x1p-126F;
  return fast::rsqrt(is_subnormal ? x * 0x1p24F : x) * (is_subnormal ? 0x1p12F : 1);
}
template <int = 0> KC_INLINE double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
template <int = 0> KC_INLINE float rcbrtf(float x) { return 1 / __builtin_cbrtf(x); }
template <int = 0> KC_INLINE float normcdff(float x) { return __builtin_erfcf(x * -0.707106781F) / 2; }
template <int = 0> KC_INLINE float __fdividef(float x, float y) { return fast::divide(x, y); }
template <int = 0> KC_INLINE float __saturatef(float x) { return __builtin_fminf(__builtin_fmaxf(x, 0), 1); }
template <int = 0> KC_INLINE float __frcp_rn(float x) { return 1 / x; }
template <int = 0> KC_INLINE float __fsqrt_rn(float x) { return __builtin_sqrtf(x); }
template <int = 0> KC_INLINE float __fmaf_rn(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
template <int = 0> KC_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
template <int = 0> KC_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
template <int = 0> KC_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
template <int = 0> KC_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
template <int = 0> KC_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
template <int = 0> KC_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
template <int = 0> KC_INLINE int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
template <int = 0> KC_INLINE int __ffs(int x) { return __builtin_ffs(x); }
template <int = 0> KC_INLINE unsigned __umulhi(unsigned x, unsigned y) { return std::uint64_t{x} * y >> 32; }

} // namespace kc::cuda_math

using namespace kc::cuda_math; // NOLINT(google-global-names-in-headers, google-build-using-namespace)
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
