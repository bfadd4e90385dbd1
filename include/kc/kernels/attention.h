// Scaled dot-product attention, without storing the scores.
#pragma once

#include <kc/kernels/tiling.h>

#include <optional>

namespace kc {
namespace detail {

inline constexpr Index longest_sequence = Index{1} << 30;
inline constexpr float log2_e = 1.44269504F;

/// The factor that takes a score to its weight's logarithm in base 2.
///
/// A weight is `exp2(fma(score, factor, -peak))`, where `peak` is the largest score's product,
/// rounded. That rounding scales all weights of a row alike, by at most 2^8 while the peak is below
/// 2^28, and so cancels. Beyond, the factor is rounded up to a power of two, whose products are
/// exact. Any lower score then has a weight under 2^-16 with either factor.
class ScoreFactor {
public:
  KC_INLINE explicit ScoreFactor(float scale)
      : plain_(scale * log2_e),
        power_of_two_(from_bits<float>((to_bits(plain_) + 0x7fffffU) & 0x7f800000U)) {}

  /// For each row, given its peak so far and the largest of its new scores.
  template <class Column> KC_INLINE Column operator()(const Column &peak, const Column &top) const {
    return kc::select(kc::abs(kc::max(peak, top * plain_)) < 0x1p28F, plain_, power_of_two_);
  }

private:
  float plain_, power_of_two_;
};

/// Counts are ints, which leaves the registers to the tiles.
KC_INLINE int limit(auto value, int most) {
  return value < 0 ? 0 : value < most ? int(value) : most;
}

template <int Rows, int Size, class T>
KC_INLINE Tile<T, Rows, Size> load_head(const Slice<T, 4> &x, Index batch, Index head, Index tile) {
  return kc::reshape<Rows, Size>(kc::load<1, 1, Rows, Size>(x, batch, head, tile, 0));
}

template <int Size, class T>
KC_INLINE void require_attention(const Slice<T, 4> &q, const Slice<T, 4> &k, const Slice<T, 4> &v,
                                 float scale) {
  kc::require(k.extent(1) > 0 && q.extent(1) % k.extent(1) == 0);
  kc::require(q.extent(3) <= Size && v.extent(3) <= Size && scale > 0);
  // A larger one would make `ScoreFactor` infinite.
  kc::require(scale <= 1e38F);
  kc::require(q.extent(1) < longest_sequence && q.extent(2) < longest_sequence &&
              k.extent(2) < longest_sequence);
}

/// How many keys this run's sequence has.
template <class T, class... Length>
KC_INLINE int count_keys(const Slice<T, 4> &k, const Slice<Length> &...lengths) {
  int keys = int(k.extent(2));
  ((keys = limit(static_cast<Index>(lengths[tile_idx(0)]), keys)), ...);
  return keys;
}

/// The keys that this run's `Queries` queries see, in tiles of `Keys`.
template <int Queries, int Keys> struct VisibleKeys {
  template <class T, class... Length>
  KC_INLINE VisibleKeys(const Slice<T, 4> &q, const Slice<T, 4> &k, bool causal,
                        const Slice<Length> &...lengths)
      : head(unsigned(tile_idx(1)) / (unsigned(q.extent(1)) / unsigned(k.extent(1)))),
        keys(count_keys(k, lengths...)),
        seen(causal ? int(tile_idx(2) * Queries + 1 - q.extent(2)) + keys : keys),
        unmasked(limit(seen, keys) / Keys),
        end((limit(seen + Queries - 1, keys) + Keys - 1) / Keys),
        clean(sizeof...(Length) > 0 ? limit(keys / Keys, end) : end) {}

  /// Calls `visit.operator()<IsRagged>(i)` for each tile. What lies past a sequence's end in a
  /// ragged one may be NaN, which a weight of zero would not hide.
  template <class Visit> KC_INLINE void for_each(Visit visit) const {
    for (int i = 0; i < clean; ++i)
      visit.template operator()<false>(i);
    if (clean < end)
      visit.template operator()<true>(clean);
  }
  KC_INLINE int present(int i) const { return limit(keys - i * Keys, Keys); }
  KC_INLINE Tile<bool, Queries, Keys> mask(int i) const {
    return kc::iota<1, 1, Keys>() <
           kc::min(kc::iota<0, Queries, 1>() + (seen - i * Keys), present(i));
  }
  template <class Rows> KC_INLINE Rows without_absent(const Rows &rows, int i) const {
    return kc::select(kc::iota<0, Keys, 1>() < present(i), rows, typename Rows::value_type());
  }

  Index head;
  int keys;
  /// How many the first query sees. If causal, each later query sees one more.
  int seen;
  /// The tiles that all the queries see whole, that any of them sees, and that are not ragged.
  int unmasked, end, clean;
};

/// Stores the result, and gives each query's logsumexp.
template <int Keys, class T, int Queries, int Size, class... Length>
KC_INLINE Tile<float, Queries, 1>
attend(const TileOut<T, 1, 1, Queries, Size> &out, const Slice<T, 4> &q, const Slice<T, 4> &k,
       const Slice<T, 4> &v, float scale, bool causal, const Slice<Length> &...lengths) {
  require_attention<Size>(q, k, v, scale);
  const VisibleKeys<Queries, Keys> visible(q, k, causal, lengths...);

  const auto queries = kc::reshape<Queries, Size>(kc::load_like(q, out));
  const ScoreFactor choose_factor(scale);
  // Finite, so that a query which sees no key yet gets weights of zero and not NaNs.
  Tile<float, Queries, 1> peak(std::numeric_limits<float>::lowest());
  // Every eighth weight of a row is in one thread, so these need no shuffles until the end.
  Tile<float, Queries, 8> totals;
  Tile<float, Queries, Size> sum;
  visible.for_each([&]<bool IsRagged>(int i) {
    const auto key = load_head<Keys, Size>(k, out.index(0), visible.head, i);
    auto value = load_head<Keys, Size>(v, out.index(0), visible.head, i);
    auto scores = kc::mma(queries, kc::transpose(key), Tile<float, Queries, Keys>());
    if (IsRagged || i >= visible.unmasked)
      scores = kc::select(visible.mask(i), scores, least<float>);
    if constexpr (IsRagged)
      value = visible.without_absent(value, i);
    const auto top = kc::reduce_max<1>(scores);
    const auto factor = choose_factor(peak, top);
    const auto higher = kc::max(peak, top * factor);
    const auto weights = kc::exp2(kc::fma(scores, factor, -higher));
    const auto decay = kc::exp2(peak - higher);
    const auto added = kc::reduce_sum<1>(kc::reshape<Queries, Keys / 8, 8>(weights));
    totals = totals * decay + kc::reshape<Queries, 8>(added);
    sum = kc::mma(kc::cast<T>(weights), value, sum * decay);
    peak = higher;
  });
  const auto total = kc::reduce_sum<1>(totals);
  const auto result = sum * kc::select(total == 0, 0, 1 / total);
  out.store(kc::reshape<1, 1, Queries, Size>(kc::cast<T>(result)));
  return (peak + kc::log2(total)) / log2_e;
}

} // namespace detail

namespace kernels {

/// Takes `Keys` keys at a time. `lengths` is one slice with each sequence's keys, or nothing.
template <int Keys, class T, int Queries, int Size, class... Length>
[[kc::tile_kernel]] void attention_kernel(TileOut<T, 1, 1, Queries, Size> out, Slice<T, 4> q,
                                          Slice<T, 4> k, Slice<T, 4> v, float scale, bool causal,
                                          Slice<Length>... lengths) {
  detail::attend<Keys>(out, q, k, v, scale, causal, lengths...);
}

template <int Keys, class T, int Queries, int Size, class... Length>
[[kc::tile_kernel]] void
attention_logsumexp_kernel(TileOut<T, 1, 1, Queries, Size> out,
                           TileOut<float, 1, 1, Queries> logsumexp, Slice<T, 4> q, Slice<T, 4> k,
                           Slice<T, 4> v, float scale, bool causal, Slice<Length>... lengths) {
  logsumexp.store(
      kc::reshape<1, 1, Queries>(detail::attend<Keys>(out, q, k, v, scale, causal, lengths...)));
}

struct AttentionOptions {
  /// Each query sees no key after its own. The last query belongs with the last key.
  bool causal = false;
  /// The factor of the scores, which is positive and at most 1e38. By default, 1 / sqrt(d).
  std::optional<float> scale = std::nullopt;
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

/// Checks the extents, and gives the larger of the heads' two sizes.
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
  if (groups == 0 || heads % groups != 0)
    fail(Errc::contract, "%s: the %ld heads of 'q' are no multiple of the %ld of 'k'", name, heads,
         groups);
  const Index widest = size > value_size ? size : value_size;
  if (widest > 256)
    fail(Errc::contract, "%s: a head has %ld elements, but the limit is 256", name, widest);
  return widest;
}

inline float scale_of(const kernels::AttentionOptions &options, Index size) {
  return options.scale.value_or(size == 0 ? 1 : 1 / __builtin_sqrtf(static_cast<float>(size)));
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
  auto launch = [&]<int Queries, int Keys, int Size> {
    if constexpr (Output<L>)
      stream.launch<
          kernels::attention_logsumexp_kernel<Keys, T, Queries, Size, ElementIn<Lengths>...>>(
          kc::partition<1, 1, Queries, Size>(out), kc::partition<1, 1, Queries>(logsumexp), q, k, v,
          scale, options.causal, lengths...);
    else
      stream.launch<kernels::attention_kernel<Keys, T, Queries, Size, ElementIn<Lengths>...>>(
          kc::partition<1, 1, Queries, Size>(out), q, k, v, scale, options.causal, lengths...);
  };
  const bool large = takes_large_tiles(stream) && q.extent(2) > 64;
  // The largest tiles leave no registers for lengths.
  constexpr bool plain = sizeof...(Lengths) == 0;
  if (widest > 128)
    launch.template operator()<64, 32, 256>();
  else if (widest > 64)
    large ? launch.template operator()<128, 128, 128>() : launch.template operator()<64, 64, 128>();
  else if (large)
    launch.template operator()<plain ? 256 : 128, plain ? 64 : 128, 64>();
  else
    launch.template operator()<64, 64, 64>();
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

} // namespace kernels
} // namespace kc
