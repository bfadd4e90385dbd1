// A proof may lean on a requirement only as far as the launch and the kernel are sure to agree on
// it.
// RUN: %kernelc check --report -I%inputs %s | FileCheck %s
// RUN: %run %s
#include "check.h"

#include <bit>
#include <climits>

static int look_up(int index) {
  kc::Shared<int, 64> table;
  table[kc::thread_idx().x] = 1;
  kc::sync_threads();
  return table[index];
}

// CHECK-LABEL: kernel 'integers'
// CHECK: checks in the kernel: none
[[kc::kernel, kc::block(64)]] void integers(kc::DisjointSlice<int> out, int a, int b) {
  kc::require(a - b >= 0 && a - b < 64);
  out[kc::index_1d()] = look_up(a - b);
}

// A GPU fuses the product into the sum.
// CHECK-LABEL: kernel 'fused'
// CHECK: checks in the kernel:
// CHECK-NEXT: the index into 'table'
[[kc::kernel, kc::block(64)]] void fused(kc::DisjointSlice<int> out, float a, float b, float c) {
  const int index = int(a * b + c);
  kc::require(index >= 0 && index < 64);
  out[kc::index_1d()] = look_up(index);
}

// A GPU saturates, and a host need not.
// CHECK-LABEL: kernel 'saturated'
// CHECK: checks in the kernel:
// CHECK-NEXT: the index into 'table'
[[kc::kernel, kc::block(64)]] void saturated(kc::DisjointSlice<int> out, float a) {
  kc::require(int(a) < 64);
  out[kc::index_1d()] = look_up(int(a) < 0 ? 0 : int(a));
}

[[kc::kernel, kc::block(8)]] void mixed_signs(kc::DisjointSlice<int> out, int a, int b,
                                              unsigned c) {
  kc::require(c != unsigned(a * b));
  kc::require(a > 0 && b > 0 && c / 2 > 0);
  out[kc::index_1d() * (kc::Index(c) != kc::Index(a) * b ? 1 : 0)] = 1;
}

[[kc::kernel, kc::block(64)]] void rotate(kc::DisjointSlice<int> out, unsigned size, int turn) {
  kc::require(std::has_single_bit(size) && std::abs(turn) < 5);
  if (const kc::Index i = kc::index_1d(); i < size)
    out[(i + 3) & (size - 1)] = turn;
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(64);
  test::check_throws(kc::Errc::contract, "index < 64",
                     [&] { stream.launch<fused>(kc::Grid{1}, out, 8.0F, 8.0F, 0.0F); });
  test::check_throws(kc::Errc::bounds, "c != unsigned(a * b)",
                     [&] { stream.launch<mixed_signs>(kc::Grid{1}, out, 65536, 32768, 1U << 31); });
  test::check_throws(kc::Errc::bounds, "std::abs(turn) < 5",
                     [&] { stream.launch<rotate>(kc::Grid{1}, out, 64U, INT_MIN); });
  stream.launch<mixed_signs>(kc::Grid{1}, out, 3, 5, 1U << 31);
  test::check_equal(stream.download(out.slice(0, 9)), {1, 1, 1, 1, 1, 1, 1, 1, 0});
  return test::finish();
}
