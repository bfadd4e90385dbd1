// Matrix products.
#pragma once

#include <kc/kernels/aligned.h>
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

template <class R, class T> using ProductSum = Promoted<Total<R, T>, int>;

template <class R, class T>
inline constexpr bool on_tensor_cores =
    (is_real<T> ? sizeof(T) <= 2 : is_byte<T>) && sizeof(R) <= 4;

struct Unchanged {
  template <class T> KC_INLINE T operator()(T value) const { return value; }
};

/// A matrix of a batch that is stored as it is or transposed. A batch of one stands for any.
template <int Rows, int Columns, bool Transposed, class T>
KC_INLINE Tile<T, 1, Rows, Columns> load_matrix(const Slice<T, 3> &x, Index batch, Index row,
                                                Index column) {
  batch = x.extent(0) == 1 ? 0 : batch;
  if constexpr (Transposed)
    return kc::transpose(kc::load<1, Columns, Rows>(x, batch, column, row));
  else
    return kc::load<1, Rows, Columns>(x, batch, row, column);
}

template <class R, class Sum, int M, int N, class F, class... Bias>
KC_INLINE void finish_product(const TileOut<R, 1, M, N> &c, Tile<Sum, 1, M, N> sum,
                              const F &function, const Slice<Bias> &...bias) {
  ((sum = sum + kc::cast<Sum>(kc::load<N>(bias, c.index(2)))), ...);
  c.store(kc::cast<R>(kc::map(function, sum)));
}

/// Plain multiply-adds round after every term, so a sum of more terms than this would drift.
inline constexpr Index longest_serial_sum = 8192;

/// Runs `sum = add_product(k, sum)` for `steps` steps of `K` terms, in blocks that each have their
/// own sum. A block starts from the error of adding the previous one to the total, as in Kahan's
/// summation.
template <int K, class Sum, int M, int N, class F>
KC_INLINE Tile<Sum, 1, M, N> sum_in_blocks(Index steps, const F &add_product) {
  constexpr Index block_terms = 512, block_steps = ceil_div(block_terms, K);
  Tile<Sum, 1, M, N> total, block;
  for (Index first = 0; first < steps; first += block_steps) {
    const Index last = first + block_steps < steps ? first + block_steps : steps;
    for (Index k = first; k < last; ++k)
      block = add_product(k, block);
    const auto next = total + block, error = block - (next - total);
    // The error of an infinite total is not finite, and would make that a NaN.
    block = kc::select(kc::abs(error) <= std::numeric_limits<Sum>::max(), error, 0);
    total = next;
  }
  return total;
}

/// The steps from `begin` up to `end` of `K` terms each, for one piece of a product.
template <class Sum, int M, int N, int K, bool TransposedA, bool TransposedB, class T>
struct ProductSteps {
  KC_INLINE Index count() const { return ceil_div(a.extent(TransposedA ? 1 : 2), K); }
  KC_INLINE auto operator()(Index k, const Tile<Sum, 1, M, N> &sum) const {
    return kc::mma(load_matrix<M, K, TransposedA>(a, batch, row, k),
                   load_matrix<K, N, TransposedB>(b, batch, k, column), sum);
  }
  KC_INLINE auto add_up(Index begin, Index end) const {
    Tile<Sum, 1, M, N> sum;
    for (Index k = begin; k < end; ++k)
      sum = (*this)(k, sum);
    return sum;
  }

  Slice<T, 3> a, b;
  Index batch, row, column;
};

/// For tensors of any strides. If `InBlocks`, by `sum_in_blocks`.
template <int K, bool TransposedB, bool InBlocks, class R, class T, int M, int N, class F,
          class... Bias>
[[kc::tile_kernel]] void strided_product(TileOut<R, 1, M, N> c, Slice<T, 3> a, Slice<T, 3> b,
                                         F function, Slice<Bias>... bias) {
  using Sum = ProductSum<R, T>;
  const ProductSteps<Sum, M, N, K, false, TransposedB, T> steps{a, b, c.index(0), c.index(1),
                                                                c.index(2)};
  if constexpr (InBlocks)
    finish_product(c, sum_in_blocks<K, Sum, M, N>(steps.count(), steps), function, bias...);
  else
    finish_product(c, steps.add_up(0, steps.count()), function, bias...);
}

