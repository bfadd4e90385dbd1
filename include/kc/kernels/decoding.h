// Attention for a few queries. The heads that share keys go into one tile, and several runs split
// the keys. Not for users.
#pragma once

#include <kc/kernels/aligned.h>
#include <kc/kernels/attention_steps.h>

namespace kc::detail {

inline constexpr int decoded_rows = 16;

/// Keys and values of [batch, heads, sequence, d].
struct ContiguousKeys {
  template <int Keys, int Size, bool HasLengths, class T>
  KC_INLINE auto load(const Slice<T, 4> &x, int batch, int head, int i, int keys) const {
    if constexpr (HasLengths) {
      const auto places = kc::iota<0, Keys, 1>() + i * Keys;
      return kc::gather(x, batch, head, kc::select(places < keys, places, -1),
                        kc::iota<1, 1, Size>());
    } else {
      return load_head<Keys, Size>(x, batch, head, i);
    }
  }

  Index capacity;
};

/// Those of [pages, heads, page size, d].
template <class I> struct PagedKeys {
  template <int Keys, int Size, bool, class T>
  KC_INLINE auto load(const Slice<T, 4> &x, int batch, int head, int i, int keys) const {
    const auto places = kc::iota<0, Keys, 1>() + i * Keys;
    return kc::gather(x, kc::gather(pages, batch, places >> page_bits), head,
                      kc::select(places < keys, places & ((1 << page_bits) - 1), -1),
                      kc::iota<1, 1, Size>());
  }

  Slice<I, 2> pages;
  int page_bits;
  Index capacity;
};

/// The outputs are [batch * heads of keys, splits, rows, ...], where the rows count the queries of
/// each head in a group. `scales` has each row's peak and total. If it is `NoOutput`, there is
/// one split, and `sums` gets the results. With two stages, three blocks fit on a multiprocessor.
template <int Keys, int Size, class Sum, class Scales, class T, class Source, class... Length>
[[kc::tile_kernel, kc::warps(4), kc::stages(2), kc::fastest_form_only]] void
decode_split(TileOut<Sum, 1, 1, decoded_rows, Size> sums, Scales scales, Slice<T, 4> q,
             Slice<T, 4> k, Slice<T, 4> v, float scale, Sight sight, Source source,
             Slice<Length>... lengths) {
  require_attention<Size>(q, k, v, scale);
  // Copies of whole vectors take far fewer instructions.
  kc::require(k.extent(3) % 8 == 0 && v.extent(3) % 8 == 0);
  constexpr int rows = decoded_rows;
  const int heads = int(k.extent(1)), group = int(q.extent(1)) / heads, count = int(q.extent(2));
  const int batch = int(tile_idx(0)) / heads, head = int(tile_idx(0)) % heads;
  const int keys = count_keys(source.capacity, batch, lengths...);
  const int first = limit(Index{keys} - count + 1 - sight.window, keys) / Keys,
            last = (keys + Keys - 1) / Keys;
  const int each = (last - first + int(tile_count(1)) - 1) / int(tile_count(1));
  const int begin = first + int(tile_idx(1)) * each, end = kc::min(begin + each, last);

  const auto row = kc::iota<0, rows, 1>() + int(tile_idx(2)) * rows;
  const auto queries =
      kc::gather(q, batch, head * group + row / count, row % count, kc::iota<1, 1, Size>());
  const auto own = row % count + (keys - count);
  const auto seen = sight.causal ? own + 1 : Tile<int, rows, 1>(keys);
  const ScoreFactor choose_factor(scale);
  WeightedSum<rows, Size> weighted;
  for (int i = begin; i < end; ++i) {
    auto load = [&](Slice<T, 4> x) {
      return source.template load<Keys, Size, (sizeof...(Length) > 0)>(x, batch, head, i, keys);
    };
    const auto key = load(k), value = load(v);
    const auto scores = kc::mma(queries, kc::transpose(key), Tile<float, rows, Keys>());
    const auto places = kc::iota<1, 1, Keys>() + i * Keys;
    weighted.add(kc::select(places < seen && own - places < sight.window, scores, least<float>),
                 value, choose_factor);
  }
  const auto total = kc::reduce_sum<1>(weighted.totals);
  if constexpr (std::is_same_v<Scales, NoOutput>)
    sums.store(kc::reshape<1, 1, rows, Size>(kc::cast<Sum>(normalise(weighted.sum, total))));
  else
    sums.store(kc::reshape<1, 1, rows, Size>(weighted.sum));
  scales.store(kc::reshape<1, 1, rows, 2>(kc::concat<1>(weighted.peak, total)));
}

/// `sums` and `scales` are [rows of `out`, splits, ...]. It takes `Splits` of them at a time, and
/// only once unless it `Repeats`.
template <int Splits, bool Repeats, class T, int Size, class L>
[[ kc::tile_kernel, kc::warps(Splits > 16  ? 8
                              : Splits > 4 ? 2
                                           : 1) ]] void
join_decoded(TileOut<T, 1, 1, 1, Size> out, Slice<float, 3> sums, Slice<float, 3> scales,
             L logsumexp, float scale) {
  kc::require(sums.extent(2) == Size && scales.extent(2) == 2 &&
              scales.extent(0) == sums.extent(0));
  kc::require(scales.extent(1) == sums.extent(1) && (Repeats || sums.extent(1) <= Splits));
  const Index row = (tile_idx(0) * out.extent(1) + tile_idx(1)) * out.extent(2) + tile_idx(2);
  constexpr float lowest = std::numeric_limits<float>::lowest();
  Tile<float, 1, 1> peak(lowest), total;
  Tile<float, 1, Size> sum;
  for (Index i = 0; i < (Repeats ? ceil_div(sums.extent(1), Splits) : 1); ++i) {
    const auto parts = kc::reshape<Splits, Size>(kc::load<1, Splits, Size>(sums, row, i, 0));
    const auto peaks =
        kc::reshape<Splits, 1>(kc::load<1, Splits, 1>(scales, row, i, 0, kc::pad(lowest)));
    const auto totals = kc::reshape<Splits, 1>(kc::load<1, Splits, 1>(scales, row, i, 1));
    const auto higher = kc::max(peak, kc::reduce_max<0>(peaks));
    const auto weights = kc::exp2(peaks - higher);
    const auto decay = kc::exp2(peak - higher);
    total = total * decay + kc::reduce_sum<0>(totals * weights);
    sum = sum * decay + kc::reduce_sum<0>(parts * weights);
    peak = higher;
  }
  out.store(kc::reshape<1, 1, 1, Size>(kc::cast<T>(normalise(sum, total))));
  logsumexp.store(kc::reshape<1, 1, 1>(ScoreFactor(scale).logsumexp(peak, total)));
}

bool suits_decoding(const auto &q, const auto &k, const auto &v) {
  return is_aligned(q) && has_whole_vectors(k) && has_whole_vectors(v) &&
         q.extent(2) <= decoded_rows &&
         q.extent(1) / k.extent(1) * q.extent(2) <= 4 * decoded_rows && k.extent(2) > 256;
}

/// As many as keep the most multiprocessors busy, if each still has a few tiles of keys.
inline Index count_key_splits(Index runs, Index tiles, Index processors, bool gathers,
                              bool may_skip_join) {
  constexpr Index start_up = 2, tile_cost = 32, join_cost = 2 * tile_cost;
  auto cost = [&](Index splits) {
    const Index waves = ceil_div(runs * splits, processors);
    // Two blocks share a multiprocessor. One that gathers cannot keep its memory busy alone.
    const Index idle = gathers && waves % 2 != 0 ? tile_cost / 2 : 0;
    return (waves * tile_cost + idle) * (ceil_div(tiles, splits) + start_up) + splits +
           (splits == 1 && may_skip_join ? 0 : join_cost);
  };
  Index best = 1;
  for (Index splits = 2; splits <= tiles && splits <= processors; ++splits)
    best = cost(splits) < cost(best) ? splits : best;
  return best;
}

/// `q` is aligned, and the others have whole vectors. `logsumexp` is a tensor or `nullptr`.
template <class T, class L, class Source, class... Lengths>
void launch_decoding(Stream &stream, Tensor<T, 4> &out, L &&logsumexp, const auto &q, const auto &k,
                     const auto &v, Index widest, float scale, Sight sight, const Source &source,
                     const Lengths &...lengths) {
  const Index pairs = q.extent(0) * k.extent(1), group = q.extent(1) / k.extent(1),
              rows = group * q.extent(2);
  const bool may_skip_join = !Output<L> && out.is_contiguous() && has_whole_vectors(out);
  auto launch = [&]<int Keys, int Size> {
    const Index keys = kc::min(source.capacity, Index{sight.window} + q.extent(2));
    const Index splits =
        count_key_splits(pairs * ceil_div(rows, decoded_rows), ceil_div(keys, Keys),
                         count_processors(stream), sizeof...(Lengths) > 0, may_skip_join);
    if constexpr (!Output<L>)
      if (splits == 1 && may_skip_join)
        return stream
            .launch<decode_split<Keys, Size, T, NoOutput, T, Source, ElementIn<Lengths>...>>(
                kc::partition<1, 1, decoded_rows, Size>(out.view(pairs, 1, rows, out.extent(3))),
                NoOutput(), q, k, v, scale, sight, source, lengths...);
    auto sums = stream.allocate<float>(pairs, rows, splits, Size),
         scales = stream.allocate<float>(pairs, rows, splits, 2);
    stream.launch<decode_split<Keys, Size, float, TileOut<float, 1, 1, decoded_rows, 2>, T, Source,
                               ElementIn<Lengths>...>>(
        kc::partition<1, 1, decoded_rows, Size>(sums.permute(0, 2, 1, 3)),
        kc::partition<1, 1, decoded_rows, 2>(scales.permute(0, 2, 1, 3)), q, k, v, scale, sight,
        source, lengths...);
    auto join = [&]<int Splits, bool Repeats> {
      stream.launch<join_decoded<Splits, Repeats, T, Size, OptionalOut<L, float, 1, 1, 1>>>(
          kc::partition<1, 1, 1, Size>(out), sums.view(pairs * rows, splits, Size),
          scales.view(pairs * rows, splits, 2), partition_optional<1, 1, 1>(logsumexp), scale);
    };
    if (splits <= 4)
      join.template operator()<4, false>();
    else if (splits <= 16)
      join.template operator()<16, false>();
    else
      join.template operator()<64, true>();
  };
  if (widest > 128)
    launch.template operator()<32, 256>();
  else if (widest > 64)
    launch.template operator()<64, 128>();
  else
    launch.template operator()<128, 64>();
}

} // namespace kc::detail
