// A product's sum is scaled only by the threads that have a factor other than 1.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build --emit=llvm --arch=sm_90a -I%inputs %s -o - | FileCheck %s

#include "check.h"

using kc::f16, kc::Index;

constexpr int rows = 64, columns = 96, depth = 16, steps = 5;

// CHECK-LABEL: define {{.*}}decaying$tma
// CHECK: fcmp une float {{%[0-9]+}}, 1.0
// CHECK: br i1
// CHECK-COUNT-48: fmul
// CHECK: wgmma.mma_async
extern "C" [[kc::tile_kernel]] void decaying(kc::TileOut<float, rows, columns> out,
                                             kc::Slice<f16, 2> a, kc::Slice<f16, 2> b,
                                             kc::Slice<float, 2> factors) {
  kc::Tile<float, rows, columns> sum;
  for (Index k = 0; k < factors.extent(1); ++k)
    sum = kc::mma(kc::load<rows, depth>(a, 0, k), kc::load<depth, columns>(b, k, 0),
                  kc::load<rows, 1>(factors, 0, k) * sum);
  out.store(sum);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  // In a step, no row has another factor, or one has, or all have.
  std::vector<float> factors(rows * steps, 1);
  factors[3 * steps + 1] = 2;
  factors[45 * steps + 2] = 0;
  for (int row = 0; row < rows; ++row)
    factors[row * steps + 4] = float(row % 3 + 2);
  std::vector<float> expected;
  for (int row = 0; row < rows; ++row) {
    float sum = 0;
    for (int k = 0; k < steps; ++k)
      sum = sum * factors[row * steps + k] + depth;
    expected.insert(expected.end(), columns, sum);
  }

  auto out = stream.zeros<float>(rows, columns);
  stream.launch<decaying>(
      kc::partition<rows, columns>(out), stream.full(f16(1), rows, steps * depth),
      stream.full(f16(1), steps * depth, columns), stream.upload(factors).view(rows, steps));
  test::check_equal(stream.download(out), expected);
  return test::finish();
}
