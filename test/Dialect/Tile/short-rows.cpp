// Short rows stay inside their warps, and so need no shared memory.
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o - | FileCheck %s --implicit-check-not=.shared

#include <kc/kc.h>

// Every thread of a row reads its first element itself, although a store may change that.
// CHECK: .entry centre$dense
// CHECK: .entry centre$unaligned
extern "C" [[kc::tile_kernel, kc::warps(4)]] void centre(kc::TileOut<kc::f16, 4, 256> out,
                                                         kc::Slice<kc::f16, 2> x) {
  kc::may_alias(x, out);
  kc::require(x.extent(1) <= 256 && out.extent(1) == x.extent(1));
  const auto values = kc::cast<float>(kc::load_like(x, out)) -
                      kc::cast<float>(kc::load<4, 1>(x, out.index(0), out.index(1) * 256));
  out.store(kc::cast<kc::f16>(values - kc::reduce_sum<1>(values)));
}
