// The launch evaluates requirements as mathematics would.
// RUN: %run %s

#include "agree.h"

#include <climits>

using kc::Index;

template <class F, class T>
[[kc::kernel]] void guarded(F f, kc::DisjointSlice<int, 2> out, T a, T b) {
  f(out, a, b);
}

/// The error of a launch of 3 blocks of 32 threads, from its cause on; empty if there is none.
template <class F, class T> std::string refusal(F f, T a, T b) {
  auto out = test::stream().zeros<int>(4, 6);
  try {
    test::stream().launch<guarded<F, T>>(kc::Config{.grid = {3}, .block = {32}}, f, out,
                                         test::opaque(a), test::opaque(b));
  } catch (const kc::Error &error) {
    test::check(error.code() == kc::Errc::contract || error.code() == kc::Errc::bounds);
    const std::string message = error.what();
    return message.substr(message.find("': ") + 3);
  }
  test::stream().sync();
  return "";
}

void expect(const std::string &got, std::string_view want,
            test::Location at = test::Location::current()) {
  test::check(got.substr(0, got.find(", given")) == want, "got \"" + got + "\"", at);
}

int main() {
  auto product = [](auto out, auto a, auto b) { kc::require(a * b <= out.size()); };
  const char *too_large = "the requirement 'a * b <= out.size()' does not hold";
  expect(refusal(product, 4, 6), "");
  expect(refusal(product, 5, 5), too_large);
  expect(refusal(product, 1 << 16, 1 << 16), too_large);
  expect(refusal(product, 1L << 32, 1L << 32), too_large);
  expect(refusal(product, -(1L << 62), 7L), "");
  expect(refusal(product, 1U << 16, 1U << 16), "evaluating 'a * b <= out.size()' overflows");

  auto scaled = [](auto, int a, int b) {
    kc::require(a * 100000 * 100000 + INT_MAX + INT_MAX < b);
  };
  const char *not_below =
      "the requirement 'a * 100000 * 100000 + INT_MAX + INT_MAX < b' does not hold";
  expect(refusal(scaled, -1, 0), "");
  expect(refusal(scaled, 0, 0), not_below);
  expect(refusal(scaled, 1, INT_MAX), not_below);

  auto divides = [](auto, Index a, Index b) { kc::require(b < 0 || a % b == 0); };
  expect(refusal(divides, 12L, 4L), "");
  expect(refusal(divides, 12L, 5L), "the requirement 'b < 0 || a % b == 0' does not hold");
  expect(refusal(divides, 12L, 0L), "evaluating 'b < 0 || a % b == 0' divides by zero");

  auto covers = [](auto out, int a, int b) {
    if (a > 0)
      kc::require(kc::grid_dim().x * kc::block_dim().x >= b);
    for (int axis = 0; axis < 2; ++axis)
      kc::require(out.extent(axis) > a);
  };
  expect(refusal(covers, 1, 96), "");
  expect(refusal(covers, 0, 97), "");
  expect(refusal(covers, 1, 97),
         "the requirement 'kc::grid_dim().x * kc::block_dim().x >= b' does not hold");
  expect(refusal(covers, 4, 0), "the requirement 'out.extent(axis) > a' does not hold");
  return test::finish();
}
