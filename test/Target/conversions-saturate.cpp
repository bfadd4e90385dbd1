// A float that an integer cannot hold still converts to one value in all threads: the nearest.
// RUN: %run %s -O0
#include "check.h"

#include <kc/kc.h>

#include <limits>

template <class T>
[[kc::kernel, kc::block(64)]] void convert(kc::DisjointSlice<T> out, double given) {
  const double folded = 1e300;
  out[2 * kc::index_1d()] = static_cast<T>(folded * 0.5);
  out[2 * kc::index_1d() + 1] = static_cast<T>(given);
}

template <class T> static void check_conversions(kc::Stream &stream) {
  auto check = [&](double given, T expected) {
    auto out = stream.zeros<T>(128);
    stream.launch<convert<T>>(kc::Grid{1}, out, given);
    const std::vector<T> values = stream.download(out);
    for (int thread = 0; thread < 64; ++thread) {
      test::check_equal(values[2 * thread] == values[0], true);
      test::check_equal(values[2 * thread + 1] == expected, true);
    }
  };
  check(1e100, std::numeric_limits<T>::max());
  check(-1e100, std::numeric_limits<T>::min());
  check(-0.5, 0);
  check(100.75, 100);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check_conversions<short>(stream);
  check_conversions<int>(stream);
  check_conversions<std::uint64_t>(stream);
  check_conversions<__int128>(stream);
  check_conversions<unsigned __int128>(stream);
  return test::finish();
}
