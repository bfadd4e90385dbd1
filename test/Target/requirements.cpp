// A required comparison of extents reaches the optimiser, but not one that may wrap on the device.
// RUN: %kernelc build --emit=ptx %s -o - | FileCheck %s

#include <kc/kc.h>

#define KERNEL extern "C" [[kc::kernel, kc::block(1)]] void

// CHECK-LABEL: .entry known$dense
// CHECK-NOT: 1234
// CHECK: ret;
KERNEL known(kc::Slice<int> x, kc::DisjointSlice<int> y) {
  kc::require(x.size() == y.size() && y.size() <= 100);
  y[kc::index_1d()] = x.size() > 200 ? 1234 : 5678;
}

// CHECK-LABEL: .entry either$dense
// CHECK: 1234
// CHECK: ret;
KERNEL either(kc::Slice<int> x, kc::DisjointSlice<int> y) {
  kc::require(x.size() <= 100 || y.size() <= 100);
  y[kc::index_1d()] = x.size() > 200 ? 1234 : 5678;
}

// CHECK-LABEL: .entry may_wrap$dense
// CHECK: 1234
// CHECK: ret;
KERNEL may_wrap(kc::Index n, kc::DisjointSlice<int> y) {
  kc::require(n * n >= 0);
  const auto bits = static_cast<std::uint64_t>(n);
  y[kc::index_1d()] = (bits * bits) >> 63 != 0 ? 1234 : 5678;
}
