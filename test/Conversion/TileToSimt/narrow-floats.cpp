// Arithmetic that is done in 16 bits gives the very bits that rounding the float would.
// RUN: %run %s
// RUN: %kernelc build -I%inputs --emit=ptx --arch=sm_90a %s -o - | FileCheck %s
#include "Inputs/products.h"

using kc::bf16, kc::f16, kc::Slice, kc::TileOut;

constexpr int width = 2048;

template <class T, int Mask, int Zero>
[[kc::tile_kernel]] void dequantise(TileOut<T, width> y, Slice<int> words, Slice<T> scales) {
  const auto digits = kc::cast<float>(kc::load_like(words, y) & Mask) - static_cast<float>(Zero);
  y.store(kc::cast<T>(digits * kc::cast<float>(kc::load_like(scales, y))));
}

template <class T, int Mask, int Zero> static void check() {
  const auto words = random_tensor<int>(-1e6, 1e6, 2 * width);
  const auto scales = random_tensor<T>(-3, 3, 2 * width);
  auto y = poisoned<T>(2 * width);
  stream().launch<dequantise<T, Mask, Zero>>(kc::partition<width>(y), words, scales);
  Numbers want = numbers(scales);
  for (std::size_t i = 0; const double word : numbers(words)) {
    const auto digit = static_cast<float>((static_cast<int>(word) & Mask) - Zero);
    want[i] = static_cast<double>(T(digit * static_cast<float>(want[i])));
    ++i;
  }
  test::check_near(numbers(y), want, 0);
}

int main() {
  // CHECK-LABEL: .entry {{.*}}Li15ELi8E{{.*}}$dense
  // CHECK-NOT: cvt.rn.f32.s32
  // CHECK: fma.rn.bf16x2
  check<bf16, 15, 8>();
  // Around the widest range that the bits can count through, and the largest exact numbers.
  check<bf16, 127, -129>();
  check<bf16, 127, -130>();
  check<bf16, 127, 128>();
  check<bf16, 127, 131>();
  check<bf16, 255, 128>();
  check<bf16, 511, 0>();
  check<f16, 1023, 1024>();
  check<f16, 4095, 0>();
  return test::finish();
}
