// The many parts of a store that leave under the next piece's products do not wait for those.
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o - | FileCheck %s --implicit-check-not='exit;'
#include <kc/kc.h>

// CHECK: brx.idx
[[kc::tile_kernel, kc::fastest_form_only]] void
product(kc::TileOut<kc::bf16, 208, 128> c, kc::Slice<kc::bf16, 2> a, kc::Slice<kc::bf16, 2> b) {
  kc::Tile<float, 208, 128> sum;
  for (kc::Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<208, 64>(a, c.index(0), k), kc::load<64, 128>(b, k, c.index(1)), sum);
  c.store(kc::cast<kc::bf16>(sum));
}
