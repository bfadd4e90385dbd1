// A counter that hands out indices is checked for overflow at all its additions, in one sense.
// RUN: %kernelc run -I%inputs %s | FileCheck %s
// RUN: %kernelc run --sanitize -I%inputs %s | FileCheck %s
// CHECK: PASSED
#include "check.h"

#include <limits>

template <class T>
[[kc::kernel, kc::block(8)]] void draw(kc::AtomicSlice<T> counter, kc::DisjointSlice<int> out,
                                       T skip) {
  const T ticket = counter[0].fetch_add(1);
  if (ticket < T(out.size()))
    out[kc::Index(ticket)] = 1;
  if (kc::thread_idx().x % 5 == 1)
    counter[0].fetch_add(skip);
}

template <class T> static void check_wrapping(kc::Stream &stream) {
  auto out = stream.zeros<int>(16);
  auto run = [&](T skip) {
    auto counter = stream.zeros<T>(1);
    stream.launch<draw<T>>(kc::Grid{1}, counter, out, skip);
    return stream.download(counter)[0];
  };
  test::check_equal(run(3), T(14));
  // Two skips bring the counter round to a ticket that it has given out.
  constexpr T half = std::numeric_limits<std::make_signed_t<T>>::max() - 2;
  test::check_throws(kc::Errc::bounds, "a counter that hands out indices", [&] { run(half); });
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check_wrapping<int>(stream);
  check_wrapping<unsigned>(stream);
  check_wrapping<std::int64_t>(stream);
  check_wrapping<std::uint64_t>(stream);
  return test::finish();
}
