// Loops whose form the compiler changes.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --emit=ptx --report %s -o %t | FileCheck %s
#include "Inputs/products.h"

using kc::f16, kc::Slice, kc::Tile, kc::TileOut;

// The path without checks has a copy of the map for each iteration.
[[kc::tile_kernel]] void falling(TileOut<float, 16, 8> y, Slice<float> factors) {
  for (int i = 8; i >= 0; i -= 2)
    y.store(y.load() * Tile<float, 1, 1>(factors[i]));
}

// The bound is read, and checked, in each test.
// CHECK-LABEL: kernel 'bounded_by_table'
// CHECK: products stay in flight
[[kc::tile_kernel]] void bounded_by_table(TileOut<float, 64, 32> c, Slice<f16, 2> a,
                                          Slice<f16, 2> b, Slice<int> ends) {
  Tile<float, 64, 32> sum;
  for (int k = ends[0]; k < ends[1]; ++k)
    sum = kc::mma(kc::load<64, 32>(a, 0, k), kc::load<32, 32>(b, k, 0), sum);
  c.store(sum);
}

// An 8-bit product starts from zeros whatever its sum, so these two become the same op.
[[kc::tile_kernel]] void twins(TileOut<float, 64, 16> c, Slice<kc::f8e5m2, 2> a,
                               Slice<kc::f8e5m2, 2> b) {
  Tile<float, 64, 16> first, second;
  for (Index k = 0; k < a.extent(1) / 32; ++k) {
    const auto left = kc::load<64, 32>(a, 0, k);
    const auto right = kc::transpose(kc::load<16, 32>(b, 0, k));
    first = kc::mma(left, right, first);
    second += kc::mma(left, right, Tile<float, 64, 16>()) * 3.0F;
  }
  c.store((first + second) / 4.0F);
}

int main() {
  const auto left = padded<kc::f8e5m2>(64, 96), right = padded<kc::f8e5m2>(16, 96);
  check_output<float>(64, 16, product(left, right.permute(1, 0)), 1e-2, [&](auto &c) {
    stream().launch<twins>(kc::partition<64, 16>(c), left, right);
  });

  auto y = stream().full(1.0F, 16, 8);
  stream().launch<falling>(kc::partition<16, 8>(y),
                           stream().upload(std::vector<float>{2, 0, 3, 0, 5, 0, 7, 0, 11}));
  test::check_equal(numbers(y), Numbers(y.size(), 2310));

  const auto a = padded<f16>(64, 160), b = padded<f16>(160, 32);
  for (const int end : {1, 4})
    check_output<float>(64, 32,
                        product(a.slice(1, 32, Index{32} * end), b.slice(0, 32, Index{32} * end)),
                        1e-4, [&](auto &c) {
                          stream().launch<bounded_by_table>(kc::partition<64, 32>(c), a, b,
                                                            stream().upload(std::vector{1, end}));
                        });
  return test::finish();
}
