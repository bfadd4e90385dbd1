// The whole text of each kind of error.
// RUN: %exits 1 %kernelc check -fno-caret-diagnostics %s 2>&1 | FileCheck %s --implicit-check-not=error:
#include <kc/kc.h>

using Out = kc::DisjointSlice<float>;

inline void publish(kc::Shared<float, 64> &s, float v) { s[kc::thread_idx().x] = v; }

// CHECK: messages.cpp:[[#@LINE-2]]:{{.*}} error: data race: thread 0 writes 's[0]', in iteration 1, while thread 63 reads it [kc-race]
// CHECK-NEXT: messages.cpp:[[#@LINE+8]]:{{.*}} note: in 'publish', called from here
// CHECK-NEXT: messages.cpp:[[#@LINE+9]]:{{.*}} note: thread 63 reads 's[0]' here, in iteration 0
// CHECK-NEXT: note: in 'smooth', both are in block 0, given {{.*}}steps = 2
// CHECK-NEXT: messages.cpp:[[#@LINE-6]]:{{.*}} note: a kc::sync_threads() before this orders them
[[kc::kernel, kc::block(64)]] void smooth(int steps, Out x) {
  kc::Shared<float, 64> s;
  float v = x[kc::index_1d()];
  for (int step = 0; step < steps; ++step) {
    publish(s, v);
    kc::sync_threads();
    v += s[(kc::thread_idx().x + 1) % 64];
  }
  x[kc::index_1d()] = v;
}

// CHECK: error: data race: thread 0 of block 0 writes 'counts[0]' while thread 0 of block 1 {{reads|writes}} it [kc-race]
// CHECK: key[0] = 0{{.*}}key[64] = 0
// CHECK-NEXT: note: for places that depend on data, use kc::store_distinct, a kc::ScatterSlice
[[kc::kernel, kc::block(64)]] void count(kc::Slice<int> key, Out counts) {
  counts[key[kc::index_1d()]] += 1;
}

// CHECK: error: not every thread of the block reaches this barrier: thread 0 does, and thread 1 does not [kc-divergence]
// CHECK-NEXT: messages.cpp:[[#@LINE+3]]:{{.*}} note: they part here, given {{.*}}x.size() = 1
// CHECK-NEXT: note: guard the accesses instead
[[kc::kernel, kc::block(64)]] void early(Out x) {
  if (kc::index_1d() >= x.size())
    return;
  kc::sync_threads();
}

// CHECK: error: cannot prove that no other thread writes the element of 'x' that this writes [kc-unproved]
// CHECK-NEXT: note: an index or a guard depends on a value that the checker does not follow
[[kc::kernel, kc::block(64)]] void rounded(Out x) { x[kc::Index(float(kc::index_1d()))] = 1; }

// CHECK: error: index 64 is outside 's', whose extent is 64, in every launch [kc-bounds]
[[kc::kernel, kc::block(64)]] void off_by_one(Out x) {
  kc::Shared<float, 64> s;
  s[kc::thread_idx().x + 1] = 1;
}

// CHECK: error: index {{[0-9]+}} is outside 'x', whose extent is {{.*}} [kc-bounds]
[[kc::kernel, kc::block(1)]] void one_past_the_end(kc::Slice<float> x, Out y) {
  y[kc::index_1d()] = x[x.size()];
}

// CHECK: error: index 4 is outside 'window', whose extent is 4, in every launch [kc-bounds]
[[kc::kernel, kc::block(1)]] void local(Out y) {
  float window[4] = {};
  for (int k = 0; k <= 4; ++k)
    y[kc::index_1d()] += window[k];
}

// CHECK: error: no launch of 'contradiction' can meet this requirement and the earlier ones [kc-contract]
// CHECK-NEXT: messages.cpp:[[#@LINE+2]]:{{.*}} note: it contradicts this one
[[kc::kernel]] void contradiction(int n) {
  kc::require(n % 4 == 0);
  kc::require(n % 2 == 1);
}

// CHECK: error: no launch of 'too_wide' can meet this requirement [kc-contract]
[[kc::kernel]] void too_wide() { kc::require(kc::block_dim().x > 1024); }
