// RUN: %run %s
#include "Inputs/reference.h"

using namespace kc::kernels;

static void test_map() {
  auto blend = [half = 0.5F](float a, float b) { return a * half + b; };
  auto check = [&](auto &&out, const auto &a, const auto &b) {
    kc::kernels::map(stream(), out, blend, a, b);
    Numbers want = numbers(a), second = numbers(b);
    for (std::size_t i = 0; i < want.size(); ++i)
      want[i] = want[i] / 2 + second[i];
    test::check_near(numbers(out), want);
  };
  for (const Index n : {0, 1, 1024, 5001})
    check(poisoned<float>(n), random_tensor<float>(-1, 1, n), random_tensor<kc::bf16>(-1, 1, n));

  const auto a = random_tensor<float>(-1, 1, 3, 7, 300);
  const auto b = random_tensor<kc::bf16>(-1, 1, 3, 300, 7);
  auto out = poisoned<float>(3, 7, 302);
  check(poisoned<float>(3, 7, 300), a, b.view(3, 7, 300));
  check(out.slice(2, 1, 301), a, b.permute(0, 2, 1));
  test::check_equal(numbers(out.step(2, 301)), Numbers(42, 77));
  check(out.slice(2, 1, 301), a, b.view(3, 7, 300).slice(1, 0, 1).broadcast(1, 7));

  check_refused("map: the extents of 'inputs' are [3, 300, 7], but must be [3, 7, 300]",
                [&] { check(poisoned<float>(3, 7, 300), a, b); });
  test::check_throws(kc::Errc::alias, "out", [&] {
    auto both = poisoned<float>(10);
    check(both.slice(0, 1, 10), both.slice(0, 0, 9), poisoned<kc::bf16>(9));
  });

  // The function never sees the padding.
  auto quotients = poisoned<int>(3);
  auto divide = [](int divisor) {
    if (divisor == 0)
      __builtin_trap();
    return 60 / divisor;
  };
  kc::kernels::map(stream(), quotients, divide, stream().upload(std::vector{2, -3, 4}));
  test::check_equal(numbers(quotients), {30, -20, 15});
}

static void test_silu_multiply(double size, Index rows) {
  const auto both = random_tensor<kc::f16>(-size, size, rows, 2 * 328);
  const auto gate = both.slice(1, 0, 328), up = both.slice(1, 328, 656);
  Numbers want = numbers(gate);
  const Numbers factors = numbers(up);
  for (std::size_t i = 0; i < want.size(); ++i)
    want[i] = static_cast<double>(kc::f16(want[i] * factors[i] / (1 + std::exp(-want[i]))));
  auto of_views = poisoned<kc::f16>(rows, 328), of_copies = poisoned<kc::f16>(rows, 328);
  silu_multiply(stream(), of_views, gate, up);
  silu_multiply(stream(), of_copies, stream().clone(gate), stream().clone(up));
  test::check_near(numbers(of_views), want, 1e-3);
  test::check_near(numbers(of_copies), want, 1e-3);
}

static void test_transpose() {
  const auto x = random_tensor<kc::bf16>(-9, 9, 2, 136, 72);
  auto out = poisoned<kc::bf16>(2, 72, 136);
  transpose(stream(), out, x);
  test::check_equal(numbers(out), numbers(x.permute(0, 2, 1)));

  const auto part = x.view(272, 72).slice(1, 3, 70).step(0, 2);
  auto matrix = poisoned<kc::bf16>(67, 136);
  transpose(stream(), matrix, part);
  test::check_equal(numbers(matrix), numbers(part.permute(1, 0)));
  check_refused("'out' are [2, 72, 136], but must be [2, 136, 72]",
                [&] { transpose(stream(), out, x.permute(0, 2, 1)); });
}

int main() {
  test_map();
  // The power overflows a float from 89 on, and the product an f16 from 256.
  for (const double size : {12, 250, 65504})
    for (const Index rows : {11, 61})
      test_silu_multiply(size, rows);
  test_transpose();
  return test::finish();
}
