// Complex functions from real ones. Products and quotients keep infinities as C's Annex G asks; the
// other functions are meant for finite arguments.
#pragma once

namespace real {
#define KC_OVERLOAD(name)                                                                          \
  template <class... Rest> static float name(float x, Rest... rest) {                              \
    return __builtin_##name##f(x, rest...);                                                        \
  }                                                                                                \
  template <class... Rest> static double name(double x, Rest... rest) {                            \
    return __builtin_##name(x, rest...);                                                           \
  }
// clang-format off
KC_OVERLOAD(asinh) KC_OVERLOAD(atan2) KC_OVERLOAD(copysign) KC_OVERLOAD(cos) KC_OVERLOAD(cosh)
KC_OVERLOAD(exp) KC_OVERLOAD(fabs) KC_OVERLOAD(fmax) KC_OVERLOAD(fmod) KC_OVERLOAD(hypot)
KC_OVERLOAD(ilogb) KC_OVERLOAD(log) KC_OVERLOAD(log1p) KC_OVERLOAD(remainder) KC_OVERLOAD(rint)
KC_OVERLOAD(scalbn) KC_OVERLOAD(sin) KC_OVERLOAD(sinh) KC_OVERLOAD(sqrt)
// clang-format on
#undef KC_OVERLOAD
} // namespace real

template <class Real> struct Complex {
  Real re, im;

  bool isInfinite() const { return __builtin_isinf(re) || __builtin_isinf(im); }
  bool isNan() const { return __builtin_isnan(re) && __builtin_isnan(im); }
  Complex timesI() const { return {-im, re}; }
  Complex overI() const { return {im, -re}; }
  Complex scaled(Real factor) const { return {re * factor, im * factor}; }
  Complex times(Complex w) const { return {re * w.re - im * w.im, re * w.im + im * w.re}; }

  /// An infinity's direction, or else the number with zeros for its NaNs.
  Complex direction() const {
    auto part = [this](Real x) {
      if (isInfinite() || __builtin_isnan(x))
        return real::copysign(__builtin_isinf(x) ? Real(1) : Real(0), x);
      return x;
    };
    return {part(re), part(im)};
  }
};

template <class Real, class Packed> static Complex<Real> unpack(Packed z) {
  return {__real__ z, __imag__ z};
}
template <class Real> static auto pack(Complex<Real> z) { return __builtin_complex(z.re, z.im); }

template <class Real> static Complex<Real> multiply(Complex<Real> z, Complex<Real> w) {
  const Complex<Real> product = z.times(w);
  if (!product.isNan() || !(z.isInfinite() || w.isInfinite()))
    return product;
  return z.direction().times(w.direction()).scaled(__builtin_inff());
}

template <class Real> static Complex<Real> divide(Complex<Real> z, Complex<Real> w) {
  const Real largest = real::fmax(real::fabs(w.re), real::fabs(w.im));
  if (largest == 0)
    return z.scaled(real::copysign(Real(__builtin_inff()), w.re));
  if (z.isInfinite() != w.isInfinite()) {
    const Complex<Real> conjugate{w.re, -w.im};
    return z.isInfinite() ? z.direction().times(conjugate).scaled(__builtin_inff())
                          : z.times(conjugate.direction()).scaled(0);
  }
  // Scaling by a power of two keeps the norm from overflowing or vanishing.
  const int exponent = __builtin_isfinite(largest) ? -real::ilogb(largest) : 0;
  const Complex<Real> conjugate{real::scalbn(w.re, exponent), -real::scalbn(w.im, exponent)};
  const Real norm = conjugate.re * conjugate.re + conjugate.im * conjugate.im;
  const Complex<Real> product = z.times(conjugate);
  return {real::scalbn(product.re / norm, exponent), real::scalbn(product.im / norm, exponent)};
}

template <class Real> static Complex<Real> proj(Complex<Real> z) {
  return z.isInfinite() ? Complex<Real>{__builtin_inff(), real::copysign(Real(0), z.im)} : z;
}

