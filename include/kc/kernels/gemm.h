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

/// How the shared axis is added up: in one sum, by `sum_in_blocks`, or by several runs of a kernel.
enum class Summation : std::uint8_t { serial, blocked, split };

/// If split, `c` has several matrices for each of the batch, and each gets `steps` steps' share.
template <int K, bool TransposedA, bool TransposedB, Summation How, class R, class T, int M, int N,
          class F, class... Bias>
[[kc::tile_kernel]] void product_kernel(TileOut<R, 1, M, N> c, Slice<T, 3> a, Slice<T, 3> b,
                                        Index steps, F function, Slice<Bias>... bias) {
  Index batch = c.index(0), begin = 0, end = ceil_div(a.extent(TransposedA ? 1 : 2), K);
  if constexpr (How == Summation::split) {
    const Index splits = ceil_div(end, steps);
    begin = batch % splits * steps;
    batch /= splits;
    end = begin + steps < end ? begin + steps : end;
  }
  const auto add_product = [&](Index k, const auto &sum) {
    return kc::mma(load_matrix<M, K, TransposedA>(a, batch, c.index(1), k),
                   load_matrix<K, N, TransposedB>(b, batch, k, c.index(2)), sum);
  };
  Tile<ProductSum<R, T>, 1, M, N> sum;
  if constexpr (How == Summation::blocked)
    sum = sum_in_blocks<K, ProductSum<R, T>, M, N>(end, add_product);
  else
    for (Index k = begin; k < end; ++k)
      sum = add_product(k, sum);
  finish_product(c, sum, function, bias...);
}

template <class R, class Sum, int M, int N, class F, class... Bias>
[[kc::tile_kernel]] void join_splits_kernel(TileOut<R, 1, M, N> c, Slice<Sum, 4> shares, F function,
                                            Slice<Bias>... bias) {
  constexpr int at_once = 8;
  Tile<Sum, 1, at_once, M, N> sums;
  for (Index i = 0; i < ceil_div(shares.extent(1), at_once); ++i)
    sums = sums + kc::load<1, at_once, M, N>(shares, c.index(0), i, c.index(1), c.index(2));
  finish_product(c, kc::reshape<1, M, N>(kc::reduce_sum<1>(sums)), function, bias...);
}

struct ProductTile {
  int rows, columns, step_bytes;
  Summation summation = Summation::serial;
};
/// The first reuses most of what it loads. The others are for outputs too small to go round.
inline constexpr ProductTile large_tile{128, 256, 128}, small_tile{128, 64, 256},
    split_tile{128, 128, 128, Summation::split};

/// How many threads the CPU device has depends on the process, so it counts as a small GPU.
inline Index count_processors(const Stream &stream) {
  return stream.device().is_gpu() ? stream.device().properties().processors : 4;
}

/// Chooses among those from the extents and the device alone. A choice by timing would change the
/// order of the additions, and so the result's bits, from one run to the next.
class ProductPlan {
public:
  enum class Choice : std::uint8_t { large, small, split };

  ProductPlan(Index batch, Index rows, Index columns, Index depth_bytes, Index processors)
      : batch_(batch), rows_(rows), columns_(columns),
        steps_(ceil_div(depth_bytes, split_tile.step_bytes)), processors_(processors) {}

  /// How many of `split_tile`'s steps each split takes, and how many splits that makes.
  Index steps_per_split() const { return ceil_div(steps_, most_splits()); }
  Index splits() const { return ceil_div(steps_, steps_per_split()); }

  Choice choose() const {
    const Index large = bound_by_memory(waves(large_tile) * (large_step * steps_ + large_store));
    const Index small = bound_by_memory(waves(small_tile) * (small_step * steps_ + small_store));
    if (most_splits() > 1 && bound_by_memory(split_step * steps_per_split()) + split_join <
                                 (small < large ? small : large))
      return Choice::split;
    return small < large ? Choice::small : Choice::large;
  }

private:
  /// Nanoseconds for 128 bytes of the shared axis, and to finish a tile.
  static constexpr Index large_step = 580, large_store = 2500;
  static constexpr Index small_step = 280, small_store = 800;
  static constexpr Index split_step = 420, split_join = 6000;

  /// No tile is faster than reading the operands once.
  Index bound_by_memory(Index time) const {
    constexpr Index bytes_per_nanosecond = 22; // For each multiprocessor.
    const Index reading = batch_ * (rows_ + columns_) * steps_ * split_tile.step_bytes /
                          (bytes_per_nanosecond * processors_);
    return time < reading ? reading : time;
  }
  Index count(const ProductTile &tile) const {
    return batch_ * ceil_div(rows_, tile.rows) * ceil_div(columns_, tile.columns);
  }
  /// How many tiles the busiest multiprocessor takes.
  Index waves(const ProductTile &tile) const { return ceil_div(count(tile), processors_); }
  /// As many as fill the device, if each still has some steps to go.
  Index most_splits() const {
    constexpr Index least_steps = 8;
    const Index room = count(split_tile) > 0 ? processors_ / count(split_tile) : 0;
    return room < steps_ / least_steps ? room : steps_ / least_steps;
  }

