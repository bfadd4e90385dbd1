// The tile kernels of a matrix product, and their launches. Not for users.
#pragma once

#include <kc/kernels/aligned.h>
#include <kc/kernels/gemm_tiles.h>

namespace kc::detail {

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

/// For sums that would drift otherwise.
template <int K, bool TransposedB, class R, class T, int M, int N, class F, class... Bias>
[[kc::tile_kernel]] void long_product(TileOut<R, 1, M, N> c, Slice<T, 3> a, Slice<T, 3> b,
                                      F function, Slice<Bias>... bias) {
  using Sum = ProductSum<R, T>;
  const ProductSteps<Sum, M, N, K, false, TransposedB, T> steps{a, b, c.index(0), c.index(1),
                                                                c.index(2)};
  finish_product(c, sum_in_blocks<K, Sum, M, N>(steps.count(), steps), function, bias...);
}

/// Reads and writes single elements, and so needs no copies of unaligned tensors.
template <int K, class R, class T, int M, int N, class F, class... Bias>
[[kc::tile_kernel, kc::general_form_only]] void direct_product(TileOut<R, 1, M, N> c, Slice<T, 3> a,
                                                               Slice<T, 3> b, F function,
                                                               Slice<Bias>... bias) {
  const ProductSteps<ProductSum<R, T>, M, N, K, false, false, T> steps{a, b, c.index(0), c.index(1),
                                                                       c.index(2)};
  finish_product(c, steps.add_up(0, steps.count()), function, bias...);
}

/// The type in which a tile adds up its terms.
template <ProductTile Choice, class R, class T>
using TileSum = std::conditional_t<Choice.adds_doubles, double, ProductSum<R, T>>;

/// The compiler would leave room for a second block beside one with a small tile. But such a tile
/// is for a single wave, whose fetches then lack the stages to hide their latency.
template <ProductTile Choice, class R, class T>
inline constexpr int stages_for =
    on_tensor_cores<R, T> && Choice.rows * Choice.columns < 128 * 128 ? 16 : 0;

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
[[kc::tile_kernel, kc::fastest_form_only,
  kc::hopper_only(!Choice.takes(TransposedA, TransposedB, false)),
  kc::stages(stages_for<Choice, R, T>), kc::split(Choice.cluster)]] void
aligned_product(TileOut<R, 1, Choice.rows, Choice.columns> c, Slice<T, 3> a, Slice<T, 3> b,
                F function, Slice<Bias>... bias) {
  multiply_piece<Choice, TransposedA, TransposedB>(c, a, b, function, bias...);
}

template <ProductTile Choice, bool TransposedA, bool TransposedB, class R, class T, class F,
          class... Bias>
[[kc::tile_kernel, kc::fastest_form_only,
  kc::hopper_only(!Choice.takes(TransposedA, TransposedB, false)),
  kc::stages(stages_for<Choice, R, T>), kc::split]] void
streamed_product(TileOut<R, 1, Choice.rows, Choice.columns> c, Slice<T, 3> a, Slice<T, 3> b,
                 F function, Slice<Bias>... bias) {
  multiply_piece<Choice, TransposedA, TransposedB>(c, a, b, function, bias...);
}

/// `shares` is [splits, batch, rows, columns], and each split adds up `each` steps.
template <ProductTile Choice, bool TransposedA, bool TransposedB, class Sum, class T>
[[kc::tile_kernel, kc::fastest_form_only,
  kc::hopper_only(!Choice.takes(TransposedA, TransposedB, false)),
  kc::stages(stages_for<Choice, Sum, T>)]] void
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

} // namespace kc::detail
