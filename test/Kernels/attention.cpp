// RUN: %run %s --arch=sm_90a
#include "Inputs/reference.h"

using kc::f16;
using kc::kernels::attention;

struct Problem {
  Index heads, groups, queries, keys, size, value_size;
  /// Of each of two sequences, if they differ.
  std::vector<int> lengths;
};

static Numbers reference(const Problem &p, const Numbers &q, const Numbers &k, const Numbers &v,
                         bool causal, double scale, Index window = 1 << 30) {
  Numbers out;
  for (Index row = 0; row < 2 * p.heads * p.queries; ++row) {
    const Index query = row % p.queries, head = row / p.queries, batch = head / p.heads;
    const Index first = head / (p.heads / p.groups) * p.keys;
    const Index length = p.lengths.empty() ? p.keys : p.lengths[batch];
    const Index begin = std::max<Index>(query + 1 + length - p.queries - window, 0);
    Numbers weights;
    for (Index key = begin; key < (causal ? query + 1 + length - p.queries : length); ++key) {
      double score = 0;
      for (Index i = 0; i < p.size; ++i)
        score += q[row * p.size + i] * k[(first + key) * p.size + i];
      weights.push_back(score);
    }
    const double peak = weights.empty() ? 0 : std::ranges::max(weights);
    for (double &weight : weights)
      weight = std::exp((weight - peak) * scale);
    const double sum = total(weights);
    for (Index i = 0; i < p.value_size; ++i) {
      out.push_back(0);
      for (Index key = 0; key < std::ssize(weights); ++key)
        out.back() += weights[key] / sum * v[(first + begin + key) * p.value_size + i];
    }
  }
  return out;
}

static void check(const Problem &p, const kc::kernels::AttentionOptions &options) {
  // Heads lie inside tokens, as a projection leaves them.
  const auto q = random_tensor<f16>(-2, 2, 2, p.queries, p.heads, p.size).permute(0, 2, 1, 3);
  auto k = random_tensor<f16>(-2, 2, 2, p.groups, p.keys, p.size);
  auto v = random_tensor<f16>(-1, 1, 2, p.groups, p.keys, p.value_size);
  auto out = poisoned<f16>(2, p.heads, p.queries, p.value_size);
  if (p.lengths.empty()) {
    attention(stream(), out, q, k, v, options);
  } else {
    for (int batch = 0; batch < 2; ++batch)
      for (auto *unused : {&k, &v})
        stream().fill(unused->slice(batch, batch + 1).slice(2, p.lengths[batch], p.keys), f16(NAN));
    attention(stream(), out, q, k, v, stream().upload(p.lengths), options);
  }
  const double scale = options.scale ? *options.scale : 1 / std::sqrt(static_cast<double>(p.size));
  test::check_near(
      numbers(out),
      reference(p, numbers(q), numbers(k), numbers(v), options.causal, scale, options.window),
      2e-3);
}

/// The second sequence's pages come first, and backwards.
static void check_pages(const Problem &p, int page_size,
                        const kc::kernels::AttentionOptions &options) {
  const int each = static_cast<int>(p.keys) / page_size;
  const auto q = random_tensor<f16>(-2, 2, 2, p.heads, p.queries, p.size);
  const auto k = random_tensor<f16>(-2, 2, 2, p.groups, p.keys, p.size),
             v = random_tensor<f16>(-1, 1, 2, p.groups, p.keys, p.value_size);
  std::vector<int> pages(std::size_t{2} * each);
  std::iota(pages.rbegin(), pages.rend(), 0);
  auto paged = [&](const kc::Tensor<f16, 4> &x) {
    auto cache = stream().full(f16(NAN), 2 * each, page_size, p.groups, x.extent(3));
    for (int page = 0; page < 2 * each; ++page) {
      const int batch = page / each, begin = page % each * page_size,
                count = std::min(p.lengths[batch] - begin, page_size);
      if (count > 0)
        stream().copy(x.slice(batch, batch + 1).slice(2, begin, begin + count).permute(0, 2, 1, 3),
                      cache.slice(pages[page], pages[page] + 1).slice(1, 0, count));
    }
    return cache;
  };
  auto out = poisoned<f16>(2, p.heads, p.queries, p.value_size);
  kc::kernels::paged_attention(stream(), out, q, paged(k), paged(v),
                               stream().upload(pages, 2, each), stream().upload(p.lengths),
                               options);
  test::check_near(numbers(out),
                   reference(p, numbers(q), numbers(k), numbers(v), options.causal,
                             1 / std::sqrt(static_cast<double>(p.size)), options.window),
                   2e-3);
}

