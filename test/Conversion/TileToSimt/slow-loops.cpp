// What costs a loop of products its speed is a warning at its line, with the cure.
// RUN: %kernelc build --arch=sm_90a -c -fno-caret-diagnostics %s -o %t 2>&1 | FileCheck %s
// RUN: %kernelc build --arch=sm_86 -c -fno-caret-diagnostics %s -o %t 2>&1 | FileCheck %s --check-prefixes=AMPERE
#include <kc/kc.h>

using Out = kc::TileOut<float, 64, 64>;
using In = kc::Slice<kc::f16, 2>;
using Sum = kc::Tile<float, 64, 64>;

[[kc::tile_kernel]] void waits(Out c, In a, In b, In d, int n, int at) {
  Sum sum;
  for (int k = 0; k < n; ++k) {
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}waits for each tile of 'a' in this loop, as its pad is not zero
    const auto padded = kc::load<64, 64>(a, 0, k, kc::pad(1));
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}of 'b' in this loop, as its last offset is not known
    const auto shifted = kc::load_at<64, 64>(b, k, at);
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}of 'd' in this loop, as its last index does not count
    const auto sparse = kc::gather(d, kc::iota<0, 64, 1>() + k, kc::iota<1, 1, 64>() * 2);
    sum = kc::mma(padded, shifted, kc::mma(sparse, shifted, sum));
  }
  c.store(sum);
}

[[kc::tile_kernel]] void widened(Out c, In a, int n) {
  Sum sum;
  for (int k = 0; k < n; ++k) {
    const auto wide = kc::cast<float>(kc::load<64, 16>(a, 0, k));
    // CHECK-DAG: :[[@LINE+1]]:{{.*}}multiplies these without the tensor cores
    sum = kc::mma(wide, kc::transpose(wide), sum);
  }
  c.store(sum);
}

[[kc::tile_kernel]] void prefetches(Out c, In a, In b, int n) {
  Sum sum;
  auto next = kc::load<64, 64>(a, 0, 0);
  for (int k = 0; k < n; ++k) {
    // CHECK-DAG: :[[@LINE+2]]:{{.*}}of 'b' in this loop, as kc::map reads it element by element
    // AMPERE-DAG: :[[@LINE+1]]:{{.*}}of 'b' in this loop, as kc::map reads it element by element
    const auto read = kc::map([&](int i, int j) { return b(i, j); }, kc::iota<0, 64, 1>() + 64 * k,
                              kc::iota<1, 1, 64>());
    sum = kc::mma(next, read, sum);
    // CHECK-DAG: :[[@LINE+2]]:{{.*}}keeps each tile of 'a' in registers until the next iteration
    // AMPERE-DAG: :[[@LINE+1]]:{{.*}}keeps each tile of 'a' in registers until the next iteration
    next = kc::transpose(kc::load<64, 64>(a, 0, k + 1));
  }
  c.store(sum);
}

[[kc::tile_kernel]] void skips(Out c, In a, kc::Slice<int> counts) {
  Sum sum;
  for (int k = 0; k < counts.size(); ++k)
    if (counts[k] != 0) {
      // AMPERE-DAG: :[[@LINE+1]]:{{.*}}of 'a' in this loop, as a branch or an exit comes before it
      const auto both = kc::load<64, 64>(a, 0, k);
      sum = kc::mma(both, both, sum);
    }
  c.store(sum);
}

[[kc::tile_kernel]] void too_long(Out c, In a, int n) {
  Sum sum;
  for (int k = 0; k < n; ++k) {
    // AMPERE-DAG: :[[@LINE+1]]:{{.*}}two iterations' tiles do not fit in shared memory
    const auto both = kc::load<64, 512>(a, 0, k);
    sum = kc::mma(both, kc::transpose(both), sum);
  }
  c.store(sum);
}
