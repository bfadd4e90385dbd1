// Products of a few rows with a matrix that is not aligned. The tensor cores' kernels would need a
// copy of it, which triples the traffic. Not for users.
#pragma once

#include <kc/kernels/tiling.h>

#include <bit>

namespace kc::detail {

/// By a mask, since LLVM would make a branch of a choice, and move the value's load into it.
KC_INLINE float only_if(bool counts, float value) {
  return std::bit_cast<float>(std::bit_cast<int>(value) & -int{counts});
}

/// The block's place in a grid of [groups of rows, groups of columns, batch]. Its neighbour reads
/// the same columns, from the cache.
template <int Rows, int Columns> struct FewRowsPlace {
  Index row = Index{block_idx().x} * Rows, column = Index{block_idx().y} * Columns,
        batch = block_idx().z;

  /// An element of a matrix of a batch. The last row stands in for those beyond it.
  template <class T> KC_INLINE float load(const Slice<T, 3> &x, Index down, Index across) const {
    return convert<float>(x(x.extent(0) == 1 ? 0 : batch, kc::min(down, x.extent(1) - 1), across));
  }

  /// Adds up the warps' `sums`, which are [warps, Rows * Columns], and stores the results.
  template <int Warps, class R, class F, class... Bias>
  KC_INLINE void finish(DisjointSlice<R, 3> c, Shared<float, Warps, Rows * Columns> &sums,
                        const F &function, const Slice<Bias> &...bias) const {
    sync_threads();
    const int own = thread_idx().x;
    const Index down = row + own / Columns, across = column + own % Columns;
    if (own >= Rows * Columns || down >= c.extent(1) || across >= c.extent(2))
      return;
    float total = 0;
    unrolled<Warps>([&](int i) { total += sums(i, own); });
    ((total += convert<float>(bias[across])), ...);
    c(batch, down, across) = convert<R>(function(total));
  }
};

/// `b` is [batch, columns, depth]. The threads take the terms in turns, each for all the columns.
template <bool HopperOnly, int Rows, int Columns, int Warps, class R, class T, class F,
          class... Bias>
[[kc::kernel, kc::hopper_only(HopperOnly), kc::domain(3), kc::block(warp::size *Warps)]] void
few_rows_by_transposed(DisjointSlice<R, 3> c, Slice<T, 3> a, Slice<T, 3> b, F function,
                       Slice<Bias>... bias) {
  constexpr int threads = warp::size * Warps, batch = 4;
  const Index depth = a.extent(2);
  kc::require(b.extent(2) == depth && a.extent(1) > 0 && b.extent(1) > 0);
  const FewRowsPlace<Rows, Columns> place;
  float own[Rows * Columns] = {};
#pragma nounroll
  for (Index first = thread_idx().x; first < depth; first += Index{batch} * threads) {
    // Without a branch, all the loads are under way at once.
    float left[batch][Rows], right[batch][Columns];
    unrolled<batch>([&](int i) {
      const Index k = kc::min(first + Index{i} * threads, depth - 1);
      unrolled<Columns>([&](int n) { right[i][n] = place.load(b, place.column + n, k); });
      unrolled<Rows>([&](int m) { left[i][m] = place.load(a, place.row + m, k); });
    });
    unrolled<batch>([&](int i) {
      const bool counts = first + Index{i} * threads < depth;
      unrolled<Rows * Columns>([&](int j) {
        own[j] += only_if(counts, left[i][j / Columns]) * only_if(counts, right[i][j % Columns]);
      });
    });
  }
  Shared<float, Warps, Rows * Columns> sums;
  unrolled<Rows * Columns>([&](int j) {
    if (const float total = warp::sum(own[j]); thread_idx().x % warp::size == 0)
      sums(thread_idx().x / warp::size, j) = total;
  });
  place.finish(c, sums, function, bias...);
}

/// `b` is [batch, depth, columns]. Each lane has a column, and the warps take runs of terms in
/// turns.
template <bool HopperOnly, int Rows, int Warps, class R, class T, class F, class... Bias>
[[kc::kernel, kc::hopper_only(HopperOnly), kc::domain(3), kc::block(warp::size *Warps),
  kc::launch_bounds(warp::size *Warps, 2)]] void
few_rows_by_plain(DisjointSlice<R, 3> c, Slice<T, 3> a, Slice<T, 3> b, F function,
                  Slice<Bias>... bias) {
  constexpr int run = warp::size;
  const Index depth = a.extent(2);
  kc::require(b.extent(1) == depth && depth >= run && a.extent(1) > 0 && b.extent(2) > 0);
  const FewRowsPlace<Rows, warp::size> place;
  const int lane = thread_idx().x % warp::size, turn = thread_idx().x / warp::size;
  const Index column = kc::min(place.column + lane, b.extent(2) - 1);
  const Index matrix = b.extent(0) == 1 ? 0 : place.batch;
  Shared<Vec<float, Rows>, Warps, run> terms;
  float own[Rows] = {};
#pragma nounroll
  for (Index first = Index{turn} * run; first < depth; first += Index{Warps} * run) {
    // The last run starts early, with some terms that have been counted.
    const Index start = kc::min(first, depth - run);
    const int counted = static_cast<int>(first - start);
    Vec<float, Rows> term;
    unrolled<Rows>([&](int m) {
      term[m] = only_if(lane >= counted, place.load(a, place.row + m, start + lane));
    });
    float right[run];
    unrolled<run>([&](int i) {
      right[i] = only_if(i >= counted, convert<float>(b(matrix, start + i, column)));
    });
    terms(turn, lane) = term;
    warp::sync();
    unrolled<run>([&](int i) {
      const Vec<float, Rows> factors = terms(turn, i);
      unrolled<Rows>([&](int m) { own[m] += factors[m] * right[i]; });
    });
    warp::sync();
  }
  Shared<float, Warps, Rows * warp::size> sums;
  unrolled<Rows>([&](int m) { sums(turn, m * warp::size + lane) = own[m]; });
  place.finish(c, sums, function, bias...);
}

/// False if these kernels do not suit the extents. `b` is as it lies in memory. They run
/// anywhere, but each device costs time to compile for.
template <bool HopperOnly = true, class R, class T, class F, class... Bias>
bool launch_few_rows(Stream &stream, Tensor<R, 3> &c, const Tensor<const T, 3> &a,
                     const Tensor<const T, 3> &b, bool is_transposed, const F &function,
                     const Bias &...bias) {
  auto launch = [&]<auto Kernel>(Index rows, Index columns) {
    const Grid grid{ceil_div(c.extent(1), rows), ceil_div(c.extent(2), columns), c.extent(0)};
    const auto most = stream.device().properties().max_grid;
    // Each group of rows takes as long as the first, and a copy little more than two.
    const bool is_large = b.size() * Index{sizeof(T)} > (Index{24} << 20);
    if (grid.x > (is_transposed && is_large ? 1 : 2) || grid.y > most.y || grid.z > most.z)
      return false;
    stream.launch<Kernel>(grid, c, a, b, function, bias...);
    return true;
  };
  if (!is_transposed)
    return a.extent(2) >= warp::size &&
           launch.template
           operator()<few_rows_by_plain<HopperOnly, 4, 16, R, T, F, ElementIn<Bias>...>>(
               4, warp::size);
  if (c.extent(1) <= 2 && c.extent(0) * c.extent(2) >= 32 * count_processors(stream))
    return launch.template
    operator()<few_rows_by_transposed<HopperOnly, 2, 8, 2, R, T, F, ElementIn<Bias>...>>(2, 8);
  if (c.extent(1) <= 2)
    return launch.template
    operator()<few_rows_by_transposed<HopperOnly, 2, 4, 4, R, T, F, ElementIn<Bias>...>>(2, 4);
  return launch.template
  operator()<few_rows_by_transposed<HopperOnly, 4, 4, 4, R, T, F, ElementIn<Bias>...>>(4, 4);
}

} // namespace kc::detail
