// A float that an integer cannot hold still converts to one value in all threads.
// RUN: %run %s -O0
#include "check.h"

#include <kc/kc.h>

#include <limits>

[[kc::kernel, kc::block(64)]] void convert(kc::DisjointSlice<int> out, float large) {
  const double folded = 1e38;
  out[2 * kc::index_1d()] = static_cast<int>(folded * 0.5);
  out[2 * kc::index_1d() + 1] = static_cast<int>(large);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(128);
  stream.launch<convert>(kc::Grid{1}, out, 1e30F);
  const std::vector<int> values = stream.download(out);
  for (int thread = 0; thread < 64; ++thread) {
    test::check_equal(values[2 * thread], values[0]);
    test::check_equal(values[2 * thread + 1], std::numeric_limits<int>::max());
  }
  return test::finish();
}
