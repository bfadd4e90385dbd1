// The parts of the C library that the allocation-free C++ library calls, and that libdevice lacks
// or passes pointers to. It is inlined and checked like the user's own code.

#include "Complex.h"
#include "Strings.h"

template <class Real> static Real remainderAndQuotient(Real x, Real y, int *quotient) {
  // The low three bits of the quotient survive a reduction by 8y, and then it is small and exact.
  const Real divisor = real::fabs(y);
  const Real reduced = real::fmod(real::fabs(x), 8 * divisor);
  const Real whole = real::rint((reduced - real::remainder(reduced, divisor)) / divisor);
  const int bits = __builtin_isnan(whole) ? 0 : static_cast<int>(whole) & 7;
  *quotient = __builtin_signbit(x) == __builtin_signbit(y) ? bits : -bits;
  return real::remainder(x, y);
}

static int clampToInt(long value) {
  constexpr long limit = 1L << 30;
  return static_cast<int>(
      __builtin_elementwise_max(-limit, __builtin_elementwise_min(value, limit)));
}

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): the C library's names.
extern "C" {

int abs(int value) { return __builtin_abs(value); }
long labs(long value) { return __builtin_labs(value); }
long long llabs(long long value) { return __builtin_llabs(value); }

#define KC_DIVISION(name, Integer)                                                                 \
  struct name##_t {                                                                                \
    Integer quot, rem;                                                                             \
  };                                                                                               \
  name##_t name(Integer a, Integer b) { return {a / b, a % b}; }
KC_DIVISION(div, int)
KC_DIVISION(ldiv, long)
KC_DIVISION(lldiv, long long)

#define KC_REAL_FUNCTIONS(Real, f)                                                                 \
  Real frexp##f(Real x, int *exponent) { return __builtin_frexp##f(x, exponent); }                 \
  Real modf##f(Real x, Real *whole) { return __builtin_modf##f(x, whole); }                        \
  Real remquo##f(Real x, Real y, int *quotient) { return remainderAndQuotient(x, y, quotient); }   \
  Real scalbln##f(Real x, long exponent) { return __builtin_scalbn##f(x, clampToInt(exponent)); }  \
  Real nan##f(const char *) { return __builtin_nan##f(""); }                                       \
  long lrint##f(Real x) { return __builtin_llrint##f(x); }                                         \
  long lround##f(Real x) { return __builtin_llround##f(x); }                                       \
  void sincos##f(Real x, Real *sine, Real *cosine) {                                               \
    *sine = real::sin(x);                                                                          \
    *cosine = real::cos(x);                                                                        \
  }
KC_REAL_FUNCTIONS(float, f)
KC_REAL_FUNCTIONS(double, )

#define KC_COMPLEX_UNARY(name, Real, f)                                                            \
  _Complex Real c##name##f(_Complex Real z) { return pack(name(unpack<Real>(z))); }
// clang-format off
#define KC_COMPLEX_FUNCTIONS(Real, f, mode)                                                        \
  _Complex Real __mul##mode##3(Real a, Real b, Real c, Real d) {                                   \
    return pack(multiply<Real>({a, b}, {c, d}));                                                   \
  }                                                                                                \
  _Complex Real __div##mode##3(Real a, Real b, Real c, Real d) {                                   \
    return pack(divide<Real>({a, b}, {c, d}));                                                     \
  }                                                                                                \
  _Complex Real cpow##f(_Complex Real z, _Complex Real w) {                                        \
    return pack(pow(unpack<Real>(z), unpack<Real>(w)));                                            \
  }                                                                                                \
  Real cabs##f(_Complex Real z) { return real::hypot(__real__ z, __imag__ z); }                    \
  Real carg##f(_Complex Real z) { return real::atan2(__imag__ z, __real__ z); }                    \
  KC_COMPLEX_UNARY(exp, Real, f) KC_COMPLEX_UNARY(log, Real, f) KC_COMPLEX_UNARY(sqrt, Real, f)    \
  KC_COMPLEX_UNARY(sin, Real, f) KC_COMPLEX_UNARY(sinh, Real, f) KC_COMPLEX_UNARY(asin, Real, f)   \
  KC_COMPLEX_UNARY(cos, Real, f) KC_COMPLEX_UNARY(cosh, Real, f) KC_COMPLEX_UNARY(acos, Real, f)   \
  KC_COMPLEX_UNARY(tan, Real, f) KC_COMPLEX_UNARY(tanh, Real, f) KC_COMPLEX_UNARY(atan, Real, f)   \
  KC_COMPLEX_UNARY(asinh, Real, f) KC_COMPLEX_UNARY(acosh, Real, f)                                \
  KC_COMPLEX_UNARY(atanh, Real, f) KC_COMPLEX_UNARY(proj, Real, f)
// clang-format on
KC_COMPLEX_FUNCTIONS(float, f, sc)
KC_COMPLEX_FUNCTIONS(double, , dc)
}
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
