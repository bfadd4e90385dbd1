// Products of groups of rows, each with its own matrix.
#pragma once

#include <kc/kernels/gemm.h>

namespace kc::kernels {

/// `b` is [groups, k, n], or [groups, n, k] if `Transposed`.
template <int K, bool Transposed, class R, class T, int M, int N>
[[kc::tile_kernel]] void grouped_gemm_kernel(RaggedOut<R, M, N> c, Slice<T, 2> a, Slice<T, 3> b) {
  Tile<detail::ProductSum<R, T>, M, N> sum;
  for (Index k = 0; k < ceil_div(a.extent(1), K); ++k)
    sum = kc::mma(
        kc::load_at<M, K>(a, c.offset(0), k * K),
        kc::reshape<K, N>(detail::load_matrix<K, N, Transposed>(b, c.group(), k, c.index(1))), sum);
  c.store(kc::cast<R>(sum));
}

/// The rows of `c` from `offsets[i]` up to `offsets[i + 1]` become those of `a @ b[i]`. Other rows
/// stay as they are.
template <detail::Output<2> C, detail::Input<2> A, detail::Input<3> B, class I>
  requires detail::SameElements<A, B> &&
           detail::on_tensor_cores<detail::ElementIn<C>, detail::ElementIn<A>>
void grouped_gemm(Stream &stream, C &&c, const A &a, const B &b, const Tensor<I> &offsets) {
  using T = detail::ElementIn<A>;
  const detail::Call call("grouped_gemm");
  const Index groups = b.extent(0);
  call.expect("b", b, {{groups, a.extent(1), b.extent(2)}});
  call.expect("c", c, {{a.extent(0), b.extent(2)}});
  call.expect("offsets", offsets, {{groups + 1}});
  auto launch = [&]<bool Transposed>(const auto &stored) {
    constexpr int k = 128 / sizeof(T);
    using R = detail::ElementIn<C>;
    if (a.extent(0) > 48 * groups)
      stream.launch<grouped_gemm_kernel<k, Transposed, R, T, 128, 256>>(
          kc::partition_ragged<128, 256>(c, offsets), a, stored);
    else
      stream.launch<grouped_gemm_kernel<k, Transposed, R, T, 64, 256>>(
          kc::partition_ragged<64, 256>(c, offsets), a, stored);
  };
  if (detail::lies_transposed(b))
    launch.template operator()<true>(b.permute(0, 2, 1));
  else
    launch.template operator()<false>(b);
}

} // namespace kc::kernels
