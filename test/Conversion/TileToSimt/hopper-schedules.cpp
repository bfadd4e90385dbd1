// Kernels that take each of the schedules for Hopper, what the report says of them, and their
// results.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --emit=ptx --report %s -o %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=PTX < %t
#include "Inputs/products.h"

using kc::bf16, kc::f16, kc::Slice, kc::Tile, kc::TileOut;

// CHECK-LABEL: kernel 'gated' for sm_90a
// CHECK-NEXT: the form with TMA: 384 threads
// CHECK-NEXT: path: wgmma, cp.async, TMA
// CHECK-NEXT: products stay in flight
// CHECK-NEXT: multicast when the pieces along axis 0 are even
// CHECK-NEXT: stages: 3 from 'a', 2 from 'bias'
// CHECK-NEXT: TMA stores 'c'
// CHECK-NEXT: the general form: 128 threads
[[kc::tile_kernel, kc::stages(3)]] void gated(TileOut<f16, 128, 64> c, Slice<f16, 2> a,
                                              Slice<f16, 2> b, Slice<f16, 2> gate,
                                              Slice<f16> bias) {
  Tile<float, 128, 64> sum, gates;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k) {
    const auto left = kc::load<128, 64>(a, c.index(0), k);
    sum = kc::mma(left, kc::load<64, 64>(b, k, c.index(1)), sum);
    gates = kc::mma(left, kc::load<64, 64>(gate, k, c.index(1)), gates);
  }
  c.store(kc::cast<f16>(sum * gates + kc::cast<float>(kc::load<64>(bias, c.index(1)))));
}

// Threads read the operands themselves, and must have finished before a slot is refilled.
// PTX-LABEL: .entry _Z10triangular{{.*}}$tma
// PTX: ldmatrix
// PTX-NOT: mbarrier.arrive
// PTX: fence.proxy.async
// PTX: mbarrier.arrive

// Work on both operands, an uneven loop, and a transposed result.
// CHECK-LABEL: kernel 'triangular' for sm_90a
// CHECK-NEXT: the form with TMA: 256 threads
// CHECK-NEXT: path: wgmma, TMA
// CHECK-NEXT: persistent blocks, without multicast
// CHECK-NEXT: long pieces are paired with short ones along axis 1
[[kc::tile_kernel]] void triangular(TileOut<float, 32, 64> c, Slice<bf16, 2> a,
                                    Slice<std::int8_t, 2> b) {
  Tile<float, 64, 32> sum;
  for (Index k = 0; k <= c.index(1); ++k)
    sum = kc::mma(kc::max(kc::load<64, 64>(a, c.index(1), k), bf16(0)),
                  kc::cast<bf16>(kc::load<64, 32>(b, k, c.index(0))), sum);
  c.store(kc::transpose(sum));
}

// CHECK-LABEL: kernel 'narrow' for sm_90a
// CHECK: products stay in flight
// CHECK-NEXT: no persistent blocks: their loops differ in length
// CHECK: TMA adds to 'c'
[[kc::tile_kernel]] void narrow(kc::AtomicSlice<float, 2> c, Slice<kc::f8e4m3, 2> a,
                                Slice<kc::f8e4m3, 2> b) {
  Tile<float, 64, 16> sum;
  for (Index k = kc::tile_idx(0); k < kc::ceil_div(a.extent(1), 32); k += 2)
    sum = kc::mma(kc::load<64, 32>(a, 0, k), kc::transpose(kc::load<16, 32>(b, 0, k)), sum,
                  kc::narrow_sum);
  kc::atomic_add(c, sum, kc::iota<0, 64, 1>(), kc::iota<1, 1, 16>());
}

