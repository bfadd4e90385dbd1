// A mask of many elements takes one subtraction, whatever its bound.
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s -o - | FileCheck %s
#include "check.h"

#include <limits>

// CHECK-LABEL: .entry count_below$dense
// CHECK: sub.s32 [[ROOM:%r[0-9]+]]
// CHECK: setp.{{.*}} [[ROOM]], 387;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void count_below(kc::TileOut<int, 512> out,
                                                              int bound) {
  const auto at = kc::iota<0, 512>();
  out.store(kc::select(at < bound, 1, 0) +
            kc::select(kc::cast<unsigned>(at) < static_cast<unsigned>(bound), 2, 0));
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  using Limits = std::numeric_limits<int>;
  for (const int bound : {Limits::min(), -1, 0, 1, 130, 511, 512, 1 << 30, Limits::max()}) {
    auto out = stream.zeros<int>(512);
    stream.launch<count_below>(kc::partition<512>(out), bound);
    std::vector<int> want(512);
    for (int i = 0; i < 512; ++i)
      want[i] = (i < bound ? 1 : 0) + (bound < 0 || i < bound ? 2 : 0);
    test::check_equal(stream.download(out), want);
  }
  return test::finish();
}
