// Running sums along the last axis.
#pragma once

#include <kc/kernels/look_back.h>
#include <kc/kernels/sum.h>

namespace kc {
namespace kernels {

/// Walks along its rows in tiles of `Width`.
template <int Width, class R, class T, int Rows>
[[kc::tile_kernel]] void scan_kernel(TileOut<R, Rows, whole> out, Slice<T, 2> x) {
  using Total = detail::Total<R, T>;
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == x.extent(1));
  kc::may_alias(x, out);
  Tile<Total, Rows, 1> before;
  for (Index i = 0; i < ceil_div(x.extent(1), Width); ++i) {
    const auto values = kc::cast<Total>(kc::load<Rows, Width>(x, out.index(0), i));
    out.store(kc::cast<R>(before + kc::scan_sum<1>(values)), i);
    before += kc::reduce_sum<1>(values);
  }
}

} // namespace kernels

namespace detail {

/// `ends` holds the running sum at the end of each tile.
template <class R, class T, int Width>
[[kc::tile_kernel]] void scan_from(TileOut<R, 1, Width> out, Slice<T, 2> x,
                                   Slice<Total<R, T>, 2> ends) {
  kc::may_alias(x, out);
  const auto before = kc::load<1, 1>(ends, out.index(0), out.index(1) - 1);
  out.store(kc::cast<R>(before + kc::scan_sum<1>(kc::cast<Total<R, T>>(kc::load_like(x, out)))));
}

/// Integer sums do not depend on their order, so the blocks of a row can join theirs as they come.
template <class R, class T> struct SinglePassScan {
  using Sum = std::make_unsigned_t<Total<R, T>>;
  static constexpr int run = abi::vector_bytes / (sizeof(R) > sizeof(T) ? sizeof(R) : sizeof(T));
  static constexpr int warp_step = warp::size * run, tile_size = run == 2 ? 4096 : 8192;
  /// A few tiles are done sooner by more threads each, and many by more registers.
  static constexpr int wide_block = 256, narrow_block = 128, wide_blocks_resident = 3;

  template <int Threads, int Blocks>
  [[kc::kernel, kc::block(Threads), kc::domain(2), kc::launch_bounds(Threads, Blocks)]] static void
  kernel(DisjointSlice<R, 2> out, Slice<T, 2> x, ZeroedSlice<Index> tickets, OnceSlice<Sum> cells) {
    constexpr int runs = tile_size / (Threads * run);
    const Index row = block_idx().y, tiles = grid_dim().x, size = x.extent(1);
    kc::require(out.extent(0) == x.extent(0) && out.extent(1) == size);
    kc::require(grid_dim().y == x.extent(0));
    kc::may_alias(x, out);
    // The wide blocks all fit on the GPU at once, so none can wait for one that cannot start.
    const Index tile = Threads == wide_block ? block_idx().x : take_tile(tickets[row]);

    const Index begin =
        tile * tile_size + thread_idx().x / warp::size * runs * warp_step + warp::lane() * run;
    const bool is_whole = (tile + 1) * tile_size <= size;

    Vec<T, run> values[runs] = {};
    if (is_whole)
      unrolled<runs>([&](int i) { values[i] = load_vec<run>(x, row, begin + i * warp_step); });
    else
      unrolled<runs * run>([&](int i) {
        if (const Index at = begin + i / run * warp_step + i % run; at < size)
          values[i / run][i % run] = x(row, at);
      });

    Vec<R, run> sums[runs];
    Sum total = 0, thread_total = 0;
    auto scan_runs = [&] {
      unrolled<runs>([&](int i) {
        Sum own = 0;
        unrolled<run>([&](int j) { own += static_cast<Sum>(values[i][j]); });
        const Sum inclusive = warp::inclusive_scan(own);
        Sum running = total + inclusive - own;
        unrolled<run>(
            [&](int j) { sums[i][j] = static_cast<R>(running += static_cast<Sum>(values[i][j])); });
        total += warp::shuffle(inclusive, warp::size - 1);
      });
    };
    unrolled<runs * run>(
        [&](int i) { thread_total += static_cast<Sum>(values[i / run][i % run]); });
    const Sum before = total_before_warp<Threads>(cells, row * tiles, row * tiles + tile,
                                                  warp::sum(thread_total), scan_runs);
    unrolled<runs * run>([&](int i) {
      R &sum = sums[i / run][i % run];
      sum = static_cast<R>(before + static_cast<Sum>(sum));
    });

    if (is_whole)
      unrolled<runs>([&](int i) { store_vec(out, sums[i], row, begin + i * warp_step); });
    else
      unrolled<runs * run>([&](int i) {
        if (const Index at = begin + i / run * warp_step + i % run; at < size)
          out(row, at) = sums[i / run][i % run];
      });
  }

  template <class Out, class X> static void launch(Stream &stream, Out &out, const X &x) {
    const Index rows = x.extent(0), tiles = ceil_div(x.extent(1), tile_size);
    const Fresh tickets = fresh(rows), cells = look_back_cells(rows * tiles);
    if (rows * tiles <= Index{wide_blocks_resident} * stream.device().properties().processors)
      stream.launch<kernel<wide_block, wide_blocks_resident>>(Grid{tiles, rows}, out, x, tickets,
                                                              cells);
    else
      stream.launch<kernel<narrow_block, 4>>(Grid{tiles, rows}, out, x, tickets, cells);
  }
};

} // namespace detail

