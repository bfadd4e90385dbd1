// Each way in which an operand can lie in shared memory, on the CPU's model of Hopper or on a GPU.
// RUN: %run %s --arch=sm_90a
#include "Inputs/products.h"

template <int M, int N, int K, bool TransposeA, bool TransposeB, class R, class A, class B>
[[kc::tile_kernel]] void gemm(kc::TileOut<R, M, N> c, kc::Slice<A, 2> a, kc::Slice<B, 2> b) {
  kc::Tile<R, M, N> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(TransposeA ? 0 : 1), K); ++k) {
    const auto left = [&] {
      if constexpr (TransposeA)
        return kc::transpose(kc::load<K, M>(a, k, c.index(0)));
      else
        return kc::load<M, K>(a, c.index(0), k);
    }();
    const auto right = [&] {
      if constexpr (TransposeB)
        return kc::transpose(kc::load<N, K>(b, c.index(1), k));
      else
        return kc::load<K, N>(b, k, c.index(1));
    }();
    if constexpr (std::is_same_v<A, float>)
      sum = kc::mma(left, right, sum, kc::tf32);
    else
      sum = kc::mma(left, right, sum);
  }
  c.store(sum);
}

template <int M, int N, int K, bool TransposeA, bool TransposeB, class A, class B = A>
static void check(double tolerance) {
  constexpr bool is_integer = std::is_integral_v<A>;
  using R = std::conditional_t<is_integer, int, float>;
  // An even number of pieces, which pair up; an odd one; and rows that the TMA unit cannot store.
  for (const auto [m, n] :
       {std::pair<Index, Index>{2 * M - 3, 2 * N - 4}, {2 * M + 1, N}, {M + 1, N + 3}}) {
    const Index k = 9 * K + 3;
    const double limit = is_integer ? 127 : 1;
    const auto a = TransposeA ? padded<A>(k, m, limit) : padded<A>(m, k, limit);
    const auto b = TransposeB ? padded<B>(n, k, limit) : padded<B>(k, n, limit);
    const Numbers want = product(TransposeA ? a.permute(1, 0) : a.permute(0, 1),
                                 TransposeB ? b.permute(1, 0) : b.permute(0, 1));
    check_output<R>(m, n, want, tolerance, [&](auto &c) {
      stream().launch<gemm<M, N, K, TransposeA, TransposeB, R, A, B>>(kc::partition<M, N>(c), a, b);
    });
  }
}

int main() {
  // Rows of 128, 64 and 32 bytes, along either axis.
  check<128, 128, 64, true, false, kc::bf16>(1e-4);
  check<64, 32, 32, false, false, kc::f16>(1e-4);
  check<64, 256, 16, false, true, kc::f16>(1e-4);
  check<128, 16, 16, false, false, kc::bf16>(1e-4);
  check<64, 64, 16, true, true, kc::f16>(1e-4);
  // Rows of 16 bytes, and bytes across the inner axis, are staged anew.
  check<64, 8, 128, false, false, kc::bf16>(1e-4);
  check<64, 64, 64, true, false, std::int8_t>(0);
  check<128, 32, 128, false, true, std::uint8_t>(0);
  check<64, 64, 32, false, true, float>(2e-2);
  check<64, 64, 64, false, true, kc::f8e4m3, kc::f8e5m2>(1e-2);
  return test::finish();
}
