// A remainder that is the same for every element still waits for the check of its divisor.
// RUN: %run %s
#include "check.h"

[[kc::tile_kernel]] void shift(kc::TileOut<int, 32> out, int n, int k) {
  auto add = [=](int x) { return x + n % k + n / k; };
  out.store(kc::map(add, kc::map(add, kc::iota<0, 32>())));
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(32);
  stream.launch<shift>(out.partition<32>(), 7, 4);
  test::check_equal(stream.download(out)[5], 13);
  test::check_throws(kc::Errc::bounds, "divided by zero", [&] {
    stream.launch<shift>(out.partition<32>(), 7, test::opaque(0));
    stream.sync();
  });
  return test::finish();
}
