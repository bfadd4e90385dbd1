// RUN: %run %s
#include "Inputs/reference.h"

template <class C, class A, class B>
static void check_product(C &&c, const A &a, const B &b, double tolerance) {
  kc::kernels::gemm(stream(), c, a, b);
  const Numbers left = numbers(a), right = numbers(b);
  const Index depth = a.extent(1), columns = b.extent(1);
  Numbers want(c.size());
  for (Index i = 0; i < c.size(); ++i)
    for (Index k = 0; k < depth; ++k)
      want[i] += left[i / columns * depth + k] * right[k * columns + i % columns];
  test::check_near(numbers(c), want, tolerance);
}

template <class R, class T> static void test_gemm(Index m, Index n, Index k, double tolerance) {
  const double limit = std::is_integral_v<T> ? 128 : 1;
  const auto a = random_tensor<T>(-limit, limit, m, k), b = random_tensor<T>(-limit, limit, k, n);
  check_product(poisoned<R>(m, n), a, b, tolerance);
  check_product(poisoned<R>(m, n), a, b.view(n, k).permute(1, 0), tolerance);
}

int main() {
  using kc::bf16;
  test_gemm<bf16, bf16>(1, 7, 13, 1e-2);
  test_gemm<bf16, bf16>(40, 136, 200, 1e-2);
  test_gemm<bf16, bf16>(5, 3, 0, 0);
  // Enough large tiles for this device.
  test_gemm<bf16, bf16>(130, Index{64} * stream().device().properties().processors + 8, 72, 1e-2);
  test_gemm<float, float>(70, 33, 50, 1e-5);

  const auto a = random_tensor<bf16>(-1, 1, 90, 50), b = random_tensor<bf16>(-1, 1, 91, 40);
  check_product(poisoned<bf16>(20, 50).permute(1, 0), a.permute(1, 0), b.slice(1, 91).step(1, 2),
                1e-2);
  check_refused("gemm: the extents of 'b' are [91, 40], but must be [50, 40]",
                [&] { kc::kernels::gemm(stream(), poisoned<bf16>(90, 40), a, b); });
  return test::finish();
}
