// Counting by bin.
#pragma once

#include <kc/kc.h>
#include <kc/kernels/operands.h>

#include <limits>

namespace kc {
namespace detail {

inline constexpr int counting_threads = 512, counting_items = 8;

/// Has the grid visit each element once, with several loads of each thread under way.
template <class T, class Visit> KC_INLINE void visit_all(Slice<T> x, Visit visit) {
  constexpr int tile_size = counting_threads * counting_items;
  const int thread = thread_idx().x;
  for (Index begin = block_idx().x * tile_size; begin < x.size();
       begin += grid_dim().x * tile_size) {
    if (begin + tile_size <= x.size()) {
      T values[counting_items];
      unrolled<counting_items>(
          [&](int i) { values[i] = x[begin + i * counting_threads + thread]; });
      unrolled<counting_items>([&](int i) { visit(values[i]); });
    } else {
      for (Index i = begin + thread; i < x.size(); i += counting_threads)
        visit(x[i]);
    }
  }
}

/// Fills the device, with enough blocks that none counts past 32 bits.
inline Grid counting_grid(const Stream &stream, Index size) {
  const Index tiles = ceil_div(size, counting_threads * counting_items);
  const Index blocks = 4 * Index{stream.device().properties().processors} + (size >> 31);
  return Grid{tiles < blocks ? tiles : blocks};
}

/// `count` gets a function that adds 1 to a bin. A block counts the first `Near` in shared memory.
template <int Near, class C, class Count>
KC_INLINE void count_into(AtomicSlice<C> counts, Count count) {
  Shared<std::uint32_t, Near> near;
  const int used = counts.size() < Near ? static_cast<int>(counts.size()) : Near;
  for (int bin = thread_idx().x; bin < used; bin += counting_threads)
    near[bin] = 0;
  sync_threads();
  count([&](Index bin) {
    if (bin >= 0 && bin < used)
      atomic(near[bin]).fetch_add(1);
    else if (bin >= 0 && bin < counts.size())
      counts[bin].fetch_add(1);
  });
  sync_threads();
  for (int bin = thread_idx().x; bin < used; bin += counting_threads)
    if (near[bin] != 0)
      counts[bin].fetch_add(static_cast<C>(near[bin]));
}

template <class C, class T, class BinOf>
[[kc::kernel, kc::block(counting_threads)]] void histogram_kernel(AtomicSlice<C> counts, Slice<T> x,
                                                                  BinOf bin_of) {
  count_into<8192>(counts, [&](auto add) {
    visit_all(x, [&](const T &value) { add(static_cast<Index>(bin_of(value))); });
  });
}

struct OwnValue {
  template <class T> KC_INLINE T operator()(T value) const { return value; }
};

} // namespace detail

namespace kernels {

/// `counts[b]` is the number of elements for which `bin_of` gives the integer `b`. Those with a bin
/// outside `counts` are left out.
template <detail::Output<1> Counts, detail::Input X, class BinOf = detail::OwnValue>
  requires std::is_integral_v<detail::ElementIn<Counts>> &&
           (sizeof(detail::ElementIn<Counts>) >= 4) &&
           std::is_integral_v<std::invoke_result_t<BinOf, detail::ElementIn<X>>>
void histogram(Stream &stream, Counts &&counts, const X &x, BinOf bin_of = {}) {
  using C = detail::ElementIn<Counts>;
  const detail::Call call("histogram");
  call.limit("x", x.size(), sizeof(C) == 4 ? std::numeric_limits<C>::max() : abi::max_extent);
  const auto flat = call.fold<1>("x", x);
  stream.fill(counts, C());
  stream.launch<detail::histogram_kernel<C, detail::ElementIn<X>, BinOf>>(
      detail::counting_grid(stream, x.size()), counts, flat, bin_of);
}

} // namespace kernels
} // namespace kc
