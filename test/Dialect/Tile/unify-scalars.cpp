// All threads of a run agree on its scalars, even on those whose value is unspecified.
// RUN: %run %s
// RUN: %kernelc build --emit=tile -I%inputs %s -o - | kernelc-opt --tile-unify-scalars | FileCheck %s
#include "check.h"

#include <algorithm>

using Out = kc::TileOut<int, 1024>;

/// Has barriers, which every thread must reach or none.
static void add_total(const Out &out) { out.store(out.load() + kc::reduce_sum<0>(out.load())); }

struct Padded {
  char letter;
  int number;
};

// CHECK-LABEL: simt.kernel @unwritten
// CHECK-NOT: tile.item
extern "C" [[kc::tile_kernel]] void unwritten(Out out, int n) {
  int numbers[200], never;
  Padded records[30];
  numbers[n + 100] = 1;
  records[n] = {'a', 1};
  const int padding = reinterpret_cast<const unsigned char *>(&records[n])[1 + n % 3];
  if (n == 50)
    never = 1;
  const int value = numbers[n] + padding + never; // NOLINT: that is the point.
  out.store(kc::Tile<int, 1024>(value));
  if (value & 1)
    add_total(out);
}

// Integers, and floats as they were passed, cost no barrier.
// CHECK-LABEL: simt.kernel @exact
// CHECK: arith.minui
// CHECK-NOT: tile.item
extern "C" [[kc::tile_kernel]] void exact(Out out, int n, float limit) {
  if (1 << n > 5 && std::fabs(limit) < 2)
    add_total(out);
}

// CHECK-LABEL: simt.kernel @fused
// CHECK: arith.cmpf
// CHECK: tile.item
// CHECK: scf.if
extern "C" [[kc::tile_kernel]] void fused(Out out, float a, float b) {
  if (a * a + b > 0)
    add_total(out);
}

// CHECK-LABEL: simt.kernel @converted
// CHECK: arith.fptosi
// CHECK: tile.item
// CHECK: tile.load
extern "C" [[kc::tile_kernel]] void converted(Out out, kc::Slice<int> x, float place) {
  out.store(kc::load_at<1024>(x, static_cast<int>(place)));
}

/// Leaves each thread's number in its local memory.
[[kc::kernel, kc::block(1024)]] void litter(kc::DisjointSlice<int> out, int n) {
  int scratch[512];
  for (int k = 0; k < 512; ++k)
    scratch[(k + n) % 512] = kc::thread_idx().x * 0x01010101;
  kc::sync_threads();
  out[kc::index_1d()] = scratch[n];
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(1024);
  for (int n = 0; n < 8; ++n) {
    stream.launch<litter>(kc::Grid{1}, out, n);
    stream.launch<unwritten>(out.partition<1024>(), n);
    const std::vector<int> got = stream.download(out);
    test::check_equal(std::ranges::count(got, got[0]), 1024);
  }

  stream.fill(out, 1);
  stream.launch<exact>(out.partition<1024>(), 2, 1.0F);
  stream.launch<fused>(out.partition<1024>(), 2.0F, -5.0F);
  test::check_equal(stream.download(out)[700], 1);
  stream.launch<exact>(out.partition<1024>(), 3, 1.0F);
  stream.launch<fused>(out.partition<1024>(), 2.0F, -3.0F);
  test::check_equal(stream.download(out)[700], 1025 * 1025);
  stream.launch<converted>(out.partition<1024>(), kc::arange<int>(1024).sync_on(stream), -3.5F);
  test::check_equal(stream.download(out)[700], 697);
  return test::finish();
}
