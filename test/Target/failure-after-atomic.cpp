// In a loop, a check that follows an atomic is no exit, and still stops the kernel.
//
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s | FileCheck %s
#include "check.h"

#include <kc/kc.h>

// CHECK-LABEL: .entry append
// CHECK: brkpt
extern "C" [[kc::kernel, kc::block(64)]] void append(kc::AtomicSlice<int> count,
                                                     kc::DisjointSlice<int> out, int rounds) {
  kc::require(count.size() == 1);
  for (int round = 0; round < rounds; ++round)
    out[count[0].fetch_add(1)] = round;
}

// ptxas could start the load from an input ahead of such a failure.
// CHECK-LABEL: .entry gather
// CHECK-NOT: brkpt
extern "C" [[kc::kernel, kc::block(64)]] void gather(kc::AtomicSlice<int> count, kc::Slice<int> in,
                                                     int rounds) {
  kc::require(count.size() == 2);
  for (int round = 0; round < rounds; ++round)
    count[1].fetch_add(in[count[0].fetch_add(1)]);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(4 * 64 * 100);
  auto count = stream.zeros<int>(1);
  stream.launch<append>(kc::Grid{100}, count, out, 4);
  test::check(stream.download(count)[0] == out.size(), "all fit");
  stream.launch<append>(kc::Grid{100}, count, out, 4);
  test::check_throws(kc::Errc::bounds, "is outside 'out', whose extent is 25600",
                     [&] { stream.sync(); });
  return test::finish();
}
