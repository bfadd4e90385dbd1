// RUN: %run %s --arch=sm_90a
#include "Inputs/reference.h"

using kc::bf16;

/// Of matrices, or of batches of them.
template <class A, class B> static Numbers multiply(const A &a, const B &b) {
  const Numbers left = numbers(a), right = numbers(b);
  const Index rows = a.extent(A::rank - 2), depth = a.extent(A::rank - 1);
  const Index columns = b.extent(B::rank - 1);
  const Index batch = std::max(A::rank == 3 ? a.extent(0) : 1, B::rank == 3 ? b.extent(0) : 1);
  Numbers want(batch * rows * columns);
  for (Index i = 0; i < std::ssize(want); ++i) {
    const Index row = A::rank == 3 ? i / columns : i / columns % rows;
    const Index first = B::rank == 3 ? i / columns / rows * depth : 0;
    for (Index k = 0; k < depth; ++k)
      want[i] += left[row * depth + k] * right[(first + k) * columns + i % columns];
  }
  return want;
}

template <class C, class A, class B>
static void check_product(C &&c, const A &a, const B &b, double tolerance) {
  kc::kernels::gemm(stream(), c, a, b);
  test::check_near(numbers(c), multiply(a, b), tolerance);
}

template <class T> static void test_gemm(Index m, Index n, Index k, double tolerance) {
  const auto a = random_tensor<T>(-1, 1, m, k), b = random_tensor<T>(-1, 1, k, n);
  check_product(poisoned<T>(m, n), a, b, tolerance);
  check_product(poisoned<T>(m, n), a, b.view(n, k).permute(1, 0), tolerance);
  check_product(poisoned<T>(m, n), a.view(k, m).permute(1, 0), b, tolerance);
}

/// The operands are at the two ends of the range.
static void test_extremes(Index m, Index n, Index k) {
  check_product(poisoned<bf16>(m, n), random_tensor<bf16>(-1e36, 1e36, m, k),
                random_tensor<bf16>(-1e-36, 1e-36, k, n), 1e-2);
}

/// Terms that cancel leave a sum whose bits show the order of the additions.
static void test_same_bits(Index m, Index n, Index k) {
  const auto left = random_tensor<bf16>(-1, 1, m, 1, k / 2).broadcast(1, 2);
  std::vector<bf16> halves = test::random<bf16>(k * n);
  std::transform(halves.begin(), halves.begin() + k / 2 * n, halves.begin() + k / 2 * n,
                 std::negate());
  const auto a = stream().clone(left).view(m, k), b = stream().upload(halves, k, n);
  auto replayed = poisoned<bf16>(m, n), direct = poisoned<bf16>(m, n);
  stream().capture([&] { kc::kernels::gemm(stream(), replayed, a, b); }).replay(stream());
  kc::kernels::gemm(stream(), direct, a, b);
  test::check_equal(numbers(replayed), numbers(direct));
}

/// Equal terms round alike, so the errors of one long sum would add up to a percent.
static void test_long_sums(Index k) {
  const auto a = stream().full(0.1F, 1, k), b = stream().full(1.0F, k, 1);
  check_product(poisoned<float>(1, 1), a, b, 2e-5);

  auto c = poisoned<float>(1, 1);
  // An infinite sum stays so, whether a term or an overflow made it.
  for (const float term : {INFINITY, 1e35F}) {
    kc::kernels::gemm(stream(), c, stream().full(term, 1, 9000), b.slice(0, 9000));
    test::check_equal(numbers(c), Numbers{INFINITY});
  }
}

static void test_epilogue(Index m, Index n, Index k, double size) {
  const auto a = random_tensor<float>(-size, size, m, k), b = random_tensor<float>(-1, 1, k, n);
  const auto bias = random_tensor<bf16>(-1, 1, n);
  auto c = poisoned<float>(m, n);
  kc::kernels::gemm(stream(), c, a, b, bias, kc::kernels::Gelu());
  Numbers want = multiply(a, b);
  const Numbers added = numbers(bias);
  for (Index i = 0; i < c.size(); ++i) {
    const double x = want[i] + added[i % n];
    want[i] = x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  }
  test::check_near(numbers(c), want, 5e-3);
}

/// The library gives the CPU device only a few of them.
template <const auto &Tiles, class T> static void test_every_tile(double tolerance) {
  auto check = [&]<kc::detail::ProductTile Tile> {
    const Index m = Tile.rows + 8, n = Tile.columns + 8, k = Tile.step_bytes + 8;
    const auto a = random_tensor<T>(-1, 1, 1, m, k), b = random_tensor<T>(-1, 1, 1, k, n);
    auto c = poisoned<T>(1, m, n);
    kc::detail::launch_product<Tile, false, false>(stream(), 2, c, a.view(), b.view(),
                                                   kc::detail::Unchanged());
    test::check_near(numbers(c), multiply(a, b), tolerance);
  };
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (check.template operator()<kc::detail::everywhere(Tiles[I])>(), ...);
  }(std::make_integer_sequence<int, std::size(Tiles)>());
}

