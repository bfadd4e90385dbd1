// Scaled dot-product attention, forward, without storing the scores.
#pragma once

#include <kc/kernels/tiling.h>

#include <optional>

namespace kc {
namespace detail {

inline constexpr Index longest_sequence = Index{1} << 30;

/// The factor that takes a score to its weight's logarithm in base 2.
///
/// A weight is `exp2(fma(score, factor, -peak))`, where `peak` is the largest score's product,
/// rounded. That rounding scales all weights of a row alike, by at most 2^8 while the peak is below
/// 2^28, and so cancels. Beyond, the factor is rounded up to a power of two, whose products are
/// exact. Any lower score then has a weight under 2^-16 with either factor.
class ScoreFactor {
public:
  KC_INLINE explicit ScoreFactor(float scale)
      : plain_(scale * 1.44269504F),
        power_of_two_(from_bits<float>((to_bits(plain_) + 0x7fffffU) & 0x7f800000U)) {}

  /// For each row, given its peak so far and the largest of its new scores.
  template <class Column> KC_INLINE Column operator()(const Column &peak, const Column &top) const {
    return kc::select(kc::abs(kc::max(peak, top * plain_)) < 0x1p28F, plain_, power_of_two_);
  }

private:
  float plain_, power_of_two_;
};

} // namespace detail

namespace kernels {

/// Takes `Keys` keys at a time. `lengths` is one slice with each sequence's keys, or nothing.
template <int Keys, class T, int Queries, int Size, class... Length>
[[kc::tile_kernel]] void attention_kernel(TileOut<T, 1, 1, Queries, Size> out, Slice<T, 4> q,
                                          Slice<T, 4> k, Slice<T, 4> v, float scale, bool causal,
                                          Slice<Length>... lengths) {
  kc::require(k.extent(1) > 0 && q.extent(1) % k.extent(1) == 0);
  kc::require(q.extent(3) <= Size && v.extent(3) <= Size && scale > 0);
  // A larger one would make `ScoreFactor` infinite.
  kc::require(scale <= 1e38F);
  kc::require(q.extent(1) < detail::longest_sequence && q.extent(2) < detail::longest_sequence &&
              k.extent(2) < detail::longest_sequence);
  // Counts are ints, which leaves the registers to the tiles.
  auto limit = [](auto value, int most) {
    return value < 0 ? 0 : value < most ? int(value) : most;
  };
  const unsigned group = unsigned(q.extent(1)) / unsigned(k.extent(1));
  const Index batch = out.index(0), head = unsigned(out.index(1)) / group;
  int keys = int(k.extent(2));
  ((keys = limit(static_cast<Index>(lengths[batch]), keys)), ...);
  // How many keys the tile's first query sees. If causal, each later query sees one more.
  const int seen = causal ? int(out.index(2) * Queries + 1 - q.extent(2)) + keys : keys;

  const auto queries = kc::reshape<Queries, Size>(kc::load_like(q, out));
  const detail::ScoreFactor choose_factor(scale);
  // Finite, so that a query which sees no key yet gets weights of zero and not NaNs.
  Tile<float, Queries, 1> peak(std::numeric_limits<float>::lowest());
  // Every eighth weight of a row is in one thread, so these need no shuffles until the end.
  Tile<float, Queries, 8> totals;
  Tile<float, Queries, Size> sum;
  const int unmasked = limit(seen, keys) / Keys;
  const int end = (limit(seen + Queries - 1, keys) + Keys - 1) / Keys;
  auto attend = [&]<bool HidesValues>(int i) {
    const auto key = kc::reshape<Keys, Size>(kc::load<1, 1, Keys, Size>(k, batch, head, i, 0));
    auto value = kc::reshape<Keys, Size>(kc::load<1, 1, Keys, Size>(v, batch, head, i, 0));
    auto scores = kc::mma(queries, kc::transpose(key), Tile<float, Queries, Keys>());
    auto present = [&] { return limit(keys - i * Keys, Keys); };
    if (HidesValues || i >= unmasked) {
      const auto ends = kc::min(kc::iota<0, Queries, 1>() + (seen - i * Keys), present());
      scores = kc::select(kc::iota<1, 1, Keys>() < ends, scores, detail::least<float>);
    }
    if constexpr (HidesValues)
      value = kc::select(kc::iota<0, Keys, 1>() < present(), value, T());
    const auto top = kc::reduce_max<1>(scores);
    const auto factor = choose_factor(peak, top);
    const auto higher = kc::max(peak, top * factor);
    const auto weights = kc::exp2(kc::fma(scores, factor, -higher));
    const auto decay = kc::exp2(peak - higher);
    const auto added = kc::reduce_sum<1>(kc::reshape<Queries, Keys / 8, 8>(weights));
    totals = totals * decay + kc::reshape<Queries, 8>(added);
    sum = kc::mma(kc::cast<T>(weights), value, sum * decay);
    peak = higher;
  };

  // What lies past a sequence's end may be NaN, which a weight of zero would not hide.
  const int clean = sizeof...(Length) > 0 ? limit(keys / Keys, end) : end;
  for (int i = 0; i < clean; ++i)
    attend.template operator()<false>(i);
  if (clean < end)
    attend.template operator()<true>(clean);
  const auto total = kc::reduce_sum<1>(totals);
  const auto result = sum * kc::select(total == 0, 0, 1 / total);
  out.store(kc::reshape<1, 1, Queries, Size>(kc::cast<T>(result)));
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

template <class T, class Q, class K, class V, class... Lengths>
void launch_attention(Stream &stream, Tensor<T, 4> &out, const Q &q, const K &k, const V &v,
                      const kernels::AttentionOptions &options, const Lengths &...lengths) {
  const Call call("attention");
  const Index batch = q.extent(0), heads = q.extent(1), queries = q.extent(2), size = q.extent(3);
  const Index groups = extent(k, 1), keys = extent(k, 2), value_size = extent(v, 3);
  call.expect("k", k, {{batch, groups, keys, size}});
  call.expect("v", v, {{batch, groups, keys, value_size}});
  call.expect("out", out, {{batch, heads, queries, value_size}});
  (call.expect("lengths", lengths, {{batch}}), ...);
  if (groups == 0 || heads % groups != 0)
    fail(Errc::contract, "attention: the %ld heads of 'q' are no multiple of the %ld of 'k'", heads,
         groups);
  const Index widest = size > value_size ? size : value_size;
  if (widest > 256)
    fail(Errc::contract, "attention: a head has %ld elements, but the limit is 256", widest);

  const float scale =
      options.scale.value_or(size == 0 ? 1 : 1 / __builtin_sqrtf(static_cast<float>(size)));
  auto launch = [&]<int Queries, int Keys, int Size> {
    stream.launch<kernels::attention_kernel<Keys, T, Queries, Size, ElementIn<Lengths>...>>(
        kc::partition<1, 1, Queries, Size>(out), q, k, v, scale, options.causal, lengths...);
  };
  // Only Hopper has the shared memory for large tiles. The largest leave no registers for lengths.
  const int arch = stream.device().properties().arch;
  const bool large = (arch == 90 || arch == 0) && queries > 64;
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
  detail::launch_attention(stream, out, q, k, v, options);
}

/// Sequence `i` of the batch has only its first `lengths[i]` keys.
template <detail::Output<4> Out, detail::Input<4> Q, detail::Input<4> K, detail::Input<4> V,
          detail::Input<1> Lengths>
  requires detail::AttentionOperands<Out, Q, K, V> && std::is_integral_v<detail::ElementIn<Lengths>>
void attention(Stream &stream, Out &&out, const Q &q, const K &k, const V &v,
               const Lengths &lengths, const AttentionOptions &options = {}) {
  detail::launch_attention(stream, out, q, k, v, options, lengths);
}

} // namespace kernels
} // namespace kc
