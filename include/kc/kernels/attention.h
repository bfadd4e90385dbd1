// Scaled dot-product attention, without storing the scores.
#pragma once

#include <kc/kernels/aligned.h>
#include <kc/kernels/decoding.h>

#include <optional>

namespace kc {
namespace detail {

/// The keys that this run's `Queries` queries see, in tiles of `Keys`.
template <int Queries, int Keys> struct VisibleKeys {
  template <class T, class... Length>
  KC_INLINE VisibleKeys(const Slice<T, 4> &q, const Slice<T, 4> &k, Sight sight,
                        const Slice<Length> &...lengths)
      : head(unsigned(tile_idx(1)) / (unsigned(q.extent(1)) / unsigned(k.extent(1)))),
        keys(count_keys(k.extent(2), tile_idx(0), lengths...)),
        seen(sight.causal ? first_own(q) + 1 : keys),
        hidden(limit(Index{first_own(q)} + Queries - sight.window, longest_sequence) - Queries + 1),
        begin(limit(hidden, keys) / Keys), unmasked(limit(seen, keys) / Keys),
        end((limit(seen + Queries - 1, keys) + Keys - 1) / Keys),
        clean(sizeof...(Length) > 0 ? limit(keys / Keys, end) : end) {}

  /// The key that belongs with the first query.
  template <class T> KC_INLINE int first_own(const Slice<T, 4> &q) const {
    return int(tile_idx(2) * Queries - q.extent(2)) + keys;
  }

  /// Calls `visit.operator()<IsRagged>(i)` for each tile. What lies past a sequence's end in a
  /// ragged one may be NaN, which a weight of zero would not hide.
  template <class Visit> KC_INLINE void for_each(Visit visit) const {
    for (int i = begin; i < clean; ++i)
      visit.template operator()<false>(i);
    if (clean < end)
      visit.template operator()<true>(clean);
  }
  KC_INLINE int present(int i) const { return limit(keys - i * Keys, Keys); }
  /// Puts `other` in the place of what a query does not see.
  template <bool IsRagged>
  KC_INLINE auto mask(int i, Tile<float, Queries, Keys> scores, float other) const {
    const auto query = kc::iota<0, Queries, 1>();
    const auto key = kc::iota<1, 1, Keys>();
    const bool starts_window = i * Keys < hidden + Queries - 1;
    // Most tiles need no mask, and pass one branch.
    if (IsRagged || i >= unmasked || starts_window) {
      scores = kc::select(key < kc::min(query + (seen - i * Keys), present(i)), scores, other);
      if (starts_window)
        scores = kc::select(key >= query + (hidden - i * Keys), scores, other);
    }
    return scores;
  }
  template <class Rows> KC_INLINE Rows without_absent(const Rows &rows, int i) const {
    return kc::select(kc::iota<0, Keys, 1>() < present(i), rows, typename Rows::value_type());
  }

  Index head;
  int keys;
  /// How many the first query sees. If causal, each later query sees one more.
  int seen;
  /// How many lie before its window. Each later query's starts one later.
  int hidden;
  /// The first tile that any query sees. Then the ends of those that all see to their last key,
  /// that any sees, and that are not ragged.
  int begin, unmasked, end, clean;
};

/// Stores the result, and gives each query's logsumexp.
template <int Keys, class T, int Queries, int Size, class... Length>
KC_INLINE Tile<float, Queries, 1>
attend(const TileOut<T, 1, 1, Queries, Size> &out, const Slice<T, 4> &q, const Slice<T, 4> &k,
       const Slice<T, 4> &v, float scale, Sight sight, const Slice<Length> &...lengths) {
  require_attention<Size>(q, k, v, scale);
  const VisibleKeys<Queries, Keys> visible(q, k, sight, lengths...);

  const auto queries = kc::reshape<Queries, Size>(kc::load_like(q, out));
  const ScoreFactor choose_factor(scale);
  WeightedSum<Queries, Size> weighted;
  visible.for_each([&]<bool IsRagged>(int i) {
    const auto key = load_head<Keys, Size>(k, out.index(0), visible.head, i);
    auto value = load_head<Keys, Size>(v, out.index(0), visible.head, i);
    const auto scores = visible.template mask<IsRagged>(
        i, kc::mma(queries, kc::transpose(key), Tile<float, Queries, Keys>()), least<float>);
    if constexpr (IsRagged)
      value = visible.without_absent(value, i);
    weighted.add(scores, value, choose_factor);
  });
  const auto total = kc::reduce_sum<1>(weighted.totals);
  out.store(kc::reshape<1, 1, Queries, Size>(kc::cast<T>(normalise(weighted.sum, total))));
  return choose_factor.logsumexp(weighted.peak, total);
}

/// `logsumexp` is a `TileOut` or `NoOutput`.
template <int Keys, class T, int Queries, int Size, class L, class... Length>
[[kc::tile_kernel, kc::fastest_form_only]] void
aligned_attention(TileOut<T, 1, 1, Queries, Size> out, L logsumexp, Slice<T, 4> q, Slice<T, 4> k,
                  Slice<T, 4> v, float scale, Sight sight, Slice<Length>... lengths) {
  logsumexp.store(kc::reshape<1, 1, Queries>(attend<Keys>(out, q, k, v, scale, sight, lengths...)));
}

} // namespace detail

namespace kernels {

/// Takes `Keys` keys at a time. `lengths` is one slice with each sequence's keys, or nothing.
template <int Keys, class T, int Queries, int Size, class... Length>
[[kc::tile_kernel]] void attention_kernel(TileOut<T, 1, 1, Queries, Size> out, Slice<T, 4> q,
                                          Slice<T, 4> k, Slice<T, 4> v, float scale,
                                          detail::Sight sight, Slice<Length>... lengths) {
  detail::attend<Keys>(out, q, k, v, scale, sight, lengths...);
}

struct AttentionOptions {
  /// Each query sees no key after its own. The last query belongs with the last key.
  bool causal = false;
  /// The factor of the scores, which is positive and at most 1e38. By default, 1 / sqrt(d).
  std::optional<float> scale = std::nullopt;
  /// Each query sees no key that is this many or more before its own.
  Index window = detail::longest_sequence;
};

} // namespace kernels

namespace detail {

template <class Out, class... In>
concept AttentionOperands =
    SameElements<Out, In...> && Real<ElementIn<Out>> && sizeof(ElementIn<Out>) == 2;

template <class T>
concept Logsumexp = Input<T, 3> && std::is_same_v<ElementIn<T>, float>;
template <class T>
concept SequenceLengths = Input<T, 1> && std::is_integral_v<ElementIn<T>>;

/// Gives the larger of the heads' two sizes.
inline Index check_heads(const char *name, Index heads, Index groups, Index size,
                         Index value_size) {
  if (groups == 0 || heads % groups != 0)
    fail(Errc::contract, "%s: the %ld heads of 'q' are no multiple of the %ld of 'k'", name, heads,
         groups);
  const Index widest = kc::max(size, value_size);
  if (widest > 256)
    fail(Errc::contract, "%s: a head has %ld elements, but the limit is 256", name, widest);
  return widest;
}

/// Checks the extents too.
template <class Out, class Q, class K, class V, class... Lengths>
Index check_attention(const char *name, const Out &out, const Q &q, const K &k, const V &v,
                      const Lengths &...lengths) {
  const Call call(name);
  const Index batch = q.extent(0), heads = q.extent(1), queries = q.extent(2), size = q.extent(3);
  const Index groups = extent(k, 1), keys = extent(k, 2), value_size = extent(v, 3);
  call.expect("k", k, {{batch, groups, keys, size}});
  call.expect("v", v, {{batch, groups, keys, value_size}});
  call.expect("out", out, {{batch, heads, queries, value_size}});
  (call.expect("lengths", lengths, {{batch}}), ...);
  return check_heads(name, heads, groups, size, value_size);
}

inline float scale_of(const kernels::AttentionOptions &options, Index size) {
  if (options.scale && !(*options.scale > 0 && *options.scale <= 1e38F))
    fail(Errc::contract, "attention: the scale is %g, but must be positive and at most 1e38",
         static_cast<double>(*options.scale));
  return options.scale.value_or(size == 0 ? 1 : 1 / __builtin_sqrtf(static_cast<float>(size)));
}

inline Sight sight_of(const kernels::AttentionOptions &options) {
  if (options.window < 1)
    fail(Errc::contract, "attention: the window is %ld, but must be positive", options.window);
  return {options.causal, options.window};
}

/// Only Hopper has the shared memory for large tiles.
inline bool takes_large_tiles(const Stream &stream) {
  const int arch = stream.device().properties().arch;
  return arch == 90 || arch == 0;
}

/// `logsumexp` is a tensor or `nullptr`.
template <class T, class L, class Q, class K, class V, class... Lengths>
void launch_attention(Stream &stream, Tensor<T, 4> &out, L &&logsumexp, const Q &q, const K &k,
                      const V &v, const kernels::AttentionOptions &options,
                      const Lengths &...lengths) {
  const Index widest = check_attention("attention", out, q, k, v, lengths...);
  if constexpr (Output<L>)
    Call("attention").expect("logsumexp", logsumexp, extents_of(q));
  const float scale = scale_of(options, q.extent(3));
  const Sight sight = sight_of(options);
  if (suits_decoding(q, k, v))
    return launch_decoding(stream, out, logsumexp, q, k, v, widest, scale, sight,
                           ContiguousKeys{k.extent(2)}, lengths...);
  if (q.extent(0) * q.extent(1) * q.extent(2) == 0 || k.extent(2) == 0 ||
      (v.extent(3) == 0 && !Output<L>)) {
    if constexpr (Output<L>)
      stream.fill(logsumexp, least<float>);
    return stream.fill(out, T());
  }

  // The TMA unit takes no empty axis.
  auto prepare = [&](const auto &x) {
    const Tensor<T, 4> zeros = x.extent(3) == 0
                                   ? stream.zeros<T>(x.extent(0), x.extent(1), x.extent(2), 8)
                                   : Tensor<T, 4>();
    return x.extent(3) == 0 ? zeros.view() : aligned(stream, x);
  };
  AlignedOutput<T, 4> target(stream, out);
  auto launch = [&]<int Queries, int Keys, int Size> {
    stream.launch<aligned_attention<Keys, T, Queries, Size, OptionalOut<L, float, 1, 1, Queries>,
                                    ElementIn<Lengths>...>>(
        kc::partition<1, 1, Queries, Size>(target.get()),
        partition_optional<1, 1, Queries>(logsumexp), prepare(q), prepare(k), prepare(v), scale,
        sight, lengths...);
  };
  const bool large = takes_large_tiles(stream) && q.extent(2) > 64;
  auto count_pieces = [&](Index queries) {
    return q.extent(0) * q.extent(1) * ceil_div(q.extent(2), queries);
  };
  auto count_waves = [&](Index queries, Index blocks) {
    return ceil_div(count_pieces(queries), blocks * count_processors(stream));
  };
  // The largest tiles leave no registers for lengths.
  constexpr bool plain = sizeof...(Lengths) == 0;
  // Under a causal mask, a tall piece of a short sequence computes much that is hidden.
  const bool wastes_little = !options.causal || q.extent(2) >= 1024;
  // And it takes half as many again as there are multiprocessors to even out their lengths.
  const bool evens_out = !options.causal || 2 * count_pieces(256) >= 3 * count_processors(stream);

  if (widest > 128 && large && plain)
    launch.template operator()<plain ? 128 : 64, plain ? 64 : 32, 256>();
  else if (widest > 128)
    launch.template operator()<64, 32, 256>();
  else if ((widest > 64 && !large) || (widest > 96 && !wastes_little))
    launch.template operator()<64, 64, 128>();
  else if (widest > 96)
    launch.template operator()<128, 128, 128>();
  else if (widest > 64)
    launch.template operator()<128, 128, 96>();
  else if (large && plain && wastes_little && evens_out &&
           10 * count_waves(256, 1) * 256 < 11 * count_waves(64, 2) * 128)
    launch.template operator()<plain ? 256 : 64, plain ? 64 : 128, 64>();
  else
    launch.template operator()<64, 128, 64>();
  target.finish();
}

} // namespace detail

namespace kernels {

/// `out = softmax(q @ transpose(k) * scale) @ v`, on [batch, heads, sequence, d] of `f16` or
/// `bf16`. Consecutive heads of `q` share a head of `k` and `v` if those have fewer. A query that
/// sees no key gives zeros.
template <detail::Output<4> Out, detail::Input<4> Q, detail::Input<4> K, detail::Input<4> V>
  requires detail::AttentionOperands<Out, Q, K, V>
void attention(Stream &stream, Out &&out, const Q &q, const K &k, const V &v,
               const AttentionOptions &options = {}) {
  detail::launch_attention(stream, out, nullptr, q, k, v, options);
}

/// Sequence `i` of the batch has only its first `lengths[i]` keys.
template <detail::Output<4> Out, detail::Input<4> Q, detail::Input<4> K, detail::Input<4> V,
          detail::SequenceLengths Lengths>
  requires detail::AttentionOperands<Out, Q, K, V>
void attention(Stream &stream, Out &&out, const Q &q, const K &k, const V &v,
               const Lengths &lengths, const AttentionOptions &options = {}) {
  detail::launch_attention(stream, out, nullptr, q, k, v, options, lengths);
}

/// These two also give what the backward pass needs: for each query, the logarithm of the sum of
/// the exponentials of its scaled scores.
template <detail::Output<4> Out, detail::Logsumexp L, detail::Input<4> Q, detail::Input<4> K,
          detail::Input<4> V>
  requires detail::AttentionOperands<Out, Q, K, V> && detail::Output<L>
void attention(Stream &stream, Out &&out, L &&logsumexp, const Q &q, const K &k, const V &v,
               const AttentionOptions &options = {}) {
  detail::launch_attention(stream, out, logsumexp, q, k, v, options);
}

template <detail::Output<4> Out, detail::Logsumexp L, detail::Input<4> Q, detail::Input<4> K,
          detail::Input<4> V, detail::SequenceLengths Lengths>
  requires detail::AttentionOperands<Out, Q, K, V> && detail::Output<L>
void attention(Stream &stream, Out &&out, L &&logsumexp, const Q &q, const K &k, const V &v,
               const Lengths &lengths, const AttentionOptions &options = {}) {
  detail::launch_attention(stream, out, logsumexp, q, k, v, options, lengths);
}

/// Attention of a few new queries to caches of [pages, page size, heads, d]. Sequence `i` has
/// `lengths[i]` keys, in the pages of row `i` of `pages`. The page size is a power of two.
template <detail::Output<4> Out, detail::Input<4> Q, detail::Input<4> K, detail::Input<4> V,
          detail::Input<2> Pages, detail::SequenceLengths Lengths>
  requires detail::AttentionOperands<Out, Q, K, V> && std::is_integral_v<detail::ElementIn<Pages>>
void paged_attention(Stream &stream, Out &&out, const Q &q, const K &key_cache,
                     const V &value_cache, const Pages &pages, const Lengths &lengths,
                     const AttentionOptions &options = {}) {
  const char *name = "paged_attention";
  const detail::Call call(name);
  const Index page_size = key_cache.extent(1), groups = key_cache.extent(2);
  call.expect("key_cache", key_cache, {{key_cache.extent(0), page_size, groups, q.extent(3)}});
  call.expect("value_cache", value_cache,
              {{key_cache.extent(0), page_size, groups, value_cache.extent(3)}});
  call.expect("out", out, {{q.extent(0), q.extent(1), q.extent(2), value_cache.extent(3)}});
  call.expect("pages", pages, {{q.extent(0), pages.extent(1)}});
  call.expect("lengths", lengths, {{q.extent(0)}});
  if (page_size < 1 || page_size > detail::longest_sequence || (page_size & (page_size - 1)) != 0)
    detail::fail(Errc::contract, "%s: a page has %ld places, which is no power of two", name,
                 page_size);
  const detail::PagedKeys<detail::ElementIn<Pages>> source{pages, __builtin_ctzll(page_size),
                                                           pages.extent(1) * page_size};
  const Index widest =
      detail::check_heads(name, q.extent(1), groups, q.extent(3), value_cache.extent(3));
  if (q.size() == 0 || key_cache.size() == 0 || value_cache.size() == 0)
    return stream.fill(out, detail::ElementIn<Out>());
  auto by_head = [&](const auto &cache) {
    return detail::padded(stream, cache).permute(0, 2, 1, 3);
  };
  detail::launch_decoding(stream, out, nullptr, detail::aligned(stream, q), by_head(key_cache),
                          by_head(value_cache), widest, detail::scale_of(options, q.extent(3)),
                          detail::sight_of(options), source, lengths);
}

} // namespace kernels
} // namespace kc
