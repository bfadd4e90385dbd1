// Matrix products.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace kernels {

/// `c = a @ b`, or `a @ transpose(b)` if `Transposed`, in steps of `K` along the shared axis.
template <int K, bool Transposed, class R, class T, int M, int N>
[[kc::tile_kernel]] void gemm_kernel(TileOut<R, M, N> c, Slice<T, 2> a, Slice<T, 2> b) {
  kc::require(c.extent(0) == a.extent(0) && c.extent(1) == b.extent(Transposed ? 0 : 1));
  kc::require(a.extent(1) == b.extent(Transposed ? 1 : 0));
  Tile<detail::Promoted<detail::Total<R, T>, int>, M, N> sum;
  for (Index k = 0; k < ceil_div(a.extent(1), K); ++k) {
    const auto left = kc::load<M, K>(a, c.index(0), k);
    if constexpr (Transposed)
      sum = kc::mma(left, kc::transpose(kc::load<N, K>(b, c.index(1), k)), sum);
    else
      sum = kc::mma(left, kc::load<K, N>(b, k, c.index(1)), sum);
  }
  c.store(kc::cast<R>(sum));
}

} // namespace kernels

namespace detail {

template <bool Transposed, class R, class A, class B>
void launch_gemm(Stream &stream, Tensor<R, 2> &c, const A &a, const B &b) {
  using T = ElementIn<A>;
  auto launch = [&]<int M, int N, int K> {
    stream.launch<kernels::gemm_kernel<K, Transposed, R, T, M, N>>(kc::partition<M, N>(c), a, b);
  };
  constexpr bool on_tensor_cores = (is_real<T> ? sizeof(T) <= 2 : is_byte<T>) && sizeof(R) <= 4;
  if constexpr (on_tensor_cores) {
    // Large tiles reuse more of what they load, but there must be enough to go round.
    const Index large_tiles = ceil_div(c.extent(0), 128) * ceil_div(c.extent(1), 128);
    if (c.extent(0) > 64 && c.extent(1) > 64 &&
        4 * large_tiles >= Index{3} * stream.device().properties().processors)
      launch.template operator()<128, 128, 64>();
    else
      launch.template operator()<64, 64, 64>();
  } else {
    launch.template operator()<64, 64, 16>();
  }
}

} // namespace detail

namespace kernels {

/// `c = a @ b`. For a product with a transpose, pass `b.permute(1, 0)`.
template <detail::Output<2> C, detail::Input<2> A, detail::Input<2> B>
  requires detail::SameElements<A, B>
void gemm(Stream &stream, C &&c, const A &a, const B &b) {
  const detail::Call call("gemm");
  call.expect("b", b, {{detail::extent(a, 1), detail::extent(b, 1)}});
  call.expect("c", c, {{a.extent(0), b.extent(1)}});
  if (b.stride(0) < b.stride(1))
    detail::launch_gemm<true>(stream, c, a, b.permute(1, 0));
  else
    detail::launch_gemm<false>(stream, c, a, b);
}

} // namespace kernels
} // namespace kc
