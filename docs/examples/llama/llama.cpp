// The steps of a Llama, for llama.py. Weights are [outputs, inputs], as checkpoints store them.
#include "one_token.h"

#include <kc/kernels.h>

using namespace kc::kernels;
using Vector = kc::Tensor<kc::bf16>;
using Matrix = kc::Tensor<kc::bf16, 2>;
/// [1, places, heads, d]
using Cache = kc::Tensor<kc::bf16, 4>;
using Integers = kc::Tensor<int>;

static Matrix project(kc::Stream &stream, const Matrix &x, const Matrix &weight) {
  auto y = stream.allocate<kc::bf16>(x.extent(0), weight.extent(0));
  gemm(stream, y, x, weight.permute(1, 0));
  return y;
}

static Matrix normalise(kc::Stream &stream, const Matrix &x, const Vector &weight, float epsilon) {
  auto y = stream.allocate<kc::bf16>(x.extent(0), x.extent(1));
  rms_norm(stream, y, x, weight, epsilon);
  return y;
}

static void add_projection(kc::Stream &stream, Matrix &x, const Matrix &y, const Matrix &weight) {
  if (!one_token::suits(y))
    return map(stream, x, [](float a, float b) { return a + b; }, x, project(stream, y, weight));
  one_token::with_width(y.extent(1), [&]<int Width> {
    stream.launch<one_token::add_projection<Width>>(kc::partition<1, one_token::rows<Width>>(x),
                                                    weight, y);
  });
}

void embed(kc::Stream &stream, Matrix &x, const Matrix &table, const Integers &tokens) {
  embedding(stream, x, table, tokens);
}

/// The rows of `x` are the tokens at `positions`, which are the last of the `length` so far.
void attend(kc::Stream &stream, Matrix &x, Cache &keys, Cache &values, const Vector &norm,
            const Matrix &to_qkv, const Matrix &to_out, const kc::Tensor<float, 2> &cosines,
            const kc::Tensor<float, 2> &sines, const Integers &positions, const Integers &length,
            float epsilon) {
  const kc::Index tokens = x.extent(0), groups = keys.extent(2), size = keys.extent(3);
  const kc::Index heads = to_out.extent(1) / size, rotated = heads + groups;
  auto qk = stream.allocate<kc::bf16>(tokens, rotated, size);
  auto queries = qk.view(1, tokens, rotated, size).slice(2, 0, heads);
  if (!one_token::suits(x)) {
    const auto qkv = project(stream, normalise(stream, x, norm, epsilon), to_qkv)
                         .view(tokens, rotated + groups, size);
    rope(stream, qk, qkv.slice(1, 0, rotated), cosines, sines, positions);
    update_kv_cache(stream, keys, values, qk.slice(1, heads, rotated),
                    qkv.slice(1, rotated, rotated + groups), positions);
  } else {
    one_token::with_width(x.extent(1), [&]<int Width> {
      stream.launch<one_token::project_heads<Width>>(
          kc::Grid{rotated + groups, kc::ceil_div(size / 2, one_token::pairs<Width>)}, queries,
          keys, values, to_qkv.view(rotated + groups, 2, size / 2, x.extent(1)),
          one_token::Normalised{x, norm, epsilon}, cosines, sines, positions);
    });
  }
  auto mixed = stream.allocate<kc::bf16>(1, tokens, heads, size);
  attention(stream, mixed.permute(0, 2, 1, 3), queries.permute(0, 2, 1, 3),
            keys.permute(0, 2, 1, 3), values.permute(0, 2, 1, 3), length, {.causal = true});
  add_projection(stream, x, mixed.view(tokens, heads * size), to_out);
}

void feed_forward(kc::Stream &stream, Matrix &x, const Vector &norm, const Matrix &gate_and_up,
                  const Matrix &down, float epsilon) {
  const kc::Index hidden = down.extent(1);
  auto gated = stream.allocate<kc::bf16>(x.extent(0), hidden);
  if (!one_token::suits(x)) {
    const auto both = project(stream, normalise(stream, x, norm, epsilon), gate_and_up);
    silu_multiply(stream, gated, both.slice(1, 0, hidden), both.slice(1, hidden, 2 * hidden));
  } else {
    one_token::with_width(x.extent(1), [&]<int Width> {
      stream.launch<one_token::project_gated<Width>>(
          kc::partition<1, one_token::pairs<Width>>(gated),
          gate_and_up.view(2, hidden, x.extent(1)), one_token::Normalised{x, norm, epsilon});
    });
  }
  add_projection(stream, x, gated, down);
}

/// Draws the token that follows the last row of `x`.
void predict(kc::Stream &stream, Integers &token, Matrix &logits, Matrix &x, const Vector &norm,
             const Matrix &head, const Integers &length, float epsilon, float temperature) {
  gemm(stream, logits, normalise(stream, x.slice(x.extent(0) - 1, x.extent(0)), norm, epsilon),
       head.permute(1, 0));
  sample(stream, token, logits, length, {.temperature = temperature, .top_p = 0.95F});
}