namespace kernels {

/// Each element of `out` is the sum of its row of `x`, up to and including that place.
template <detail::Output Out, detail::Input<detail::rank_of<Out>> X>
void scan(Stream &stream, Out &&out, const X &x) {
  using R = detail::ElementIn<Out>;
  using T = detail::ElementIn<X>;
  using Total = detail::Total<R, T>;
  const detail::Call call("scan");
  call.expect("out", out, detail::extents_of(x));
  const auto from = call.fold<2>("x", x);
  auto to = call.fold<2>("out", out);

  // Sharing a row among runs pays only if rows are few and long.
  constexpr int chunk = detail::chunk_width;
  const Index rows = from.extent(0), chunks = ceil_div(from.extent(1), chunk);
  if (rows >= 256 || chunks <= 8) {
    detail::with_walking_tile(from.extent(1), [&]<int Rows, int Width> {
      stream.launch<scan_kernel<Width, R, T, Rows>>(kc::partition<Rows, whole>(to), from);
    });
    return;
  }
  if constexpr (std::is_integral_v<R> && std::is_integral_v<T>) {
    detail::SinglePassScan<R, T>::launch(stream, to, from);
  } else {
    auto totals = stream.allocate<Total>(rows, chunks), ends = stream.allocate<Total>(rows, chunks);
    stream.launch<sum_kernel<chunk, Total, T, 1>>(kc::partition<1, 1>(totals), from);
    stream.launch<scan_kernel<chunk, Total, Total, 1>>(kc::partition<1, whole>(ends), totals);
    stream.launch<detail::scan_from<R, T, chunk>>(kc::partition<1, chunk>(to), from, ends);
  }
}

/// The offsets of groups with these `counts`: 0, and then the running sums. They cannot fall or
/// overflow, and so need no check.
template <detail::Input<1> Counts>
  requires std::is_unsigned_v<detail::ElementIn<Counts>> && (sizeof(detail::ElementIn<Counts>) <= 4)
Offsets<Index> offsets_of(Stream &stream, const Counts &counts) {
  detail::Call("offsets_of").limit("counts", counts.size(), Index{1} << 31);
  auto offsets = stream.zeros<Index>(counts.size() + 1);
  scan(stream, offsets.slice(0, 1, counts.size() + 1), counts);
  return detail::sealed<abi::Guarantee::rising>(std::move(offsets));
}

} // namespace kernels
} // namespace kc
