// What the kernels of attention have in common. Not for users.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::detail {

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
        power_of_two_(from_bits<float>((to_bits(plain_) + 0x7fffffU) & 0x7f800000U)),
        limit_(fast::reciprocal(plain_ * 0x1p-28F)) {}

  /// For each row, given the largest of its new scores. Every weight waits for this.
  template <class Column> KC_INLINE Column operator()(const Column &top) const {
    return kc::select(kc::abs(top) < limit_, plain_, power_of_two_);
  }

  /// The natural logarithm of a row's exponentials, from its peak and the sum of its weights.
  template <class Column>
  KC_INLINE Column logsumexp(const Column &peak, const Column &total) const {
    const Column plain =
        kc::select(kc::abs(peak) < limit_ * power_of_two_, peak, peak * (plain_ / power_of_two_));
    return (plain + kc::log2(total)) / log2_e;
  }

private:
  float plain_, power_of_two_, limit_;
};

/// Counts are ints, which leaves the registers to the tiles.
KC_INLINE int limit(auto value, int most) {
  return value < 0 ? 0 : value < most ? int(value) : most;
}

template <int Rows, int Size, class T>
KC_INLINE Tile<T, Rows, Size> load_head(const Slice<T, 4> &x, Index batch, Index head, Index tile) {
  return kc::reshape<Rows, Size>(kc::load<1, 1, Rows, Size>(x, batch, head, tile, 0));
}

/// Not `KC_INLINE`, which would hide the conditions' text from the errors.
template <int Size, class T>
void require_attention(const Slice<T, 4> &q, const Slice<T, 4> &k, const Slice<T, 4> &v,
                       float scale) {
  kc::require(k.extent(1) > 0 && q.extent(1) % k.extent(1) == 0);
  kc::require(q.extent(3) <= Size && v.extent(3) <= Size && scale > 0);
  // A larger one would make `ScoreFactor` infinite.
  kc::require(scale <= 1e38F);
  kc::require(q.extent(1) < longest_sequence && q.extent(2) < longest_sequence &&
              k.extent(2) < longest_sequence);
}

/// Which keys a query sees. The last query belongs with the last key.
struct Sight {
  /// No later one.
  bool causal;
  /// None that is this many or more before its own.
  int window;

  KC_INLINE Sight(bool is_causal, Index width = longest_sequence)
      : causal(is_causal), window(limit(width, longest_sequence)) {}
};

/// How many keys a sequence has. `lengths` is one slice, or nothing.
template <class... Length>
KC_INLINE int count_keys(Index most, Index sequence, const Slice<Length> &...lengths) {
  int keys = limit(most, longest_sequence);
  ((keys = limit(static_cast<Index>(lengths[sequence]), keys)), ...);
  return keys;
}

/// The softmax-weighted sum of values, over the tiles of keys so far.
template <int Queries, int Size> struct WeightedSum {
  template <int Keys, class T>
  KC_INLINE void add(const Tile<float, Queries, Keys> &scores, const Tile<T, Keys, Size> &values,
                     const ScoreFactor &choose_factor) {
    const auto top = kc::reduce_max<1>(scores);
    const auto factor = choose_factor(top);
    const auto higher = raise_peak<Keys, T>(top * factor);
    const auto weights = kc::exp2(kc::fma(scores, factor, -higher));
    const auto decay = kc::exp2(peak - higher);
    const auto added = kc::reduce_sum<1>(kc::reshape<Queries, Keys / 8, 8>(weights));
    totals = totals * decay + kc::reshape<Queries, 8>(added);
    sum = kc::mma(kc::cast<T>(weights), values, sum * decay);
    peak = higher;
  }

  /// A warp whose peaks all stay skips the scaling of `sum`, which is much of a short step's work.
  /// So there the scores may grow by a margin first. Weights of `f16` then go above 1, as they have
  /// no small numbers to spare. Those of `bf16` start below it, so that no product overflows.
  template <int Keys, class T> KC_INLINE auto raise_peak(const Tile<float, Queries, 1> &top) const {
    // With the rounding that `ScoreFactor` allows, a weight stays under 2^15.
    constexpr float margin = 6;
    if constexpr (Keys >= 128)
      return kc::max(peak, top);
    else if constexpr (std::is_same_v<T, f16>)
      return kc::select(top > peak + margin, top, peak);
    else
      return kc::select(top > peak, top + margin, peak);
  }

  /// Finite, so that a query which sees no key yet gets weights of zero and not NaNs.
  Tile<float, Queries, 1> peak{std::numeric_limits<float>::lowest()};
  /// Every eighth weight of a row is in one thread, so these need no shuffles until the end.
  Tile<float, Queries, 8> totals;
  Tile<float, Queries, Size> sum;
};

/// Each row over its total. A query that has seen no key gives zeros.
template <int Rows, int Size>
KC_INLINE Tile<float, Rows, Size> normalise(const Tile<float, Rows, Size> &sum,
                                            const Tile<float, Rows, 1> &total) {
  return sum * kc::select(total == 0, 0, kc::map(quick_reciprocal<float>, total));
}

} // namespace kc::detail
