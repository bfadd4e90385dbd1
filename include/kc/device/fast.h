// Single-precision functions at the hardware's speed, and with its accuracy. They take subnormal
// numbers for zero. The CPU device computes them more exactly.
#pragma once

#include <kc/device/markers.h>

namespace kc::detail {

KC_INLINE float approximate(Approximation function, float x) {
  return __kc_approximate(static_cast<int>(function), x);
}

} // namespace kc::detail

namespace kc::fast {

KC_INLINE float exp2(float x) { return detail::approximate(detail::Approximation::exp2, x); }
KC_INLINE float log2(float x) { return detail::approximate(detail::Approximation::log2, x); }
KC_INLINE float sin(float x) { return detail::approximate(detail::Approximation::sin, x); }
KC_INLINE float cos(float x) { return detail::approximate(detail::Approximation::cos, x); }
KC_INLINE float tanh(float x) { return detail::approximate(detail::Approximation::tanh, x); }
KC_INLINE float sqrt(float x) { return detail::approximate(detail::Approximation::sqrt, x); }
KC_INLINE float rsqrt(float x) { return detail::approximate(detail::Approximation::rsqrt, x); }
KC_INLINE float reciprocal(float x) {
  return detail::approximate(detail::Approximation::reciprocal, x);
}

KC_INLINE float exp(float x) { return exp2(x * 1.44269504F); }
KC_INLINE float log(float x) { return log2(x) * 0.693147181F; }
KC_INLINE float divide(float x, float y) { return x * reciprocal(y); }
KC_INLINE float tan(float x) { return divide(sin(x), cos(x)); }
/// For a positive `x`.
KC_INLINE float pow(float x, float y) { return exp2(y * log2(x)); }

} // namespace kc::fast
