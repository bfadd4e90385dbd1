// Stream compaction.
#pragma once

#include <kc/kernels/look_back.h>
#include <kc/kernels/operands.h>

namespace kc {
namespace detail {

template <class T, class Keep> struct Selection {
  static constexpr int threads = 512, items = sizeof(T) <= 4 ? 32 : sizeof(T) <= 16 ? 8 : 1;
  static constexpr int tile_size = threads * items;

  [[kc::kernel, kc::block(threads)]] static void kernel(ScatterSlice<T> out,
                                                        ScatterSlice<Index> count, Slice<T> x,
                                                        Keep keep, ZeroedSlice<Index> tickets,
                                                        OnceSlice<std::uint64_t> cells) {
    kc::require(count.size() == 1 && cells.size() == 2 * grid_dim().x);
    const Index tile = take_tile(tickets[0]);
    const int lane = warp::lane();
    const Index begin = tile * tile_size + thread_idx().x / warp::size * items * warp::size + lane;

    T values[items];
    std::uint32_t kept = 0;
    if ((tile + 1) * tile_size <= x.size()) {
      unrolled<items>([&](int i) { values[i] = x[begin + i * warp::size]; });
      unrolled<items>([&](int i) { kept |= std::uint32_t{keep(values[i]) ? 1U : 0U} << i; });
    } else {
      unrolled<items>([&](int i) {
        if (const Index at = begin + i * warp::size; at < x.size())
          kept |= std::uint32_t{keep(values[i] = x[at]) ? 1U : 0U} << i;
      });
    }

    const unsigned total = warp::sum<unsigned>(__builtin_popcount(kept));
    const auto before =
        static_cast<Index>(total_before_warp<threads, std::uint64_t>(cells, 0, tile, total, [] {}));
    const ScatterSlice<T> own = out.sub(before, before + total);
    unsigned place = 0;
    unrolled<items>([&](int i) {
      const bool is_kept = (kept >> i & 1) != 0;
      const std::uint32_t keepers = warp::ballot(is_kept);
      // It is always inside, and a guard costs less than a check.
      if (const unsigned at = place + __builtin_popcount(keepers & ((1U << lane) - 1));
          is_kept && at < total)
        store_distinct(own, values[i], at);
      place += __builtin_popcount(keepers);
    });
    if (tile == grid_dim().x - 1 && thread_idx().x == threads - 1)
      store_distinct(count, before + total, 0);
  }

  template <class Out, class Count, class X>
  static void launch(Stream &stream, Out &out, Count &count, const X &x, Keep keep) {
    const Index tiles = x.size() == 0 ? 1 : ceil_div(x.size(), tile_size);
    stream.launch<kernel>(Grid{tiles}, out, count, x, keep, fresh(1), look_back_cells(tiles));
  }
};

} // namespace detail

namespace kernels {

/// Copies the elements of `x` for which `keep` holds to the start of `out`, in their order. The one
/// element of `count` is their number.
template <detail::Output<1> Out, detail::Output<1> Count, detail::Input<1> X, class Keep>
  requires detail::SameElements<Out, X> && std::is_same_v<detail::ElementIn<Count>, Index>
void select(Stream &stream, Out &&out, Count &&count, const X &x, Keep keep) {
  const detail::Call call("select");
  call.expect("out", out, detail::extents_of(x));
  call.expect("count", count, {{1}});
  detail::Selection<detail::ElementIn<X>, Keep>::launch(stream, out, count, x, keep);
}

} // namespace kernels
} // namespace kc
