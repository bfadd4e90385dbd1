// The sum of a loop of products is zeroed once, whether or not the loop runs.
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o - \
// RUN:   | grep -oE 'entry.*tma|mov.b32|wgmma' | uniq -c | FileCheck %s
#include <kc/kc.h>

// CHECK: entry
// CHECK-NEXT: {{^ *1[0-9][0-9]}} mov.b32
// CHECK-NEXT: wgmma
[[kc::tile_kernel]] void product(kc::TileOut<kc::bf16, 128, 256> c, kc::Slice<kc::bf16, 2> a,
                                 kc::Slice<kc::bf16, 2> b) {
  kc::Tile<float, 128, 256> sum;
  for (kc::Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<128, 64>(a, c.index(0), k), kc::load<64, 256>(b, k, c.index(1)), sum);
  c.store(kc::cast<kc::bf16>(sum));
}
