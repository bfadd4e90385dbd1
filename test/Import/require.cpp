// The launch evaluates requirements as mathematics would.
// RUN: %run %s

#include "agree.h"

#include <climits>

using kc::Index;

template <class F, class T>
[[kc::kernel]] void guarded(F f, kc::DisjointSlice<int, 2> out, T a, T b) {
  f(out, a, b);
}

[[kc::kernel]] void reads_last(kc::Slice<char> in) {
  if (in[in.size() - 1] != 0)
    __builtin_trap();
}

bool is_small(int a, int b) { return a * b / 2 <= INT_MAX / 2; }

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

  // Modulo 2^32, each of these would be decided before the launch.
  auto vanishes = [](auto, int a, int b) { kc::require(a * 65536 * 65536 <= b); };
  expect(refusal(vanishes, 0, 0), "");
  expect(refusal(vanishes, 1, 5), "the requirement 'a * 65536 * 65536 <= b' does not hold");
  auto apart = [](auto, int a, int b) { kc::require(65536 * a * (b * 65536) == 0); };
  expect(refusal(apart, 1, 1), "the requirement '65536 * a * (b * 65536) == 0' does not hold");
  auto cancels = [](auto, int a, int b) { kc::require(a + INT_MIN + INT_MIN == b || !b); };
  expect(refusal(cancels, 3, 3),
         "the requirement 'a + INT_MIN + INT_MIN == b || !b' does not hold");
  auto chosen = [](auto, int a, int b) { kc::require((a > 0 ? 1 << 16 : 0) * 65536 <= b); };
  expect(refusal(chosen, 1, 0),
         "the requirement '(a > 0 ? 1 << 16 : 0) * 65536 <= b' does not hold");
  auto wraps = [](auto, unsigned a, unsigned b) { kc::require(a * 65536U * 65536U <= b); };
  expect(refusal(wraps, 1U, 0U), "evaluating 'a * 65536U * 65536U <= b' overflows");
  auto fits = [](auto, int a, int b) { kc::require(a * b <= INT_MAX); };
  expect(refusal(fits, 1 << 15, 1 << 15), "");
  expect(refusal(fits, 1 << 16, 1 << 15), "the requirement 'a * b <= INT_MAX' does not hold");
  auto helped = [](auto, int a, int b) { kc::require(is_small(a, b)); };
  expect(refusal(helped, 1 << 15, 1 << 15), "");
  expect(refusal(helped, 1 << 16, 1 << 16), "the requirement 'is_small(a, b)' does not hold");

  // The proofs assume that no extent reaches 2^62, which a broadcast could.
  auto one = test::stream().zeros<char>(1);
  const Index longest = (Index{1} << 62) - 1;
  test::stream().launch<reads_last>(kc::Grid{1}, one.broadcast(0, longest));
  test::check_throws(kc::Errc::contract, "'in' has an extent of 4611686018427387904", [&] {
    test::stream().launch<reads_last>(kc::Grid{1}, one.broadcast(0, longest + 1));
  });
  char elsewhere = 0;
  test::check_throws(kc::Errc::contract, "the limit is 2^62 - 1", [&] {
    test::stream().launch<reads_last>(kc::Grid{1},
                                      test::stream().unsafe_borrow(&elsewhere, longest + 1));
  });
  test::stream().sync();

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
