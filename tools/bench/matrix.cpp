// flags: --arch=sm_90a
#include "harness.h"

#include <kc/kernels.h>

using bench::Buffer, bench::stream, bench::tensor, kc::bf16, kc::f8e4m3;

extern "C" void gemm(Buffer c, Buffer a, Buffer b) {
  kc::kernels::gemm(stream(), tensor<bf16, 2>(c), tensor<bf16, 2>(a), tensor<bf16, 2>(b));
}

extern "C" void gemm_bias_gelu(Buffer c, Buffer a, Buffer b, Buffer bias) {
  kc::kernels::gemm(stream(), tensor<bf16, 2>(c), tensor<bf16, 2>(a), tensor<bf16, 2>(b),
                    tensor<bf16>(bias), kc::kernels::Gelu());
}

extern "C" void gemm_fp8(Buffer c, Buffer a, Buffer b_transposed) {
  kc::kernels::gemm(stream(), tensor<bf16, 2>(c), tensor<f8e4m3, 2>(a),
                    tensor<f8e4m3, 2>(b_transposed).permute(1, 0));
}

[[kc::tile_kernel]] void narrow_gemm(kc::TileOut<bf16, 128, 256> c, kc::Slice<f8e4m3, 2> a,
                                     kc::Slice<f8e4m3, 2> b) {
  kc::Tile<float, 128, 256> sum;
  for (kc::Index k = 0; k < kc::ceil_div(a.extent(1), 128); ++k)
    sum = kc::mma(kc::load<128, 128>(a, c.index(0), k),
                  kc::transpose(kc::load<256, 128>(b, c.index(1), k)), sum, kc::narrow_sum);
  c.store(kc::cast<bf16>(sum));
}

extern "C" void gemm_fp8_narrow(Buffer c, Buffer a, Buffer b_transposed) {
  stream().launch<narrow_gemm>(tensor<bf16, 2>(c).partition<128, 256>(), tensor<f8e4m3, 2>(a),
                               tensor<f8e4m3, 2>(b_transposed));
}

extern "C" void attention(Buffer out, Buffer q, Buffer k, Buffer v, std::int64_t causal) {
  kc::kernels::attention(stream(), tensor<bf16, 4>(out), tensor<bf16, 4>(q), tensor<bf16, 4>(k),
                         tensor<bf16, 4>(v), {.causal = causal != 0});
}