/// Multiples of `unit` so small that every score is exact in a float. Many keys tie.
static kc::Tensor<f16, 4> multiples(double unit, int least, int most, Index rows, Index size) {
  std::vector<f16> values;
  for (const int factor : test::random<int>(2 * rows * size, least, most + 1))
    values.emplace_back(unit * factor);
  return stream().upload(values, 2, 1, rows, size);
}

/// The peak's rounding error must not stay in the weights. It grows with the scores, of either
/// sign.
static void check_large_scores(Index size) {
  const Problem p{1, 1, 70, 200, size, size, {}};
  const auto v = random_tensor<f16>(-1, 1, 2, 1, p.keys, size);
  const std::pair<double, float> cases[] = {{96, 0.11F},   {1536, 0.11F}, {3072, 0.3F},
                                            {24576, 0.1F}, {24576, 1.0F}, {24576, 3e20F}};
  for (const auto [unit, scale] : cases) {
    for (const int least : {-1, 0}) {
      const auto q = multiples(-unit, least, 1, p.queries, size);
      const auto k = multiples(unit, least, 1, p.keys, size);
      auto out = poisoned<f16>(2, 1, p.queries, size);
      attention(stream(), out, q, k, v, {.causal = least == 0, .scale = scale});
      test::check_near(numbers(out),
                       reference(p, numbers(q), numbers(k), numbers(v), least == 0, scale), 2e-3);
    }
  }
}

/// The scores rise in steps on both sides of the margin within which a peak stays.
template <class T> static void check_rising_scores(double largest_value) {
  const Problem p{1, 1, 70, 400, 136, 136, {}};
  for (const double rise : {3.0, 4.1, 4.2, 9.0}) {
    std::vector<T> keys(p.keys * p.size), values(keys.size(), T(0));
    for (Index i = 0; i < p.keys; ++i) {
      const Index step = i / 64;
      keys[i * p.size] = T(rise * double(step));
      values[i * p.size + step] = T(i % 64 == 0 ? largest_value : 0);
    }
    const auto q = stream().full(T(1), 2, 1, p.queries, p.size);
    auto for_both = [&](const std::vector<T> &head) {
      return stream().upload(head).view(1, 1, p.keys, p.size).broadcast(0, 2);
    };
    const auto k = for_both(keys), v = for_both(values);
    auto out = poisoned<T>(2, 1, p.queries, p.size);
    attention(stream(), out, q, k, v, {.scale = 1});
    Numbers got = numbers(out), want = reference(p, numbers(q), numbers(k), numbers(v), false, 1);
    for (double &each : got)
      each *= 64 / largest_value;
    for (double &each : want)
      each *= 64 / largest_value;
    test::check_near(got, want, 1e-2);
  }
}

/// Four keys tie, with values that add up to `magnitude`.
static void check_large_values(double scaled_score, double magnitude) {
  const auto column = [](double value, Index rows) {
    return stream().full(kc::bf16(value), 1, 1, rows, 1);
  };
  const auto v = column(magnitude / 4, 4);
  // Each scale gives the peak another rounding error.
  for (int step = 0; step < 32; ++step) {
    auto out = column(0, 1);
    const auto scale = static_cast<float>(scaled_score * (1 - step / 401.0) / (1000 * 776));
    attention(stream(), out, column(1000, 1), column(776, 4), v, {.scale = scale});
    test::check_near(numbers(out), Numbers{numbers(v)[0]}, 1e-2);
  }
}

