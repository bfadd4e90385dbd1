// A kernel for Hopper alone is in no other image.
// RUN: %kernelc build -I%inputs %s -o %t
// RUN: env KC_DEVICE=cpu %t
// RUN: %kernelc build -I%inputs --emit=ptx --arch=sm_90a %s -o - | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: %kernelc build -I%inputs --emit=ptx --arch=sm_90 %s -o - | FileCheck %s --check-prefixes=CHECK,OTHER --implicit-check-not=ILb1E
#include "check.h"

// CHECK-DAG: .entry _Z4fillILb0E
// HOPPER-DAG: .entry _Z4fillILb1E
template <bool Only>
[[kc::tile_kernel, kc::hopper_only(Only)]] void fill(kc::TileOut<int, 64> out, int value) {
  kc::require(value > 0);
  out.store(kc::Tile<int, 64>(value));
}

// HOPPER-DAG: .entry _Z5clearILb1E
// OTHER: kernel clear<true>
// OTHER-NEXT: is not compiled for sm_90
template <bool Only> [[kc::kernel, kc::hopper_only(Only)]] void clear(kc::DisjointSlice<int> out) {
  if (int *own = out.get_mut(kc::index_1d()))
    *own = 0;
}
template void clear<true>(kc::DisjointSlice<int>);

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(3);
  stream.launch<fill<false>>(kc::partition<64>(out), 5);
  if (stream.device().properties().arch != 90)
    test::check_throws(kc::Errc::device, "fill<true>",
                       [&] { stream.launch<fill<true>>(kc::partition<64>(out), 6); });
  if (!stream.device().is_gpu())
    test::check_throws(kc::Errc::device, "kc::hopper_only",
                       [&] { stream.launch<clear<true>>(kc::Grid(1), out); });
  test::check_equal(stream.download(out), {5, 5, 5});
  return test::finish();
}
