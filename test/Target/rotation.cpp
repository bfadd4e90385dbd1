// The rescaling that a loop shares with its last, late round stays under the loop's first product.
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o - \
// RUN:   | grep -oE 'wgmma.(commit|wait)_group|mul[.a-z]*f32' | uniq -c | FileCheck %s
#include <kc/kernels/attention.h>

// CHECK: wgmma.commit_group{{[[:space:]]+}}64 mul{{.*[[:space:]]+}}1 wgmma.commit_group
void attend(kc::Stream &stream, kc::Tensor<kc::bf16, 4> &out, const kc::Tensor<kc::bf16, 4> &x) {
  stream.launch<kc::kernels::attention_kernel<128, kc::bf16, 128, 128>>(
      kc::partition<1, 1, 128, 128>(out), x, x, x, 1.F, true);
}
