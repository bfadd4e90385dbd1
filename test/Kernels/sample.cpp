// RUN: %run %s
#include "Inputs/reference.h"

/// Five tokens, far apart among impossible ones, have weights of 8, 4, 2, 1 and 1.
static void check_shares(const kc::kernels::SamplingOptions &options, const Numbers &want) {
  constexpr int draws = 300, words = 4200, places[] = {4100, 4, 4095, 0, 4199};
  std::vector<float> row(words, -INFINITY);
  row[7] = NAN;
  for (int i = 0; i < 5; ++i)
    row[places[i]] = 50 + std::log(static_cast<float>(std::max(8 >> i, 1)));
  auto tokens = poisoned<int>(draws);
  kc::kernels::sample(stream(), tokens, stream().upload(row, 1, words).broadcast(0, draws),
                      stream().zeros<int>(draws), options);
  const Numbers drawn = numbers(tokens);
  double known = 0;
  for (int i = 0; i < 5; ++i) {
    const double share = want[i] / total(want),
                 count = static_cast<double>(std::ranges::count(drawn, places[i]));
    test::check(std::abs(count - draws * share) <= 3.5 * std::sqrt(draws * share * (1 - share)));
    known += count;
  }
  test::check(known == draws);
}

int main() {
  check_shares({}, {8, 4, 2, 1, 1});
  check_shares({.temperature = 0}, {1, 0, 0, 0, 0});
  check_shares({.temperature = 0.5F, .top_k = 2}, {4, 1, 0, 0, 0});
  check_shares({.top_p = 0.8F, .seed = 5}, {8, 4, 2, 0, 0});

  const auto logits = random_tensor<float>(-1, 1, 4, 1000);
  auto draw = [&](int counter, const kc::kernels::SamplingOptions &options) {
    auto tokens = poisoned<int>(4);
    kc::kernels::sample(stream(), tokens, logits, stream().full(counter, 4), options);
    return numbers(tokens);
  };
  test::check_equal(draw(1, {}), draw(1, {}));
  test::check(draw(1, {}) != draw(2, {}) && draw(1, {}) != draw(1, {.seed = 1}));
  test::check_equal(draw(1, {.top_k = 1}), draw(2, {.temperature = 0}));
  check_refused("a top_p above 0", [&] { draw(0, {.top_p = 0}); });
  return test::finish();
}
