// Sums of double use the tensor cores, with operands of double or of float.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --emit=ptx %s -o - | FileCheck %s --check-prefix=HOPPER
// RUN: %kernelc build -I%inputs --emit=ptx --arch=sm_80 %s -o - | FileCheck %s --check-prefix=AMPERE
#include "Inputs/products.h"

// HOPPER: mma.sync.aligned.m16n8k8.row.col.f64
// AMPERE: mma.sync.aligned.m8n8k4.row.col.f64
template <class T, int M, int N, int K>
[[kc::tile_kernel]] void multiply(kc::TileOut<double, M, N> c, kc::Slice<T, 2> a,
                                  kc::Slice<T, 2> b) {
  kc::Tile<double, M, N> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), K); ++k)
    sum = kc::mma(kc::load<M, K>(a, c.index(0), k), kc::load<K, N>(b, k, c.index(1)), sum);
  c.store(sum);
}

template <class T, int M, int N, int K> static void check() {
  const Index rows = M + 3, columns = 2 * N, depth = 3 * K + 1;
  const auto a = padded<T>(rows, depth), b = padded<T>(depth, columns);
  check_output<double>(rows, columns, product(a, b), 1e-13, [&](auto &c) {
    stream().launch<multiply<T, M, N, K>>(kc::partition<M, N>(c), a, b);
  });
}

int main() {
  check<double, 128, 128, 16>();
  check<double, 24, 8, 24>();
  check<double, 2, 4, 8>();
  check<double, 16, 16, 4>();
  check<float, 32, 40, 32>();
  check<float, 16, 16, 2>();
  return test::finish();
}