  Index batch_, rows_, columns_, steps_, processors_;
};

/// `a` and `b` are as they lie in memory, and so transposed if the flags say so.
template <bool TransposedA, bool TransposedB, class R, class T, class F, class... Bias>
void launch_gemm(Stream &stream, Tensor<R, 3> &c, const Tensor<const T, 3> &a,
                 const Tensor<const T, 3> &b, const F &function, const Bias &...bias) {
  using Sum = ProductSum<R, T>;
  const ProductPlan plan(c.extent(0), c.extent(1), c.extent(2),
                         a.extent(TransposedA ? 1 : 2) * Index{sizeof(T)},
                         count_processors(stream));
  auto launch = [&]<ProductTile Choice> {
    constexpr int m = Choice.rows, n = Choice.columns, k = Choice.step_bytes / sizeof(T);
    if constexpr (Choice.summation == Summation::split) {
      const Index steps = plan.steps_per_split(), splits = plan.splits();
      auto shares = stream.allocate<Sum>(c.extent(0) * splits, c.extent(1), c.extent(2));
      stream.launch<
          product_kernel<k, TransposedA, TransposedB, Choice.summation, Sum, T, m, n, Unchanged>>(
          kc::partition<1, m, n>(shares), a, b, steps, Unchanged());
      stream.launch<join_splits_kernel<R, Sum, 2, n, F, ElementIn<Bias>...>>(
          kc::partition<1, 2, n>(c), shares.view(c.extent(0), splits, c.extent(1), c.extent(2)),
          function, bias...);
    } else {
      stream.launch<product_kernel<k, TransposedA, TransposedB, Choice.summation, R, T, m, n, F,
                                   ElementIn<Bias>...>>(kc::partition<1, m, n>(c), a, b, 0,
                                                        function, bias...);
    }
  };

  // A second sum takes registers, and so occupancy, which shorter products need not give up.
  if constexpr (!on_tensor_cores<R, T> && is_real<Sum>)
    if (a.extent(TransposedA ? 1 : 2) > longest_serial_sum)
      return launch.template operator()<ProductTile{64, 64, 16 * sizeof(T), Summation::blocked}>();

  // Each candidate is another kernel to compile, so the rarer cases have just one.
  if constexpr (!on_tensor_cores<R, T>)
    launch.template operator()<ProductTile{64, 64, 16 * sizeof(T)}>();
  else if constexpr (TransposedA)
    launch.template operator()<ProductTile{128, 128, 128}>();
  else if (plan.choose() == ProductPlan::Choice::split)
    launch.template operator()<split_tile>();
  else if (plan.choose() == ProductPlan::Choice::small)
    launch.template operator()<small_tile>();
  else
    launch.template operator()<large_tile>();
}

template <class C, class A, class B, class F, class... Bias>
void gemm(Stream &stream, C &c, const A &a, const B &b, const F &function, const Bias &...bias) {
  const Call call("gemm");
  auto expect = [&](const char *name, const auto &x, Index batch, Index rows, Index columns) {
    call.expect(name, x, x.rank == 2 ? Extents{{rows, columns}} : Extents{{batch, rows, columns}});
  };
  const Index batch = A::rank == 3 ? extent(a, 0) : B::rank == 3 ? extent(b, 0) : 1;
  expect("b", b, batch, extent(a, -1), extent(b, -1));
  expect("c", c, batch, extent(a, -2), extent(b, -1));
  (call.expect("bias", bias, {{extent(b, -1)}}), ...);

  auto out = call.fold<3>("c", c);
  const auto left = call.fold<3>("a", a), right = call.fold<3>("b", b);
  auto with_left = [&]<bool Transposed>(const auto &stored) {
    if (right.stride(1) < right.stride(2))
      launch_gemm<Transposed, true>(stream, out, stored, right.permute(0, 2, 1), function, bias...);
    else
      launch_gemm<Transposed, false>(stream, out, stored, right, function, bias...);
  };
  if constexpr (on_tensor_cores<ElementIn<C>, ElementIn<A>>)
    if (left.stride(1) < left.stride(2) && left.extent(1) > 1)
      return with_left.template operator()<true>(left.permute(0, 2, 1));
  with_left.template operator()<false>(left);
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
