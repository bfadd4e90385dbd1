// Matrix products.
#pragma once

#include <kc/kernels/gemm_few_rows.h>
#include <kc/kernels/gemm_pieces.h>
#include <kc/kernels/gemm_plan.h>
#include <kc/kernels/transpose.h>

#include <array>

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

/// GELU in its form with tanh, at the hardware's speed: it is off by up to 2^-11 of its argument.
struct Gelu {
  KC_INLINE float operator()(float x) const {
    const float half = 0.5F * x;
    return half + half * fast::tanh(x * (0.797884561F + 0.0356774081F * x * x));
  }
};

} // namespace kernels

namespace detail {

template <const auto &Tiles, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
void launch_gemm(Stream &stream, bool on_hopper, Tensor<R, 3> &c, const Tensor<const T, 3> &a,
                 const Tensor<const T, 3> &b, const F &function, const Bias &...bias) {
  constexpr bool is_scalar = !on_tensor_cores<R, T> && !Tiles[0].adds_doubles;
  static constexpr auto suits = [](const ProductTile &tile) {
    return tile.takes(TransposedA, TransposedB) &&
           (!is_scalar || sizeof(ProductSum<R, T>) <= 4 || tile.rows <= 64);
  };
  const auto left = aligned(stream, a), right = aligned(stream, b);
  Product product = describe_product(stream, c, left, TransposedA, right, TransposedB);
  product.blocks = is_scalar ? 4 : 1;
  product.throttles = on_tensor_cores<R, T>;
  using Launch = void (*)(Stream &, Index, Tensor<R, 3> &, const Tensor<const T, 3> &,
                          const Tensor<const T, 3> &, const F &, const Bias &...);
  auto find_launch = []<int I>() -> Launch {
    if constexpr (suits(Tiles[I]))
      return launch_product<Tiles[I], TransposedA, TransposedB>;
    return nullptr;
  };
  const auto launches = [&]<int... I>(std::integer_sequence<int, I...>) {
    return std::array{find_launch.template operator()<I>()...};
  }(std::make_integer_sequence<int, std::size(Tiles)>());
  const int chosen = product.choose(Tiles, [&](const ProductTile &tile) {
    return suits(tile) && tile.takes(TransposedA, TransposedB, on_hopper);
  });
  launches[chosen](stream, product.count_splits(Tiles[chosen]), c, left, right, function, bias...);
}

/// Whether its columns are nearer to being contiguous than its rows.
bool lies_transposed(const auto &x) {
  return !is_aligned(x) &&
         (is_aligned(x.permute(0, 2, 1)) || (x.stride(1) < x.stride(2) && x.extent(1) > 1));
}

template <class C, class A, class B, class F, class... Bias>
void gemm(Stream &stream, C &c, const A &a, const B &b, const F &function, const Bias &...bias) {
  using R = ElementIn<C>;
  using T = ElementIn<A>;
  const Call call("gemm");
  auto expect = [&](const char *name, const auto &x, Index batch, Index rows, Index columns) {
    call.expect(name, x, x.rank == 2 ? Extents{{rows, columns}} : Extents{{batch, rows, columns}});
  };
  const Index batch = A::rank == 3   ? extent(a, 0)
                      : B::rank == 3 ? extent(b, 0)
                                     : 1,
              depth = extent(a, -1);
  expect("b", b, batch, depth, extent(b, -1));
  expect("c", c, batch, extent(a, -2), extent(b, -1));
  (call.expect("bias", bias, {{extent(b, -1)}}), ...);

  auto out = call.fold<3>("c", c);
  const auto left = call.fold<3>("a", a), right = call.fold<3>("b", b);
  // A second sum takes registers, and so occupancy, which shorter products need not give up.
  constexpr bool drifts = !on_tensor_cores<R, T> && is_real<ProductSum<R, T>>;
  const Index longest = kc::max(kc::max(batch, depth), kc::max(out.extent(1), out.extent(2)));
  auto in_blocks = [&]<bool Transposed>(const auto &rows, const auto &stored) {
    constexpr int step = 128 / kc::max(sizeof(T), sizeof(float));
    stream.launch<long_product<step, Transposed, R, T, 64, 64, F, ElementIn<Bias>...>>(
        kc::partition<1, 64, 64>(out), rows, stored, function, bias...);
  };
  const bool transposed_b = lies_transposed(right);
  const auto stored_b = transposed_b ? right.permute(0, 2, 1) : right.view();
  if (out.size() == 0 || depth == 0 || longest > abi::max_mapped_extent ||
      (on_tensor_cores<R, T> && is_faster_without_copies(stream, out, left, stored_b))) {
    if constexpr (drifts)
      return in_blocks.template operator()<false>(left, right);
    else
      return stream.launch<direct_product<kc::max<int>(direct_step_bytes / sizeof(T), 16), R, T,
                                          direct_rows, direct_columns, F, ElementIn<Bias>...>>(
          kc::partition<1, direct_rows, direct_columns>(out), left, right, function, bias...);
  }
  if constexpr (on_tensor_cores<R, T> && sizeof(T) == 2)
    if (bool suits = false; !is_aligned(stored_b) && is_hopper(stream) && if_compiled([&] {
          suits = launch_few_rows(stream, out, left, stored_b, transposed_b, function, bias...);
        }) && suits)
      return;

  auto with_both = [&]<bool TransposedA, bool TransposedB>(const auto &first, const auto &second) {
    auto launch = [&]<const auto & Tiles>(bool on_hopper) {
      launch_gemm<Tiles, TransposedA, TransposedB>(stream, on_hopper, out, first, second, function,
                                                   bias...);
    };
    if constexpr (std::is_floating_point_v<T>)
      if (has_fast_doubles(stream) &&
          if_compiled([&] { launch.template operator()<double_core_tiles<T>>(true); }))
        return;
    if constexpr (drifts)
      if (depth > longest_serial_sum)
        return in_blocks.template operator()<TransposedB>(aligned(stream, first),
                                                          aligned(stream, second));
    if constexpr (!on_tensor_cores<R, T>)
      launch.template operator()<scalar_tiles>(false);
    else if (!is_hopper(stream) ||
             !if_compiled([&] { launch.template operator()<tensor_core_tiles>(true); }))
      launch.template operator()<tensor_core_tiles>(false);
  };
  auto with_left = [&]<bool Transposed>(const auto &stored) {
    if (transposed_b)
      with_both.template operator()<Transposed, true>(stored, stored_b);
    else
      with_both.template operator()<Transposed, false>(stored, stored_b);
  };
  if (!lies_transposed(left))
    return with_left.template operator()<false>(left);
  // A copy costs little beside plain multiply-adds, and an unaligned operand needs one anyway.
  if constexpr (on_tensor_cores<R, T>) {
    const auto stored = left.permute(0, 2, 1);
    if (is_aligned(stored) && !describe_product(stream, out, stored, true, stored_b, transposed_b)
                                   .gains_from_transposing(is_hopper(stream)))
      return with_left.template operator()<true>(stored);
  }
  auto copy = allocate_aligned<T, 3>(stream, extents_of(left)).slice(2, 0, depth);
  kernels::transpose(stream, copy, left.permute(0, 2, 1));
  with_left.template operator()<false>(std::as_const(copy).view());
}

/// A matrix, or a batch of them.
template <class T>
concept Matrices = Input<T, 2> || Input<T, 3>;

/// A single matrix goes with each of the other operand's.
template <class C, class A, class B>
concept ProductOperands = Output<C> && Matrices<A> && Matrices<B> && SameElements<A, B> &&
                          rank_of<C> == (rank_of<A> > rank_of<B> ? rank_of<A> : rank_of<B>);

} // namespace detail

namespace kernels {

/// `c = function(a @ b)`, with `function` applied to each sum before it is rounded. For a product
/// with a transpose, pass `b.permute(1, 0)`.
template <class C, class A, class B, class F = detail::Unchanged>
  requires detail::ProductOperands<C, A, B> && (!detail::Input<F>)
void gemm(Stream &stream, C &&c, const A &a, const B &b, const F &function = {}) {
  detail::gemm(stream, c, a, b, function);
}

/// `c = function(a @ b + bias)`, with an element of `bias` for each column.
template <class C, class A, class B, detail::Input<1> Bias, class F = detail::Unchanged>
  requires detail::ProductOperands<C, A, B>
void gemm(Stream &stream, C &&c, const A &a, const B &b, const Bias &bias, const F &function = {}) {
  detail::gemm(stream, c, a, b, function, bias);
}

} // namespace kernels
} // namespace kc
