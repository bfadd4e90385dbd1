// Scalars that would hold up the products reach them from other warps, and their checks still hold.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --emit=ptx --report %s -o %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=PTX < %t
#include "Inputs/products.h"

using kc::bf16, kc::Slice, kc::Tile, kc::TileOut;

// CHECK-LABEL: kernel 'grouped' for sm_90a
// CHECK: a warp runs ahead through a loop that searches the inputs
[[kc::tile_kernel]] void grouped(TileOut<float, 128, 32> c, Slice<bf16, 2> a, Slice<bf16, 2> b,
                                 Slice<int> ends) {
  int group = 0;
  while (ends[group] <= c.index(0))
    ++group;
  Tile<float, 128, 32> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<128, 64>(a, c.index(0), k), kc::load<64, 32>(b, k, group), sum);
  c.store(sum + static_cast<float>(group));
}

// PTX-LABEL: .entry _Z6scaled{{.*}}$tma
// PTX-NOT: ld.global
// PTX: cp.async.ca
[[kc::tile_kernel]] void scaled(TileOut<float, 128, 32> c, Slice<bf16, 2> a, Slice<bf16, 2> b,
                                Slice<float> scales) {
  Tile<float, 128, 32> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum += kc::mma(kc::load<128, 64>(a, c.index(0), k), kc::load<64, 32>(b, k, 0),
                   Tile<float, 128, 32>()) *
           scales[k];
  c.store(sum);
}

static void check_grouped() {
  const std::vector<int> ends{2, 2, 3, 9, 14};
  const Index rows = 128 * ends.back() - 5, depth = 200;
  const auto a = padded<bf16>(rows, depth), b = padded<bf16>(depth, 32 * std::ssize(ends));
  const Numbers all = product(a, b);
  Numbers want;
  for (Index row = 0; row < rows; ++row) {
    const Index group = std::ranges::upper_bound(ends, row / 128) - ends.begin();
    for (Index column = 0; column < 32; ++column)
      want.push_back(all[row * b.extent(1) + 32 * group + column] + static_cast<double>(group));
  }
  check_output<float>(rows, 32, want, 1e-4, [&](auto &c) {
    stream().launch<grouped>(kc::partition<128, 32>(c), a, b, stream().upload(ends));
  });
}

static void check_scaled() {
  const Index rows = 300, steps = 11;
  const auto a = padded<bf16>(rows, 64 * steps), b = padded<bf16>(64 * steps, 32);
  const auto scales = random_tensor<float>(-2, 2, 3 * steps).step(0, 3);
  Numbers want(rows * 32);
  for (Index k = 0; const double scale : numbers(scales)) {
    const Numbers part = product(a.slice(1, k, k + 64), b.slice(0, k, k + 64));
    for (std::size_t i = 0; i < want.size(); ++i)
      want[i] += part[i] * scale;
    k += 64;
  }
  check_output<float>(rows, 32, want, 1e-4, [&](auto &c) {
    stream().launch<scaled>(kc::partition<128, 32>(c), a, b, scales);
  });
}

/// A failed check spoils a GPU's context, so this is for the CPU device.
static void check_bounds() {
  for (const bool searches : {false, true}) {
    kc::Stream own = kc::Device::cpu().new_stream();
    auto c = own.zeros<float>(512, 32);
    const auto a = own.zeros<bf16>(512, 256), b = own.zeros<bf16>(256, 32);
    test::check_throws(kc::Errc::bounds, searches ? "'ends'" : "'scales'", [&] {
      if (searches)
        own.launch<grouped>(kc::partition<128, 32>(c), a, b, own.upload(std::vector{1, 3}));
      else
        own.launch<scaled>(kc::partition<128, 32>(c), a, b, own.zeros<float>(3));
      own.sync();
    });
  }
}

int main() {
  check_grouped();
  check_scaled();
  check_bounds();
  return test::finish();
}