/// The type in which a tile adds up its terms.
template <ProductTile Choice, class R, class T>
using TileSum = std::conditional_t<Choice.adds_doubles, double, ProductSum<R, T>>;

template <ProductTile Choice, bool TransposedA, bool TransposedB, class R, class T>
using StepsOf = ProductSteps<TileSum<Choice, R, T>, Choice.rows, Choice.columns,
                             Choice.step_bytes / sizeof(T), TransposedA, TransposedB, T>;

template <ProductTile Choice, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
KC_INLINE void multiply_piece(const TileOut<R, 1, Choice.rows, Choice.columns> &c, Slice<T, 3> a,
                              Slice<T, 3> b, const F &function, const Slice<Bias> &...bias) {
  const StepsOf<Choice, TransposedA, TransposedB, R, T> steps{a, b, c.index(0), c.index(1),
                                                              c.index(2)};
  finish_product(c, kc::cast<ProductSum<R, T>>(steps.add_up(0, steps.count())), function, bias...);
}

template <ProductTile Choice, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
[[kc::tile_kernel, kc::fastest_form_only, kc::hopper_only(Choice.hopper_only),
  kc::split(Choice.cluster)]] void
aligned_product(TileOut<R, 1, Choice.rows, Choice.columns> c, Slice<T, 3> a, Slice<T, 3> b,
                F function, Slice<Bias>... bias) {
  multiply_piece<Choice, TransposedA, TransposedB>(c, a, b, function, bias...);
}

template <ProductTile Choice, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
[[kc::tile_kernel, kc::fastest_form_only, kc::hopper_only(Choice.hopper_only), kc::split]] void
streamed_product(TileOut<R, 1, Choice.rows, Choice.columns> c, Slice<T, 3> a, Slice<T, 3> b,
                 F function, Slice<Bias>... bias) {
  multiply_piece<Choice, TransposedA, TransposedB>(c, a, b, function, bias...);
}

/// `shares` is [splits, batch, rows, columns], and each split adds up `each` steps.
template <ProductTile Choice, bool TransposedA, bool TransposedB, class Sum, class T>
[[kc::tile_kernel, kc::fastest_form_only, kc::hopper_only(Choice.hopper_only)]] void
split_product(TileOut<Sum, 1, 1, Choice.rows, Choice.columns> shares, Slice<T, 3> a, Slice<T, 3> b,
              Index each) {
  const StepsOf<Choice, TransposedA, TransposedB, Sum, T> steps{a, b, shares.index(1),
                                                                shares.index(2), shares.index(3)};
  const Index begin = shares.index(0) * each;
  shares.store(kc::reshape<1, 1, Choice.rows, Choice.columns>(
      kc::cast<Sum>(steps.add_up(begin, kc::min(begin + each, steps.count())))));
}

template <class R, class Sum, int N, class F, class... Bias>
[[kc::tile_kernel]] void join_shares(TileOut<R, 1, 1, N> c, Slice<Sum, 4> shares, F function,
                                     Slice<Bias>... bias) {
  auto load = [&](Index split) {
    return kc::reshape<1, 1, N>(
        kc::load<1, 1, 1, N>(shares, split, c.index(0), c.index(1), c.index(2)));
  };
  Tile<Sum, 1, 1, N> sum;
  for (Index first = 0; first < shares.extent(0); first += 4)
    sum += (load(first) + load(first + 1)) + (load(first + 2) + load(first + 3));
  finish_product(c, sum, function, bias...);
}

