// <cmath> and <complex> give on the device nearly what they give on the host.
// REQUIRES: libdevice
// RUN: %run %s

#include "agree.h"

#include <array>
#include <complex>

/// `f` gives an array of results, so that a failure names the function by its place in it.
template <class F>
void agree_each(F f, double tolerance, test::Location at = test::Location::current()) {
  const auto got = test::on_device(f, 64);
  for (int i = 0; i < 64; ++i)
    test::check_near(got[i], f(i), tolerance, at);
}

template <class T, class... V> std::array<T, sizeof...(V)> all(V... values) {
  return {static_cast<T>(values)...};
}

template <class T> void real_functions(double tolerance) {
  using namespace std;
  agree_each(
      [](int i) {
        const T x = T(i - 30) / 8, y = T(i % 7) + T(0.75), unit = x / 5;
        return all<T>(acos(unit), acosh(y + 1), asin(unit), asinh(x), atan(x), atan2(x, y),
                      atanh(unit), cbrt(x), cos(x), cosh(x), erf(x), erfc(x), exp(x), exp2(x),
                      expm1(x), hypot(x, y), hypot(x, y, unit), lgamma(y), log(x), log10(y),
                      log1p(y), log2(y), pow(y, x), pow(x, 3), sin(x), sinh(x), sqrt(x), tan(unit),
                      tanh(x), tgamma(y), lerp(x, y, unit));
      },
      tolerance);
  agree_each(
      [](int i) {
        constexpr T special[] = {0, -T(0), numeric_limits<T>::infinity(),
                                 numeric_limits<T>::denorm_min(), numeric_limits<T>::quiet_NaN()};
        const T x = T(i - 30) / 4, y = T(i % 7) + T(0.75), z = i < 5 ? special[i] : x;
        int exponent = 0, quotient = 0;
        T whole = 0;
        const T fraction = frexp(z, &exponent), part = modf(z, &whole);
        const T rest = remquo(x, y, &quotient);
        return all<T>(abs(z), ceil(z), copysign(y, z), fdim(z, y), floor(z), fma(x, y, x),
                      fmax(z, y), fmin(z, y), fmod(z, y), fpclassify(z), ilogb(y), isfinite(z),
                      isinf(z), isnan(z), isnormal(z), isless(z, y), isunordered(z, y),
                      ldexp(z, i - 9), llrint(x), llround(x), logb(z), lrint(x), lround(x), nan(""),
                      nearbyint(z), nextafter(z, y), remainder(z, y), rint(z), round(z),
                      scalbln(z, i), scalbn(z, -i), signbit(z), trunc(z), fraction, exponent, part,
                      whole, rest, quotient % 8, div(i, 7).rem);
      },
      0);
}

template <class T> void complex_functions(double tolerance) {
  using namespace std;
  agree_each(
      [](int i) {
        const complex<T> z(T(i % 8) / 2 - T(1.75), T(i >> 3) / 2 - T(1.5)), w(T(0.5), T(i % 3));
        const complex<T> results[] = {z * w,
                                      z / w,
                                      T(2) / z,
                                      conj(z),
                                      proj(z),
                                      exp(z),
                                      log(z),
                                      log10(z),
                                      sqrt(z),
                                      sin(z),
                                      cos(z),
                                      tan(z),
                                      sinh(z),
                                      cosh(z),
                                      tanh(z),
                                      asin(z),
                                      acos(z),
                                      atan(z),
                                      asinh(z),
                                      acosh(z),
                                      atanh(z),
                                      pow(z, w),
                                      pow(z, T(2)),
                                      pow(T(2), z),
                                      {abs(z), arg(z)},
                                      polar(norm(z), z.real()),
                                      complex<T>(pow(z, 3))};
        return bit_cast<array<T, 2 * size(results)>>(results);
      },
      tolerance);
}

int main() {
  real_functions<float>(2e-6);
  real_functions<double>(1e-14);
  complex_functions<float>(1e-5);
  complex_functions<double>(1e-13);
  agree_each(
      [](int i) {
        const double x = i / 64.0;
        return all<double>(std::beta(x + 1, 2.0), std::legendre(i % 5, x), std::hermite(i % 4, x),
                           std::laguerre(3, x), std::comp_ellint_1(x), std::cyl_bessel_j(1.0, x),
                           std::riemann_zeta(x + 2), std::sph_bessel(2, x));
      },
      1e-10);
  return test::finish();
}
