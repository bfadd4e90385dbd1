// flags: --arch=sm_90a
#include "harness.h"

#include <kc/kernels.h>

using bench::Buffer, bench::stream, bench::tensor, kc::bf16, kc::f8e4m3;

/// The operands are as they are stored.
template <class T>
static void multiply(Buffer c, Buffer a, Buffer b, bool transposed_a, bool transposed_b) {
  auto operand = [](Buffer x, bool transposed) {
    return transposed ? tensor<T, 3>(x).permute(0, 2, 1) : tensor<T, 3>(x);
  };
  kc::kernels::gemm(stream(), tensor<T, 3>(c), operand(a, transposed_a), operand(b, transposed_b));
}

extern "C" void gemm_bfloat16(Buffer c, Buffer a, Buffer b, std::int64_t transposed_a,
                              std::int64_t transposed_b) {
  multiply<bf16>(c, a, b, transposed_a != 0, transposed_b != 0);
}

extern "C" void gemm_float32(Buffer c, Buffer a, Buffer b, std::int64_t transposed_a,
                             std::int64_t transposed_b) {
  multiply<float>(c, a, b, transposed_a != 0, transposed_b != 0);
}

extern "C" void gemm_float64(Buffer c, Buffer a, Buffer b, std::int64_t transposed_a,
                             std::int64_t transposed_b) {
  multiply<double>(c, a, b, transposed_a != 0, transposed_b != 0);
}

extern "C" void attention(Buffer out, Buffer q, Buffer k, Buffer v, std::int64_t causal) {
  kc::kernels::attention(stream(), tensor<bf16, 4>(out), tensor<bf16, 4>(q), tensor<bf16, 4>(k),
                         tensor<bf16, 4>(v), {.causal = causal != 0});
}

extern "C" void paged(Buffer out, Buffer q, Buffer k, Buffer v, Buffer pages, Buffer lengths) {
  kc::kernels::paged_attention(stream(), tensor<bf16, 4>(out), tensor<bf16, 4>(q),
                               tensor<bf16, 4>(k), tensor<bf16, 4>(v), tensor<int, 2>(pages),
                               tensor<int>(lengths));
}

extern "C" void grouped(Buffer c, Buffer a, Buffer weights, Buffer offsets) {
  kc::kernels::grouped_gemm(stream(), tensor<bf16, 2>(c), tensor<bf16, 2>(a),
                            tensor<bf16, 3>(weights).permute(0, 2, 1), tensor<int>(offsets));
}

extern "C" void scaled(Buffer c, Buffer a, Buffer b, Buffer a_scales, Buffer b_scales) {
  kc::kernels::scaled_gemm(
      stream(), tensor<bf16, 2>(c), tensor<f8e4m3, 2>(a), tensor<f8e4m3, 2>(b).permute(1, 0),
      tensor<float, 2>(a_scales).permute(1, 0), tensor<float, 2>(b_scales).permute(1, 0));
}

extern "C" void four_bit(Buffer c, Buffer a, Buffer words, Buffer scales) {
  kc::kernels::gemm_4bit(stream(), tensor<bf16, 2>(c), tensor<bf16, 2>(a), tensor<int, 2>(words),
                         tensor<bf16, 2>(scales));
}

extern "C" void sample(Buffer tokens, Buffer logits, Buffer counters, std::int64_t top_k,
                       double top_p) {
  kc::kernels::sample(stream(), tensor<int>(tokens), tensor<float, 2>(logits),
                      tensor<int>(counters), {.top_k = top_k, .top_p = static_cast<float>(top_p)});
}
