// What costs a loop of products its speed is a warning at its line, with the cure.
// RUN: %kernelc build --arch=sm_90a -c -fno-caret-diagnostics %s -o %t 2>&1 | FileCheck %s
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
