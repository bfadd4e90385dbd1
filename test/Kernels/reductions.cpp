// RUN: %run %s
#include "Inputs/reference.h"

using namespace kc::kernels;

// Each kind of tile, and rows that several runs share.
constexpr Index shapes[][2] = {{70, 1}, {33, 200}, {5, 1027}, {2, 9000}, {3, 70001}};

static void test_sum() {
  auto check = [](auto &&out, const auto &x) {
    sum(stream(), out, x);
    // Sums of small integers are exact in any order.
    test::check_equal(numbers(out), for_rows(x, [](auto row) { return Numbers{total(row)}; }));
  };
  for (const auto [rows, columns] : shapes)
    check(poisoned<float>(rows), random_tensor<std::int8_t>(-100, 100, rows, columns));
  const auto x = random_tensor<std::int8_t>(-100, 100, 4, 6, 3000);
  check(poisoned<float>(1), x.view(72000).step(0, 2));
  check(poisoned<float>(4, 6), x.slice(2, 1, 2990));
  check(poisoned<float>(6000).step(0, 2), x.view(24, 3000).permute(1, 0));

  auto empty_sum = poisoned<float>(1);
  sum(stream(), empty_sum, x.view(72000).slice(0, 0));
  test::check_equal(numbers(empty_sum), {0});
  check_refused("sum: the first 2 axes of 'x' must be evenly spaced",
                [&] { sum(stream(), poisoned<float>(4, 5), x.slice(1, 0, 5)); });
}

static void test_scan() {
  auto check = [](auto &&out, const auto &x) {
    scan(stream(), out, x);
    test::check_equal(numbers(out), for_rows(x, [](Numbers row) {
                        std::partial_sum(row.begin(), row.end(), row.begin());
                        return row;
                      }));
  };
  for (const auto [rows, columns] : shapes)
    check(poisoned<int>(rows, columns), random_tensor<int>(-100, 100, rows, columns));
  check(poisoned<int>(90, 7).permute(1, 0), random_tensor<int>(-9, 9, 7, 180).step(1, 2));
}

/// Partial sums overflow an f16, and hide a term of 1 from it, but the whole sum is small.
static void test_cancellation() {
  constexpr Index columns = 200;
  std::vector values(columns, kc::f16(1));
  std::fill_n(values.begin(), 50, kc::f16(65504));
  std::fill_n(values.begin() + 100, 50, kc::f16(-65504));
  const auto x = stream().upload(values, 1, columns);
  auto whole = poisoned<kc::f16>(1, 1), running = poisoned<kc::f16>(1, columns);
  stream().launch<sum_kernel<64, kc::f16, kc::f16, 1>>(whole.partition<1, 1>(), x);
  stream().launch<scan_kernel<64, kc::f16, kc::f16, 1>>(running.partition<1, kc::whole>(), x);
  test::check_equal(numbers(whole), {100});
  Numbers want = numbers(x);
  std::partial_sum(want.begin(), want.end(), want.begin());
  for (double &value : want)
    value = static_cast<double>(kc::f16(value));
  test::check_equal(numbers(running), want);
}

static void test_argmax() {
  auto check = [](const auto &x) {
    auto out = poisoned<int>(x.extent(0));
    argmax(stream(), out, x);
    test::check_equal(numbers(out), for_rows(x, [](const Numbers &row) {
                        auto best = std::ranges::find_if(row, [](double v) { return v != v; });
                        if (best == row.end())
                          best = std::ranges::max_element(row);
                        return Numbers{static_cast<double>(best - row.begin())};
                      }));
  };
  for (const auto [rows, columns] : shapes) {
    // With so few digits, the largest value of a long row occurs many times.
    auto x = random_tensor<kc::bf16>(-9, -1, rows, columns);
    check(x);
    stream().fill(x.slice(0, 1), kc::bf16(-INFINITY));
    stream().fill(x.slice(1, 2).slice(1, columns / 2, columns), kc::bf16(NAN));
    check(x);
    check(x.step(1, 2));
    check(random_tensor<kc::bf16>(-3.3e38, 3.3e38, rows, columns));
    check(random_tensor<kc::bf16>(-1e-38, 1e-38, rows, columns));
  }
  check_refused("are empty", [] { argmax(stream(), poisoned<int>(2), poisoned<kc::bf16>(2, 0)); });
  check_refused("cannot hold column 2147483648", [] {
    argmax(stream(), poisoned<int>(1), poisoned<kc::bf16>(1).broadcast(0, (Index{1} << 31) + 1));
  });
}

int main() {
  test_sum();
  test_scan();
  test_cancellation();
  test_argmax();
  return test::finish();
}
