// Only a thread that works alone for long gets the registers of one block a multiprocessor.
// RUN: %kernelc build --emit=ptx %s -o - | FileCheck %s

#include <kc/kc.h>

using kc::Index;
using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

static float sum_to(In x, Index end) {
  float sum = 0;
  for (Index i = kc::thread_idx().x; i < end; i += 128)
    sum += x[i];
  return sum;
}

template <int Steps> static float sum_together(In x) {
  kc::Shared<float, 128> tile;
  float sum = 0;
  for (Index first = 0; first < x.size(); first += 128) {
    tile[kc::thread_idx().x] = x[first + kc::thread_idx().x];
    kc::sync_threads();
    for (int i = 0; i < Steps; ++i)
      sum = sum * sum + tile[i % 128];
    kc::sync_threads();
  }
  return sum;
}

#define KERNEL(name, sum, ...)                                                                     \
  extern "C" [[kc::kernel, __VA_ARGS__]] void name(In x, Out y) { y[kc::index_1d()] = sum; }

// CHECK-LABEL: .entry long_stretches$dense
// CHECK: .minnctapersm 1
KERNEL(long_stretches, sum_together<512>(x), kc::block(128))

// CHECK-LABEL: .entry short_stretches$dense
// CHECK-NOT: .minnctapersm
KERNEL(short_stretches, sum_together<8>(x), kc::block(128))

// CHECK-LABEL: .entry short_loop$dense
// CHECK-NOT: .minnctapersm
KERNEL(short_loop, sum_to(x, 300), kc::block(128))

// CHECK-LABEL: .entry large_block$dense
// CHECK-NOT: .minnctapersm
KERNEL(large_block, sum_to(x, x.size()), kc::block(1024))

// CHECK-LABEL: .entry own_budget$dense
// CHECK: .minnctapersm 12
KERNEL(own_budget, sum_to(x, x.size()), kc::launch_bounds(128, 12))

// CHECK-LABEL: .entry long_loop$dense
// CHECK: .minnctapersm 1
KERNEL(long_loop, sum_to(x, x.size()), kc::block(128))