/// The library gives these kernels only to Hopper. The operands are batches.
template <class C, class B>
static void multiply_few_rows(C &c, const kc::Tensor<bf16, 3> &a, const B &b, auto function,
                              const auto &...bias) {
  const bool transposed = b.stride(1) == 1;
  test::check(kc::detail::launch_few_rows</*HopperOnly=*/false>(
      stream(), c, a.view(), transposed ? b.permute(0, 2, 1) : b.view(), transposed, function,
      bias...));
}

static void test_few_rows() {
  for (const Index m : {1, 2, 3, 8})
    for (const Index n : {5, 131}) {
      constexpr Index k = 1031;
      test_gemm<bf16>(m, n, k, 1e-2);
      const auto a = random_tensor<bf16>(-1, 1, 2, m, k), all = random_tensor<bf16>(-1, 1, 2, k, n);
      for (const auto &b : {all.view(), all.view(2, n, k).permute(0, 2, 1)}) {
        auto c = poisoned<bf16>(2, m, n);
        multiply_few_rows(c, a, b, kc::detail::Unchanged());
        test::check_near(numbers(c), multiply(a, b), 1e-2);
      }
    }

  // A term that is read twice counts once, even if it is infinite. One matrix serves a batch.
  const auto ones = stream().full(bf16(1), 2, 1, 301);
  const auto bias = stream().full(1.0F, 3);
  for (const float term : {2.0F, INFINITY}) {
    const auto all = stream().full(bf16(term), 1, 301, 3);
    for (const auto &b : {all.view(), all.view(1, 3, 301).permute(0, 2, 1)}) {
      auto c = poisoned<float>(2, 1, 3);
      multiply_few_rows(c, ones, b, [](float x) { return -x; }, bias);
      test::check_equal(numbers(c), Numbers(6, -301 * term - 1));
    }
  }
}

static void test_choices() {
  using kc::detail::tensor_core_tiles, kc::detail::Sharing;

  auto choose = [](Index m, Index n, Index k) {
    const kc::detail::Product product{1, m, n, 2 * k, 132, {}, {}, 4.8e12, 1, true};
    return tensor_core_tiles[product.choose(tensor_core_tiles,
                                            [](auto tile) { return tile.takes(false, true); })];
  };
  test::check(choose(8192, 8192, 8192).columns == 256);
  // That makes three full waves.
  test::check(choose(3072, 3072, 3072).columns == 192);
  test::check(choose(256, 256, 16384).sharing == Sharing::launches);
  test::check(choose(4096, 4352, 32768).sharing == Sharing::stream);
  test::check(choose(1, 1024, 8192).cluster > 1 && choose(16, 8192, 8192).cluster == 1);

  auto transposes = [](Index m, Index n, Index k) {
    return kc::detail::Product{1, m, n, 2 * k, 132, {true, 2 * m}, {}, 4.8e12, 1, true}
        .gains_from_transposing(true);
  };
  test::check(transposes(8, 18944, 3584) && !transposes(8192, 1024, 4096));
}

int main() {
  test_gemm<bf16>(1, 7, 13, 1e-2);
  test_gemm<bf16>(40, 136, 200, 1e-2);
  test_gemm<bf16>(5, 3, 0, 0);
  test_gemm<bf16>(0, 3, 5, 0);
  test_every_tile<kc::detail::tensor_core_tiles, bf16>(1e-2);
  test_every_tile<kc::detail::double_core_tiles<float>, float>(1e-6);
  test_gemm<bf16>(70, 133, 19, 1e-2);
  test_few_rows();
  test_choices();
  test_gemm<bf16>(8, 24, 8200, 1e-2);
  test_gemm<float>(70, 33, 50, 1e-5);
  test_gemm<float>(9, 5, 8300, 1e-3);
  test_gemm<double>(3, 2, 8300, 1e-11);
  test_long_sums(1000000);
  test_epilogue(70, 33, 50, 1);
  test_epilogue(70, 33, 1, 1e38);
  test_extremes(40, 136, 200);
  test_extremes(8, 24, 8200);
  for (const Index m : {1, 64})
    test_same_bits(m, 64, 8192);

  const auto lefts = random_tensor<bf16>(-1, 1, 3, 70, 40),
             rights = random_tensor<bf16>(-1, 1, 3, 40, 72);
  check_product(poisoned<bf16>(3, 70, 72), lefts, rights, 1e-2);
  check_product(poisoned<bf16>(3, 70, 72), lefts, rights.slice(1, 2).view(40, 72), 1e-2);
  check_product(poisoned<bf16>(3, 70, 72), lefts.slice(1, 2).view(70, 40), rights, 1e-2);

  const auto a = random_tensor<bf16>(-1, 1, 90, 50), b = random_tensor<bf16>(-1, 1, 91, 40);
  check_product(poisoned<bf16>(20, 50).permute(1, 0), a.permute(1, 0), b.slice(1, 91).step(1, 2),
                1e-2);
  check_refused("gemm: the extents of 'b' are [91, 40], but must be [50, 40]",
                [&] { kc::kernels::gemm(stream(), poisoned<bf16>(90, 40), a, b); });
  check_refused("gemm: the extents of 'b' are [2, 40, 72], but must be [3, 40, 72]", [&] {
    kc::kernels::gemm(stream(), poisoned<bf16>(3, 70, 72), lefts, rights.slice(0, 2));
  });
  return test::finish();
}
