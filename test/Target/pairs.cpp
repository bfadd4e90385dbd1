// A tile of 16-bit elements stays packed through a select of whole rows.
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o - | FileCheck %s
#include <kc/kc.h>

// CHECK-LABEL: .entry newest$dense
// CHECK-NOT: selp.b16
// CHECK: selp.b32
// CHECK-NOT: selp.b16
// CHECK: .entry
extern "C" [[kc::tile_kernel]] void newest(kc::TileOut<kc::bf16, 64, 64> out, kc::Slice<float, 2> x,
                                           kc::Slice<int> starts) {
  kc::Tile<kc::bf16, 64, 64> result;
  for (kc::Index i = 0; i < starts.size(); ++i)
    result = kc::select(kc::iota<0, 64, 1>() >= starts[i],
                        kc::cast<kc::bf16>(kc::load<64, 64>(x, i, 0)), result);
  out.store(result);
}
