// Pragmas are obeyed within a budget.
// RUN: %kernelc build --emit=ptx %s -o - | FileCheck %s
// RUN: %kernelc build --no-gpu -c %s -o %t.o

#include <kc/kc.h>

#define KERNEL(name)                                                                               \
  extern "C" [[kc::kernel]] void name(kc::DisjointSlice<float> out, float v, int n)

// CHECK-LABEL: .entry modest(
// CHECK-COUNT-200: ex2.approx
// CHECK-NOT: ex2.approx
KERNEL(modest) {
#pragma unroll
  for (int i = 0; i < 10; ++i)
#pragma unroll 20
    for (int j = 0; j < 20; ++j)
      v = kc::fast::exp2(v);
  out[kc::index_1d()] = v;
}

// One more is for the remainder.
// CHECK-LABEL: .entry huge_count$dense(
// CHECK-LABEL: .entry huge_count(
// CHECK-COUNT-65: lg2.approx
// CHECK-NOT: lg2.approx
KERNEL(huge_count) {
#pragma unroll 1000000
  for (int i = 0; i < n; ++i)
    v = kc::fast::log2(v);
  out[kc::index_1d()] = v;
}

// CHECK-LABEL: .entry huge_trips$dense(
// CHECK-LABEL: .entry huge_trips(
// CHECK-COUNT-64: sin.approx
// CHECK-NOT: sin.approx
KERNEL(huge_trips) {
#pragma unroll
  for (int i = 0; i < 1 << 20; ++i)
    v = kc::fast::sin(v);
  out[kc::index_1d()] = v;
}

// CHECK-LABEL: .entry nested$dense(
KERNEL(nested) {
#pragma unroll 64
  for (int i = 0; i < n; ++i)
#pragma unroll 64
    for (int j = 0; j < n; ++j)
#pragma unroll 64
      for (int k = 0; k < 64; ++k)
#pragma unroll 64
        for (int l = 0; l < n; ++l)
          v = kc::fast::cos(v);
  out[kc::index_1d()] = v;
}