/// `a` and `b` are as they lie in memory, and so transposed if the flags say so. They are aligned.
template <ProductTile Choice, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
void launch_product(Stream &stream, Index splits, Tensor<R, 3> &c, const Tensor<const T, 3> &a,
                    const Tensor<const T, 3> &b, const F &function, const Bias &...bias) {
  using Sum = ProductSum<R, T>;
  constexpr int m = Choice.rows, n = Choice.columns, k = Choice.step_bytes / sizeof(T);
  if constexpr (Choice.sharing == Sharing::launches) {
    const Index steps = ceil_div(a.extent(TransposedA ? 1 : 2), k), each = ceil_div(steps, splits);
    auto shares = stream.allocate<Sum>(ceil_div(steps, each), c.extent(0), c.extent(1),
                                       aligned_length<Sum>(c.extent(2)));
    stream.launch<split_product<Choice, TransposedA, TransposedB, Sum, T>>(
        kc::partition<1, 1, m, n>(shares), a, b, each);
    stream.launch<join_shares<R, Sum, 512, F, ElementIn<Bias>...>>(kc::partition<1, 1, 512>(c),
                                                                   shares, function, bias...);
  } else {
    AlignedOutput<R, 3> target(stream, c);
    if constexpr (Choice.sharing == Sharing::stream)
      stream
          .launch<streamed_product<Choice, TransposedA, TransposedB, R, T, F, ElementIn<Bias>...>>(
              kc::partition<1, m, n>(target.get()), a, b, function, bias...);
    else
      stream.launch<aligned_product<Choice, TransposedA, TransposedB, R, T, F, ElementIn<Bias>...>>(
          kc::partition<1, m, n>(target.get()), a, b, function, bias...);
    target.finish();
  }
}

template <const auto &Tiles, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
void launch_gemm(Stream &stream, bool on_hopper, Tensor<R, 3> &c, const Tensor<const T, 3> &a,
                 const Tensor<const T, 3> &b, const F &function, const Bias &...bias) {
  constexpr bool is_scalar = !on_tensor_cores<R, T> && !Tiles[0].adds_doubles;
  static constexpr auto suits = [](const ProductTile &tile) {
    return (tile.layouts >> (2 * TransposedA + TransposedB) & 1) != 0 &&
           (!is_scalar || sizeof(ProductSum<R, T>) <= 4 || tile.rows <= 64);
  };
  const auto left = aligned(stream, a), right = aligned(stream, b);
  auto straddles = [](const auto &x) { return x.stride(1) * Index{sizeof(T)} % line_bytes != 0; };
  const double bandwidth = stream.device().properties().bytes_per_second;
  const Index processors = count_processors(stream);
  const Product product{.batch = c.extent(0),
                        .rows = c.extent(1),
                        .columns = c.extent(2),
                        .depth_bytes = a.extent(TransposedA ? 1 : 2) * Index{sizeof(T)},
                        .processors = processors,
                        .a = {TransposedA, straddles(left)},
                        .b = {!TransposedB, straddles(right)},
                        .bytes_per_second = bandwidth > 0 ? bandwidth : 3e10 * double(processors),
                        .blocks = is_scalar ? 4 : 1,
                        .throttles = on_tensor_cores<R, T>};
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
    return suits(tile) && (on_hopper || !tile.hopper_only);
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
  auto with_any_strides = [&]<bool Transposed>(const auto &rows, const auto &stored) {
    constexpr int step = 128 / kc::max(sizeof(T), sizeof(float));
    stream.launch<strided_product<step, Transposed, drifts, R, T, 64, 64, F, ElementIn<Bias>...>>(
        kc::partition<1, 64, 64>(out), rows, stored, function, bias...);
  };
  if (out.size() == 0 || depth == 0 || longest > abi::max_mapped_extent)
    return with_any_strides.template operator()<false>(left, right);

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
        return with_any_strides.template operator()<TransposedB>(aligned(stream, first),
                                                                 aligned(stream, second));
    if constexpr (!on_tensor_cores<R, T>)
      launch.template operator()<scalar_tiles>(false);
    else if (!is_hopper(stream) ||
             !if_compiled([&] { launch.template operator()<tensor_core_tiles>(true); }))
      launch.template operator()<tensor_core_tiles>(false);
  };
  auto with_left = [&]<bool Transposed>(const auto &stored) {
    if (lies_transposed(right))
      with_both.template operator()<Transposed, true>(stored, right.permute(0, 2, 1));
    else
      with_both.template operator()<Transposed, false>(stored, right);
  };
  if (!lies_transposed(left))
    return with_left.template operator()<false>(left);
  // A copy costs little beside plain multiply-adds, or beside large weights. Those would wait for
  // the TMA unit to fetch the short rows of a narrow operand.
  if constexpr (on_tensor_cores<R, T>)
    if (constexpr Index large_bytes = Index{48} << 20;
        out.extent(1) >= 64 || right.size() * Index{sizeof(T)} < large_bytes)
      return with_left.template operator()<true>(left.permute(0, 2, 1));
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