/// All keys tie. With many, they are split among runs.
static void check_large_logsumexp(Index keys) {
  const auto k = stream().full(kc::bf16(1), 1, 1, keys, 8);
  for (const double score : {0x1p20, 0x1p30, 0x1p31, -0x1p31, 0x1p100}) {
    const auto q = stream().full(kc::bf16(score / 8), 1, 1, 1, 8);
    auto out = poisoned<kc::bf16>(1, 1, 1, 8);
    auto logsumexp = poisoned<float>(1, 1, 1);
    attention(stream(), out, logsumexp, q, k, k, {.scale = 0.1F});
    const double want = score * 0.1F + std::log(keys);
    test::check_near(Numbers{numbers(logsumexp)[0] / want}, Numbers{1}, 1e-6);
  }
}

static void check_largest_scale() {
  const auto q = stream().zeros<f16>(1, 1, 1, 8), k = stream().full(f16(1), 1, 1, 4, 8);
  auto out = poisoned<f16>(1, 1, 1, 8);
  attention(stream(), out, q, k, k, {.scale = 1e38F});
  test::check_equal(numbers(out), Numbers(8, 1));
  for (const float scale : {1.2e38F, 3e38F, INFINITY})
    check_refused("at most 1e38", [&] { attention(stream(), out, q, k, k, {.scale = scale}); });
}

int main() {
  check_large_values(1e7, 1e38);
  check_large_values(1.8e8, 1e36);
  check_large_logsumexp(4);
  check_large_logsumexp(600);
  check_largest_scale();
  check_rising_scores<f16>(6e4);
  check_rising_scores<kc::bf16>(1e38);

  check_large_scores(64);
  check_large_scores(72);
  const Problem problems[] = {
      {1, 1, 150, 150, 64, 64, {}},     {4, 2, 3, 200, 128, 128, {}},
      {1, 1, 140, 9, 20, 7, {}},        {1, 1, 40, 70, 192, 128, {}},
      {1, 1, 2, 0, 8, 8, {}},           {2, 1, 70, 140, 64, 64, {131, 20}},
      {1, 1, 1, 70, 128, 128, {0, 70}}, {2, 1, 260, 300, 128, 96, {}},
      {1, 1, 300, 140, 64, 64, {}},     {1, 1, 130, 300, 128, 128, {257, 3}},
      {1, 1, 130, 140, 80, 80, {}},     {1, 1, 70, 140, 256, 256, {}},
      {6, 2, 7, 1000, 64, 64, {}},      {2, 1, 1, 700, 256, 200, {699, 2}},
  };
  for (const Problem &problem : problems) {
    check(problem, {});
    check(problem, {.causal = true, .scale = 0.2F});
    check(problem, {.causal = problem.keys % 3 != 0, .window = problem.keys / 3 + 1});
  }
  check_pages({4, 2, 1, 640, 128, 128, {630, 17}}, 16, {});
  check_pages({3, 1, 9, 200, 20, 24, {0, 200}}, 1, {.causal = true, .window = 150});
  check_refused("a page has 12 places", [] { check_pages({1, 1, 1, 12, 8, 8, {1, 1}}, 12, {}); });
  check_refused("the window is 0", [] { check({1, 1, 1, 1, 8, 8, {}}, {.window = 0}); });
  check_refused("the 3 heads of 'q' are no multiple of the 2 of 'k'",
                [] { check({3, 2, 1, 1, 8, 8, {}}, {}); });
  check_refused("the limit is 256", [] { check({1, 1, 1, 1, 8, 257, {}}, {}); });
  check_refused("the scale is -1", [] { check({1, 1, 1, 1, 8, 8, {}}, {.scale = -1}); });
  return test::finish();
}
