#include "harness.h"

#include <kc/kernels.h>

using bench::Buffer, bench::stream, bench::tensor, kc::bf16;

extern "C" void gemm(Buffer c, Buffer a, Buffer b) {
  kc::kernels::gemm(stream(), tensor<bf16, 2>(c), tensor<bf16, 2>(a), tensor<bf16, 2>(b));
}

extern "C" void attention(Buffer out, Buffer q, Buffer k, Buffer v, std::int64_t causal) {
  kc::kernels::attention(stream(), tensor<bf16, 4>(out), tensor<bf16, 4>(q), tensor<bf16, 4>(k),
                         tensor<bf16, 4>(v), {.causal = causal != 0});
}
