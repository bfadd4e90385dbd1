// A stable radix sort that reads and writes each key once for each of its bytes: Adinets and
// Merrill's Onesweep.
#pragma once

#include <kc/kernels/histogram.h>
#include <kc/kernels/look_back.h>

namespace kc {
namespace kernels {
enum class Direction : std::uint8_t { ascending, descending };
} // namespace kernels

namespace detail {

inline constexpr int digit_bits = 8, digit_count = 1 << digit_bits;
/// A cell of the look-back holds a count of keys and a tile's size in 32 bits.
inline constexpr Index max_sorted = 4'000'000'000;

template <class K>
concept SortKey = (std::is_arithmetic_v<K> || AnyHalf<K>) && sizeof(K) <= 8;

/// Turns keys into unsigned integers that rise in the wanted order, and back.
template <class K> struct KeyCode {
  using Code = Bits<sizeof(K)>;
  static constexpr Code all = std::numeric_limits<Code>::max(), top = all ^ all >> 1;

  KC_INLINE Code encode(K key) const {
    const auto bits = __builtin_bit_cast(Code, key);
    return bits ^ mask((bits & top) != 0) ^ reversal;
  }
  KC_INLINE K decode(Code code) const {
    code ^= reversal;
    return __builtin_bit_cast(K, static_cast<Code>(code ^ mask((code & top) == 0)));
  }
  KC_INLINE static Code mask(bool is_negative) {
    if constexpr (std::is_integral_v<K>)
      return std::is_signed_v<K> ? top : 0;
    else
      return is_negative ? all : top;
  }

  Code reversal;
};

template <class Code> KC_INLINE unsigned digit_of(Code code, unsigned pass) {
  return code >> pass % sizeof(Code) * digit_bits & (digit_count - 1);
}

/// The same, in a form that the optimiser does not keep in a register from the first time.
template <class Code> KC_INLINE unsigned digit_again(Code code, unsigned pass) {
  constexpr unsigned top = (sizeof(Code) - 1) * digit_bits;
  return static_cast<Code>(code << (top - pass % sizeof(Code) * digit_bits)) >> top;
}

template <class K>
[[kc::kernel, kc::block(counting_threads)]] void count_digits(AtomicSlice<std::uint32_t> counts,
                                                              Slice<K> keys, KeyCode<K> order) {
  constexpr int bins = sizeof(K) * digit_count;
  kc::require(counts.size() == bins);
  count_into<bins>(counts, [&](auto add) {
    visit_all(keys, [&](K key) {
      unrolled<sizeof(K)>(
          [&](int pass) { add(pass * digit_count + digit_of(order.encode(key), pass)); });
    });
  });
}

/// For each tile and digit: 0, or 1 more than the tile's own count, or `TileSize + 2` more than the
/// place in the output where the tile's keys of that digit end.
template <int TileSize> struct DigitCell {
  static constexpr std::uint32_t placed = TileSize + 2;

  KC_INLINE void publish_count(std::uint32_t count) const { of(tile).store(count + 1); }
  KC_INLINE void publish_end(std::uint32_t end) const { of(tile).store(end + placed); }
  KC_INLINE std::uint32_t find_begin() const {
    std::uint32_t begin = 0;
    for (Index other = tile - 1;;) {
      const std::uint32_t state = of(other).load();
      if (state >= placed)
        return begin + state - placed;
      if (state != 0) {
        begin += state - 1;
        --other;
      }
    }
  }
  KC_INLINE auto of(Index other) const { return cells[other * digit_count + digit]; }

  ZeroedSlice<std::uint32_t> cells;
  Index tile;
  int digit;
};

/// Stands for the values of a sort that has none.
struct NoValues {};

template <class V> struct ValueSlices {
  ScatterSlice<V> to;
  Slice<V> from;
};

template <class T> inline constexpr int registers_for = (sizeof(T) + 3) / 4;

/// How many registers a thread fills with keys and values. Pairs gain from more, where the GPU has
/// the shared memory for it.
inline constexpr int key_registers = 20, pair_registers = 32, wide_pair_registers = 48;
inline constexpr int wide_pair_shared_bytes = 96 * 1024;

/// Moves each key, and its value, to its place by one digit.
template <class K, class V, int Registers> struct SortPass {
  using Code = typename KeyCode<K>::Code;
  static constexpr bool has_values = !std::is_same_v<V, NoValues>;
  using Values = std::conditional_t<has_values, ValueSlices<V>, NoValues>;
  static constexpr int threads = 384, warps = threads / warp::size;
  // A key that is narrower than a register needs more of them on the way.
  static constexpr int items = (sizeof(K) < 4 ? Registers * 5 / 6 : Registers) /
                               (registers_for<K> + (has_values ? registers_for<V> : 0));
  static constexpr int tile_size = threads * items;

  [[kc::kernel, kc::block(threads), kc::launch_bounds(threads, 2)]] static void
  kernel(ScatterSlice<K> to, Slice<K> from, Values values, KeyCode<K> order, unsigned pass,
         Slice<std::uint32_t> totals, ZeroedSlice<Index> tickets,
         ZeroedSlice<std::uint32_t> cells) {
    kc::require(to.size() == from.size() && from.size() <= max_sorted &&
                totals.size() == digit_count);
    kc::require(cells.size() == grid_dim().x * digit_count);
    if constexpr (has_values)
      kc::require(values.to.size() == from.size() && values.from.size() == from.size());
    Shared<std::uint32_t, warps, digit_count> places;
    Shared<std::uint32_t, digit_count> shifts;
    Shared<Code, tile_size> sorted_codes;
    Shared<V, has_values ? tile_size : 1> sorted_values;
    const int thread = thread_idx().x, lane = warp::lane(), own_warp = thread / warp::size;
    unrolled<digit_count / warp::size>([&](int i) { places(own_warp, i * warp::size + lane) = 0; });
    const Index tile = take_tile(tickets[0]), left = from.size() - tile * tile_size;

    // The padding has the greatest code, and so stays at the end.
    const Index first = tile * tile_size + own_warp * items * warp::size + lane;
    Code codes[items];
    V own_values[items] = {};
    auto load = [&](int i, bool is_guarded) {
      const Index place = first + i * warp::size;
      codes[i] = KeyCode<K>::all;
      if (is_guarded && place >= from.size())
        return;
      codes[i] = order.encode(from[place]);
      if constexpr (has_values)
        own_values[i] = values.from[place];
    };
    if (left >= tile_size)
      unrolled<items>([&](int i) { load(i, false); });
    else
      unrolled<items>([&](int i) { load(i, true); });

    // Counting before ranking lets later tiles go on early.
    unrolled<items>(
        [&](int i) { atomic(places(own_warp, digit_of(codes[i], pass))).fetch_add(1); });
    sync_threads();
    const bool owns_digit = thread < digit_count;
    const DigitCell<tile_size> cell{cells, tile, thread};
    std::uint32_t count = 0, warp_begins[warps] = {};
    if (owns_digit) {
      unrolled<warps>([&](int i) {
        warp_begins[i] = count;
        count += places(i, thread);
      });
      if (tile > 0)
        cell.publish_count(count);
    }
    const std::uint32_t tile_begin = block_exclusive_scan(count);
    if (owns_digit)
      unrolled<warps>([&](int i) { places(i, thread) = tile_begin + warp_begins[i]; });
    sync_threads();

    // A loop, so that it is proved once.
#pragma unroll
    for (int i = 0; i < items; ++i) {
      const unsigned digit = digit_again(codes[i], pass);
      const std::uint32_t peers = warp::match_bits<digit_bits>(digit);
      const std::uint32_t lower_peers = peers & ((1U << lane) - 1);
      const std::uint32_t place = places(own_warp, digit) + __builtin_popcount(lower_peers);
      warp::sync();
      if (peers >> lane == 1)
        places(own_warp, digit) = place + 1;
      warp::sync();
      // A check would be a branch, after which ptxas doubts that the warp is together.
      const std::uint32_t inside = kc::min(place, unsigned{tile_size - 1});
      store_distinct(sorted_codes, codes[i], inside);
      if constexpr (has_values)
        store_distinct(sorted_values, own_values[i], inside);
    }

    std::uint32_t begin = 0;
    if (tile == 0)
      begin = block_exclusive_scan(owns_digit ? totals[thread] : 0);
    else if (owns_digit)
      begin = cell.find_begin();
    if (owns_digit) {
      cell.publish_end(begin + count);
      shifts[thread] = begin - tile_begin;
    }

    sync_threads();

    auto store = [&](int place) {
      const Code code = sorted_codes[place];
      // It is always inside, and a guard costs less than a check.
      const std::uint32_t target = shifts[digit_of(code, pass)] + place;
      if (target >= static_cast<std::uint32_t>(to.size()))
        return;
      store_distinct(to, order.decode(code), target);
      if constexpr (has_values)
        store_distinct(values.to, sorted_values[place], target);
    };
    if (left >= tile_size)
      unrolled<items>([&](int i) { store(i * threads + thread); });
    else
      for (int place = thread; place < left; place += threads)
        store(place);
  }
};

/// A tensor, and a spare one that the passes of a sort take turns to write, ending with it.
template <class T> class Turns {
public:
  template <class In>
  Turns(Stream &stream, Tensor<T> &out, const In &in, int passes)
      : out_(out), in_(in.view()), spare_(stream.allocate<T>(passes > 1 ? in.size() : 0)),
        passes_(passes) {}

  Tensor<T> &to(int pass) { return (passes_ - pass) % 2 == 1 ? out_ : spare_; }
  Tensor<const T> from(int pass) {
    return pass == 0 ? std::as_const(in_).view() : std::as_const(to(pass - 1)).view();
  }

private:
  Tensor<T> &out_;
  Tensor<const T> in_;
  Tensor<T> spare_;
  int passes_;
};

/// `values_of` gives the `Pass::Values` of a pass.
template <class Pass, class K, class Keys, class ValuesOf>
void radix_sort(Stream &stream, Tensor<K> &out, const Keys &keys, kernels::Direction direction,
                ValuesOf values_of) {
  if (keys.size() == 0)
    return;
  const KeyCode<K> order{direction == kernels::Direction::descending ? KeyCode<K>::all
                                                                     : typename KeyCode<K>::Code()};
  auto totals = stream.zeros<std::uint32_t>(sizeof(K) * digit_count);
  stream.launch<count_digits<K>>(counting_grid(stream, keys.size()), totals, keys, order);
  Turns<K> turns(stream, out, keys, sizeof(K));
  const Index tiles = ceil_div(keys.size(), Pass::tile_size);
  for (unsigned pass = 0; pass < sizeof(K); ++pass)
    stream.launch<Pass::kernel>(Grid{tiles}, turns.to(pass), turns.from(pass), values_of(pass),
                                order, pass,
                                totals.slice(0, pass * digit_count, (pass + 1) * digit_count),
                                fresh(1), fresh(tiles * digit_count));
}

template <class K> [[kc::kernel, kc::block(256)]] void number_elements(DisjointSlice<K> out) {
  if (K *own = out.get_mut(index_1d()))
    *own = static_cast<K>(index_1d());
}

template <class I> Tensor<I> numbers_below(Stream &stream, Index count) {
  auto numbers = stream.allocate<I>(count);
  stream.launch<number_elements<I>>(Grid{ceil_div(count, 256)}, numbers);
  return numbers;
}

} // namespace detail

namespace kernels {

/// Floating-point keys are in IEEE 754's total order: -0 is below +0, and a NaN is at the end that
/// its sign says.
template <detail::Output<1> Out, detail::Input<1> Keys>
  requires detail::SameElements<Out, Keys> && detail::SortKey<detail::ElementIn<Keys>>
void sort(Stream &stream, Out &&out, const Keys &keys, Direction direction = Direction::ascending) {
  const detail::Call call("sort");
  call.expect("out", out, detail::extents_of(keys));
  call.limit("keys", keys.size(), detail::max_sorted);
  detail::radix_sort<
      detail::SortPass<detail::ElementIn<Keys>, detail::NoValues, detail::key_registers>>(
      stream, out, keys, direction, [](int) { return detail::NoValues(); });
}

/// Each value goes with its key, and those of equal keys keep their order.
template <detail::Output<1> OutKeys, detail::Output<1> OutValues, detail::Input<1> Keys,
          detail::Input<1> Values>
  requires detail::SameElements<OutKeys, Keys> && detail::SameElements<OutValues, Values> &&
           detail::SortKey<detail::ElementIn<Keys>> && (sizeof(detail::ElementIn<Values>) <= 64)
void sort(Stream &stream, OutKeys &&out_keys, OutValues &&out_values, const Keys &keys,
          const Values &values, Direction direction = Direction::ascending) {
  using K = detail::ElementIn<Keys>;
  using V = detail::ElementIn<Values>;
  const detail::Call call("sort");
  call.expect("values", values, detail::extents_of(keys));
  call.expect("out_keys", out_keys, detail::extents_of(keys));
  call.expect("out_values", out_values, detail::extents_of(keys));
  call.limit("keys", keys.size(), detail::max_sorted);
  detail::Turns<V> turns(stream, out_values, values, sizeof(K));
  auto values_of = [&](int pass) {
    return detail::ValueSlices<V>{turns.to(pass), turns.from(pass)};
  };
  if (stream.device().properties().max_shared_bytes >= detail::wide_pair_shared_bytes)
    detail::radix_sort<detail::SortPass<K, V, detail::wide_pair_registers>>(stream, out_keys, keys,
                                                                            direction, values_of);
  else
    detail::radix_sort<detail::SortPass<K, V, detail::pair_registers>>(stream, out_keys, keys,
                                                                       direction, values_of);
}

/// The places that the keys come from when they are sorted. They need no check.
template <class I = Index, detail::Input<1> Keys>
  requires std::is_integral_v<I> && detail::SortKey<detail::ElementIn<Keys>>
Distinct<I> argsort(Stream &stream, const Keys &keys, Direction direction = Direction::ascending) {
  detail::Call("argsort").limit(
      "keys", keys.size(), sizeof(I) <= 4 ? std::numeric_limits<I>::max() : detail::max_sorted);
  const auto places = detail::numbers_below<I>(stream, keys.size());
  auto sorted_places = stream.allocate<I>(keys.size());
  sort(stream, stream.allocate<detail::ElementIn<Keys>>(keys.size()), sorted_places, keys, places,
       direction);
  return detail::sealed<abi::Guarantee::distinct>(std::move(sorted_places));
}

} // namespace kernels
} // namespace kc
