// The library's kernels for a Llama layer in bfloat16.
#include <kc/kernels.h>

template <int Rank> using Tensor = kc::Tensor<kc::bf16, Rank>;

void rms_norm(kc::Stream &stream, Tensor<2> &out, const Tensor<2> &x, const Tensor<1> &weight) {
  kc::kernels::rms_norm(stream, out, x, weight);
}

/// `weight` is [outputs, inputs], as in `torch.nn.Linear`.
void linear(kc::Stream &stream, Tensor<2> &out, const Tensor<2> &x, const Tensor<2> &weight) {
  kc::kernels::gemm(stream, out, x, weight.permute(1, 0));
}

void rope(kc::Stream &stream, Tensor<3> &out, const Tensor<3> &x,
          const kc::Tensor<float, 2> &cosines, const kc::Tensor<float, 2> &sines,
          const kc::Tensor<kc::Index> &positions) {
  kc::kernels::rope(stream, out, x, cosines, sines, positions);
}

/// On [batch, sequence, heads, d].
void attention(kc::Stream &stream, Tensor<4> &out, const Tensor<4> &q, const Tensor<4> &k,
               const Tensor<4> &v) {
  kc::kernels::attention(stream, out.permute(0, 2, 1, 3), q.permute(0, 2, 1, 3),
                         k.permute(0, 2, 1, 3), v.permute(0, 2, 1, 3), {.causal = true});
}

void silu_multiply(kc::Stream &stream, Tensor<2> &out, const Tensor<2> &gate, const Tensor<2> &up) {
  kc::kernels::silu_multiply(stream, out, gate, up);
}
