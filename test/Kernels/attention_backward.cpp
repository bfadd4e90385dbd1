// RUN: %run %s --arch=sm_90a
#include "Inputs/reference.h"

using kc::f16;

/// Two heads share their keys, of which the sequence has only `length`.
static void check(Index queries, Index keys, int length, Index size,
                  const kc::kernels::AttentionOptions &options) {
  const auto q = random_tensor<f16>(-1, 1, 1, 2, queries, size),
             d_out = random_tensor<f16>(-1, 1, 1, 2, queries, size);
  const auto k = random_tensor<f16>(-2, 2, 1, 1, keys, size),
             v = random_tensor<f16>(-1, 1, 1, 1, keys, size);
  auto out = poisoned<f16>(1, 2, queries, size), d_q = poisoned<f16>(1, 2, queries, size);
  auto d_k = poisoned<f16>(1, 1, keys, size), d_v = poisoned<f16>(1, 1, keys, size);
  auto logsumexp = poisoned<float>(1, 2, queries);
  const auto lengths = stream().full(length, 1);
  kc::kernels::attention(stream(), out, logsumexp, q, k, v, lengths, options);
  kc::kernels::attention_backward(stream(), d_q, d_k, d_v, q, k, v, out, logsumexp, d_out, lengths,
                                  options);

  const Numbers qs = numbers(q), ks = numbers(k), vs = numbers(v), upstream = numbers(d_out);
  Numbers want_q(qs.size()), want_k(ks.size()), want_v(vs.size());
  auto dot = [&](const Numbers &a, Index i, const Numbers &b, Index j) {
    return std::inner_product(&a[i * size], &a[i * size] + size, &b[j * size], 0.0);
  };
  const double scale = 1 / std::sqrt(static_cast<double>(size));
  for (Index row = 0; row < 2 * queries; ++row) {
    const Index own = row % queries + length - queries;
    const Index begin = std::max<Index>(own + 1 - options.window, 0),
                end = options.causal ? own + 1 : length;
    double sum = 0, delta = 0;
    for (Index key = begin; key < end; ++key) {
      const double power = std::exp(dot(qs, row, ks, key) * scale);
      sum += power;
      delta += power * dot(upstream, row, vs, key);
    }
    for (Index key = begin; key < end; ++key) {
      const double weight = std::exp(dot(qs, row, ks, key) * scale) / sum;
      const double d_score = weight * (dot(upstream, row, vs, key) - delta / sum) * scale;
      for (Index i = 0; i < size; ++i) {
        want_q[row * size + i] += d_score * ks[key * size + i];
        want_k[key * size + i] += d_score * qs[row * size + i];
        want_v[key * size + i] += weight * upstream[row * size + i];
      }
    }
  }
  test::check_near(numbers(d_q), want_q, 5e-3);
  test::check_near(numbers(d_k), want_k, 5e-3);
  test::check_near(numbers(d_v), want_v, 5e-3);
}

int main() {
  check(200, 300, 290, 64, {.causal = true, .window = 70});
  check(150, 140, 100, 128, {.causal = true});
  check(70, 200, 200, 24, {.window = 5});
  check(3, 300, 280, 64, {});
  check(40, 40, 33, 256, {});
  return test::finish();
}