template <class Real> static Complex<Real> exp(Complex<Real> z) {
  const Real radius = real::exp(z.re);
  return {radius * real::cos(z.im), z.im == 0 ? z.im : radius * real::sin(z.im)};
}

template <class Real> static Complex<Real> log(Complex<Real> z) {
  return {real::log(real::hypot(z.re, z.im)), real::atan2(z.im, z.re)};
}

template <class Real> static Complex<Real> pow(Complex<Real> z, Complex<Real> w) {
  if (z.re == 0 && z.im == 0 && w.re >= 0)
    return {w.re == 0 && w.im == 0 ? Real(1) : Real(0), 0};
  return exp(w.times(log(z)));
}

template <class Real> static Complex<Real> sqrt(Complex<Real> z) {
  if (z.re == 0 && z.im == 0)
    return {0, z.im};
  const Real larger = real::sqrt(real::fabs(z.re) / 2 + real::hypot(z.re / 2, z.im / 2));
  const Real smaller = real::fabs(z.im) / (2 * larger);
  return {z.re >= 0 ? larger : smaller, real::copysign(z.re >= 0 ? smaller : larger, z.im)};
}

template <class Real> static Complex<Real> sinh(Complex<Real> z) {
  return {real::sinh(z.re) * real::cos(z.im), real::cosh(z.re) * real::sin(z.im)};
}

template <class Real> static Complex<Real> cosh(Complex<Real> z) {
  return {real::cosh(z.re) * real::cos(z.im), real::sinh(z.re) * real::sin(z.im)};
}

template <class Real> static Complex<Real> tanh(Complex<Real> z) {
  const Real sine = real::sin(z.im);
  const Real cosine = real::cos(z.im);
  if (real::fabs(z.re) > 20) // The real part has rounded to 1, and the squares may overflow.
    return {real::copysign(Real(1), z.re), 4 * sine * cosine * real::exp(-2 * real::fabs(z.re))};
  const Real hyperbolic = real::sinh(z.re);
  const Real norm = hyperbolic * hyperbolic + cosine * cosine;
  return {hyperbolic * real::cosh(z.re) / norm, sine * cosine / norm};
}

// The inverses take roots of 1 - z and 1 + z apart, which puts the branch cuts where they belong.

template <class Real> static Complex<Real> asin(Complex<Real> z) {
  const Complex<Real> below = sqrt<Real>({1 - z.re, -z.im});
  const Complex<Real> above = sqrt<Real>({1 + z.re, z.im});
  return {real::atan2(z.re, below.re * above.re - below.im * above.im),
          real::asinh(below.re * above.im - below.im * above.re)};
}

template <class Real> static Complex<Real> acos(Complex<Real> z) {
  const Complex<Real> below = sqrt<Real>({1 - z.re, -z.im});
  const Complex<Real> above = sqrt<Real>({1 + z.re, z.im});
  return {2 * real::atan2(below.re, above.re),
          real::asinh(above.re * below.im - above.im * below.re)};
}

template <class Real> static Complex<Real> acosh(Complex<Real> z) {
  const Complex<Real> angle = acos(z);
  return {real::fabs(angle.im), real::copysign(angle.re, z.im)};
}

template <class Real> static Complex<Real> atanh(Complex<Real> z) {
  const Real x = real::fabs(z.re);
  const Real distance = (1 - x) * (1 - x) + z.im * z.im;
  return {real::copysign(real::log1p(4 * x / distance) / 4, z.re),
          real::atan2(2 * z.im, (1 - x) * (1 + x) - z.im * z.im) / 2};
}

template <class Real> static Complex<Real> sin(Complex<Real> z) { return sinh(z.timesI()).overI(); }
template <class Real> static Complex<Real> cos(Complex<Real> z) { return cosh(z.timesI()); }
template <class Real> static Complex<Real> tan(Complex<Real> z) { return tanh(z.timesI()).overI(); }
template <class Real> static Complex<Real> asinh(Complex<Real> z) {
  return asin(z.timesI()).overI();
}
template <class Real> static Complex<Real> atan(Complex<Real> z) {
  return atanh(z.timesI()).overI();
}
