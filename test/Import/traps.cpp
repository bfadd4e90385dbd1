// Every failure in a kernel reaches the host with its kernel, line, index and extent.
// A trap ends a GPU's context, so each runs in a process of its own.
// With the proof, most of these would be found at the launch and never reach the kernel.
// RUN: %run %s --unsafe-skip-proof

#include "check.h"

#include <array>
#include <cassert>
#include <climits>
#include <optional>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>
#include <variant>

using kc::Errc;
using Out = kc::DisjointSlice<int>;

template <class F>
[[kc::kernel, kc::block(64)]] void run(F f, kc::Slice<int, 2> in, Out out, int n) {
  auto i = kc::index_1d();
  if (int *slot = out.get_mut(i))
    *slot = f(in, i == 37 ? n : 1);
}

template <class Action> void in_child(Action action, test::Location at) {
  std::fflush(stdout);
  if (fork() == 0) {
    test::failures = 0;
    kc::Stream stream = kc::Device::open().new_stream();
    action(stream);
    std::fflush(stdout);
    _exit(test::failures);
  }
  int status = 1;
  wait(&status);
  test::check(status == 0, "the child's checks", at);
}

/// `f` must pass with 1 and fail with `n`, on the line of the call.
template <class F>
void fails(F f, int n, Errc code, const std::string &cause,
           test::Location at = test::Location::current()) {
  in_child(
      [&](kc::Stream &stream) {
        auto in = stream.zeros<int>(3, 5);
        auto out = stream.zeros<int>(100);
        stream.launch<run<F>>(kc::cover(100), f, in, out, 1);
        stream.sync();
        stream.launch<run<F>>(kc::cover(100), f, in, out, n);
        const std::string place = "traps.cpp:" + std::to_string(at.line());
        test::check_throws(
            code, place + ": kernel 'run<(lambda)>': " + cause, [&] { stream.sync(); }, at);
      },
      at);
}

[[kc::kernel, kc::block(64)]] void unguarded(Out out) { *out.get_mut(kc::index_1d()) = 1; }
constexpr int unguarded_line = __LINE__ - 1;

constexpr int primes[] = {2, 3, 5, 7};
struct Pair {
  int first[2], second[2];
};

int main() {
  // clang-format off
  fails([](auto in, int n) { return in(n, 0); }, 3, Errc::bounds, "index 3 is outside axis 0 of 'in', whose extent is 3");
  fails([](auto in, int n) { return in(0, n); }, -1, Errc::bounds, "index -1 is outside axis 1 of 'in', whose extent is 5");
  fails([](auto in, int n) { return (&in(0, 2))[n]; }, 3, Errc::bounds, "index 5 is outside axis 1 of 'in', whose extent is 5");
  fails([](auto, int n) { int row[3] = {n}; return row[n]; }, 3, Errc::bounds, "index 3 is outside 'row', whose extent is 3");
  fails([](auto, int n) { int row[3] = {n}, *p = row; return *(p + n); }, -1, Errc::bounds, "an access at byte -4 is outside 'row', which has 12 bytes");
  fails([](auto, int n) { Pair pair{{n}, {n}}; return pair.first[n]; }, 2, Errc::bounds, "index 2 is outside 'pair', whose extent is 2");
  fails([](auto, int n) { std::array<int, 3> row{n}; return row[n]; }, 4, Errc::bounds, "index 4 is outside an array, whose extent is 3");
  fails([](auto, int n) { return primes[n]; }, 4, Errc::bounds, "index 4 is outside 'primes', whose extent is 4");
  fails([](auto, int n) { int *places[] = {nullptr, &n}; return *places[n]; }, 0, Errc::bounds, "a null or invalid pointer was followed");
  fails([](auto, int n) { return 7 / n; }, 0, Errc::bounds, "an integer was divided by zero");
  fails([](auto in, int n) { return in(0, 7U % n); }, 0, Errc::bounds, "an integer was divided by zero");
  fails([](auto, int n) { return INT_MIN % n; }, -1, Errc::bounds, "the least integer was divided by -1");
  fails([](auto, int n) { if (n > 1) throw std::invalid_argument("n is " + std::to_string(n)); return n; }, 2, Errc::trap, "'std::invalid_argument' was thrown");
  fails([](auto, int n) { try { return n > 1 ? throw n : n; } catch (...) { return 0; } }, 2, Errc::trap, "'int' was thrown");
  fails([](auto, int n) { assert(n > 0 && n < 9); return n; }, 9, Errc::trap, "assertion 'n > 0 && n < 9' failed");
  fails([](auto, int n) { return std::array{1, 2}.at(n); }, 2, Errc::trap, "'std::out_of_range' was thrown");
  fails([](auto, int n) { return (n ? std::optional(n) : std::nullopt).value(); }, 0, Errc::trap, "'std::bad_optional_access' was thrown");
  fails([](auto, int n) { std::variant<int, char> v; if (!n) v = 'x'; return std::get<0>(v); }, 0, Errc::trap, "'std::bad_variant_access' was thrown");
  fails([](auto, int n) { if (n != 1) __builtin_unreachable(); return n; }, 0, Errc::trap, "code that should be unreachable was reached");
  fails([](auto, int n) { __builtin_assume(n == 1); return primes[n]; }, 2, Errc::trap, "an assumption is false");
  fails([](auto, int n) { while (n != 1) if (n++ == 9) std::abort(); return n; }, 5, Errc::trap, "'abort' was called");
  // clang-format on
  in_child(
      [](kc::Stream &stream) {
        auto out = stream.zeros<int>(63);
        test::check_throws(Errc::bounds,
                           std::to_string(unguarded_line) + ": kernel 'unguarded': a null pointer",
                           [&] {
                             stream.launch<unguarded>(kc::Grid{test::opaque(1)}, out);
                             stream.sync();
                           });
      },
      test::Location::current());
  return test::finish();
}
