// Helpers for the tests that execute kernels. `main` ends with `return test::finish();`.
#pragma once

#include <kc/kc.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace test {

using Location = std::source_location;

inline int checks = 0, failures = 0;

/// A failure is printed and counted, and the test goes on.
inline bool check(bool holds, std::string_view what = "check", Location at = Location::current()) {
  ++checks;
  // A loop over a wrong tensor must not bury the first message.
  if (!holds && ++failures <= 20)
    std::printf("%s:%u: FAILED: %s\n", at.file_name(), at.line(), std::string(what).c_str());
  return holds;
}

namespace detail {

template <class T> double to_double(const T &value) {
  if constexpr (std::is_arithmetic_v<T>)
    return static_cast<double>(value);
  else
    return static_cast<float>(value);
}

template <class T> std::string show(const T &value) {
  if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (requires { static_cast<float>(value); }) {
    char text[32];
    std::snprintf(text, sizeof text, "%.17g", to_double(value));
    return text;
  } else {
    return "(an object)";
  }
}

/// Compares two values, or two vectors up to their first difference.
template <class A, class B, class Same>
bool compare(const A &got, const B &want, Same same, Location at) {
  if constexpr (requires { got.size() == want.size(); }) {
    if (got.size() != want.size())
      return check(false, show(got.size()) + " elements, expected " + show(want.size()), at);
    for (std::size_t i = 0; i < got.size(); ++i)
      if (!same(got[i], want[i]))
        return check(false,
                     "element " + show(i) + " is " + show(got[i]) + ", expected " + show(want[i]),
                     at);
  } else if (!same(got, want)) {
    return check(false, "got " + show(got) + ", expected " + show(want), at);
  }
  return check(true);
}

} // namespace detail

/// For two values or two vectors.
template <class A, class B = A>
bool check_equal(const A &got, const B &want, Location at = Location::current()) {
  return detail::compare(got, want, [](const auto &a, const auto &b) { return a == b; }, at);
}

/// For two numbers or two vectors. The tolerance is relative above 1 and absolute below; an
/// infinity or a NaN matches only its like.
template <class A, class B = A>
bool check_near(const A &got, const B &want, double tolerance = 1e-5,
                Location at = Location::current()) {
  auto near = [=](const auto &a, const auto &b) {
    const double x = detail::to_double(a), y = detail::to_double(b);
    if (!std::isfinite(y))
      return x == y || (std::isnan(x) && std::isnan(y));
    return std::abs(x - y) <= tolerance * std::fmax(1, std::abs(y));
  };
  return detail::compare(got, want, near, at);
}

/// `action` must throw a `kc::Error` with this code, whose message contains `text`.
template <class Action>
bool check_throws(kc::Errc code, std::string_view text, Action action,
                  Location at = Location::current()) {
  try {
    action();
  } catch (const kc::Error &error) {
    const std::string message = error.what();
    return check(error.code() == code && message.find(text) != std::string::npos,
                 "another error was thrown: " + message, at);
  }
  return check(false, "nothing was thrown", at);
}

/// Uniform in [low, high), and the same in every run of a test.
template <class T = float> std::vector<T> random(kc::Index count, double low, double high) {
  static std::mt19937_64 engine(1);
  std::vector<T> values;
  values.reserve(count);
  for (kc::Index i = 0; i < count; ++i) {
    const double value = low + (high - low) * std::ldexp(static_cast<double>(engine() >> 11), -53);
    values.push_back(static_cast<T>(std::is_integral_v<T> ? std::floor(value) : value));
  }
  return values;
}

/// Floats in [-1, 1), or integers in [0, 100).
template <class T = float> std::vector<T> random(kc::Index count) {
  return std::is_integral_v<T> ? random<T>(count, 0, 100) : random<T>(count, -1, 1);
}

/// Hides a value from every compile-time check.
template <class T> T opaque(T value) {
  volatile T hidden = value;
  return hidden;
}

/// Prints the verdict and returns the exit status. A test that checked nothing fails.
inline int finish() {
  if (failures > 0 || checks == 0) {
    std::printf("FAILED: %d of %d checks\n", failures, checks);
    return 1;
  }
  std::printf("PASSED: %d checks\n", checks);
  return 0;
}

} // namespace test