// CHECK-LABEL: kernel 'too_small' for sm_90a
// CHECK-NEXT: the form with TMA
// CHECK-NEXT: path: mma.sync, TMA
// CHECK-NEXT: no wgmma for a product: its sum is under 64x8
// CHECK-NEXT: stages: 2 from 'a'
[[kc::tile_kernel, kc::stages(2)]] void too_small(TileOut<float, 16, 16> c, Slice<f16, 2> a) {
  Tile<float, 16, 16> sum;
  for (Index k = 0; k < a.extent(0); ++k)
    sum = kc::mma(kc::load<16, 16>(a, 0, k), kc::load<16, 16>(a, k, 0), sum);
  c.store(sum);
}

// CHECK-LABEL: kernel 'unfetched' for sm_90a
// CHECK-NEXT: the dense form
// CHECK: no form with TMA: no operand can be fetched ahead
[[kc::tile_kernel]] void unfetched(TileOut<float, 64, 32> c, Slice<f16, 2> a, Slice<f16, 2> b,
                                   int at) {
  c.store(kc::mma(kc::load<64, 64>(a, 0, 0, kc::pad(1)), kc::load_at<64, 32>(b, 0, at),
                  Tile<float, 64, 32>()));
}

// The second piece starts at byte 72, where the TMA unit cannot.
// CHECK-LABEL: kernel 'odd_piece' for sm_90a
// CHECK-NEXT: the form with TMA
// CHECK-NOT: TMA stores
[[kc::tile_kernel]] void odd_piece(TileOut<float, 64, 18> c, Slice<f16, 2> a, Slice<f16, 2> b) {
  c.store(
      kc::mma(kc::load<64, 16>(a, 0, 0), kc::load<16, 16>(b, 0, c.index(1)), Tile<float, 64, 16>()),
      0, 0);
}

static void check_odd_piece() {
  const auto a = padded<f16>(64, 16), b = padded<f16>(16, 32);
  const Numbers packed = product(a, b);
  Numbers want(Index{64} * 36, 77);
  for (Index i = 0; i < std::ssize(packed); ++i)
    want[i / 16 * 18 + i % 16] = packed[i];
  check_output<float>(64, 36, want, 1e-4,
                      [&](auto &c) { stream().launch<odd_piece>(kc::partition<64, 18>(c), a, b); });
}

static void check_gated(Index m, Index n, Index k) {
  const auto a = padded<f16>(m, k), b = padded<f16>(k, n), gate = padded<f16>(k, n, 0.1);
  const auto bias = random_tensor<f16>(-1, 1, n);
  Numbers want = product(a, b);
  const Numbers gates = product(a, gate), added = numbers(bias);
  for (Index i = 0; i < m * n; ++i)
    want[i] = want[i] * gates[i] + added[i % n];
  check_output<f16>(m, n, want, 2e-3, [&](auto &c) {
    stream().launch<gated>(kc::partition<128, 64>(c), a, b, gate, bias);
  });
}

static void check_triangular(Index m, Index n) {
  const auto a = padded<bf16>(m, m);
  const auto b = padded<std::int8_t>(m, n, 9);
  const Numbers left = numbers(a), right = numbers(b);
  Numbers want(m * n);
  for (Index i = 0; i < m * n; ++i)
    for (Index row = i % m, k = 0; k < std::min(m, row / 64 * 64 + 64); ++k)
      want[i] += std::max(left[row * m + k], 0.0) * right[k * n + i / m];
  check_output<float>(n, m, want, 1e-4, [&](auto &c) {
    stream().launch<triangular>(kc::partition<32, 64>(c), a, b);
  });
}

int main() {
  check_odd_piece();
  check_gated(500, 136, 300);
  check_gated(130 + 128, 64, 8);
  // Each way in which the pieces can fall short of a round of pairs.
  for (const Index pieces : {1, 3, 5, 7, 11, 13})
    check_triangular(64 * pieces - 4, pieces < 7 ? 70 : 20);

  const auto a = padded<kc::f8e4m3>(64, 400), b = padded<kc::f8e4m3>(16, 400);
  auto c = stream().zeros<float>(64, 16);
  stream().launch<narrow>(kc::Grid{2}, c, a, b);
  test::check_near(numbers(c), product(a, b.permute(1, 0)), 5e-2);
  return test::finish();
}
