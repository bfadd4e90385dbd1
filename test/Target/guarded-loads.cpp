// Nothing waits for a guarded load behind its guard.
// RUN: %kernelc build --emit=llvm --arch=sm_90a %s -o - | FileCheck %s --implicit-check-not=veil --implicit-check-not='$dense'
#include <kc/kc.h>

// CHECK-COUNT-4: load {{i16|bfloat}}{{.*}}{{[[:space:]]+}}br label
[[kc::tile_kernel, kc::warps(1), kc::general_form_only]] void widen(kc::TileOut<float, 1, 128> out,
                                                                    kc::Slice<kc::bf16, 2> x) {
  out.store(kc::cast<float>(kc::load_like(x, out)) * 3);
}
