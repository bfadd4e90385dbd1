// Drawing a token from each row of logits.
//
// A candidate is drawn from the tokens above a pivot. If too many or too likely ones outrank it, it
// becomes the pivot. That takes a few passes over the row, and no sort.
#pragma once

#include <kc/kernels/argmax.h>

namespace kc {
namespace kernels {

struct SamplingOptions {
  /// With 0, the likeliest token is taken.
  float temperature = 1;
  /// A token may be drawn if fewer than `top_k` are likelier, and those have less than `top_p` of
  /// the whole.
  Index top_k = std::numeric_limits<Index>::max();
  float top_p = 1;
  std::uint64_t seed = 0;
};

} // namespace kernels

namespace detail {

inline constexpr int sampled_lanes = 4096, most_sampled_steps = 256;

/// The place at which the running sum of `weights` passes the `share` of their total.
template <int Width> KC_INLINE int pick(const Tile<float, 1, Width> &weights, float share) {
  const auto places = kc::iota<1, 1, Width>();
  const auto has_passed = kc::scan_sum<1>(weights) > kc::reduce_sum<1>(weights) * share;
  // If rounding lets none pass, the last that has a weight is taken.
  return kc::argmax<1>(
             kc::select(weights > 0, kc::select(has_passed, 2 * Width - places, places), -1))
      .item();
}

} // namespace detail

namespace kernels {

template <class I, class T, class C>
[[kc::tile_kernel, kc::warps(16)]] void sample_kernel(TileOut<I, 1> tokens, Slice<T, 2> logits,
                                                      Slice<C> counters, SamplingOptions options) {
  constexpr int lanes = detail::sampled_lanes, most_steps = detail::most_sampled_steps;
  constexpr float least = detail::least<float>;
  kc::require(logits.extent(1) <= Index{lanes} * most_steps);
  const Index row = tokens.index(0), steps = ceil_div(logits.extent(1), lanes);
  auto load = [&](Index step) {
    return kc::cast<float>(kc::load<1, lanes>(logits, row, step, kc::pad(least)));
  };
  Tile<float, 1, lanes> peaks(least);
  for (Index step = 0; step < steps; ++step)
    peaks = kc::fmax(peaks, load(step));
  const float peak = kc::reduce_max<1>(peaks).item(), sharpness = 1 / options.temperature;
  auto weigh = [&](const auto &values, float pivot) {
    return kc::select(values > pivot,
                      kc::select(values == peak, 1, kc::exp((values - peak) * sharpness)), 0);
  };

  const Philox generator{Philox{Philox{options.seed}.bits(row)}.bits(counters[row])};
  float pivot = least, total = 0;
  int token = 0;
  for (std::uint64_t round = 0;; ++round) {
    Tile<float, 1, lanes> weights;
    Tile<int, 1, lanes> counts;
    for (Index step = 0; step < steps; ++step) {
      const auto values = load(step);
      weights += weigh(values, pivot);
      counts += kc::cast<int>(values > pivot);
    }
    const float above = kc::reduce_sum<1>(weights).item();
    const int count = kc::reduce_sum<1>(counts).item();
    total = round == 0 ? above : total;
    if (count == 0 || (round > 0 && count < options.top_k && above < options.top_p * total))
      break;
    const int lane = detail::pick(weights, generator.uniform(2 * round));
    const auto column =
        kc::gather(logits, row, kc::iota<1, 1, most_steps>() * lanes + lane, kc::pad(least));
    token = detail::pick(weigh(kc::cast<float>(column), pivot), generator.uniform(2 * round + 1)) *
                lanes +
            lane;
    if (options.top_k >= count && options.top_p == 1)
      break;
    pivot = static_cast<float>(logits(row, token));
  }
  tokens.store(Tile<I, 1>(token));
}

/// Draws from the softmax of each row of `logits`. The draw is a function of the seed, the row and
/// its element of `counters`, such as the token's position; so it can change in a replayed graph.
template <detail::Output<1> Tokens, detail::Input<2> Logits, detail::Input<1> Counters>
  requires std::is_integral_v<detail::ElementIn<Tokens>> &&
           detail::Real<detail::ElementIn<Logits>> && (sizeof(detail::ElementIn<Logits>) <= 4) &&
           std::is_integral_v<detail::ElementIn<Counters>>
void sample(Stream &stream, Tokens &&tokens, const Logits &logits, const Counters &counters,
            const SamplingOptions &options = {}) {
  const detail::Call call("sample");
  call.expect("tokens", tokens, {{logits.extent(0)}});
  call.expect("counters", counters, {{logits.extent(0)}});
  if (!(options.temperature >= 0 && options.temperature <= 1e30F && options.top_k > 0 &&
        options.top_p > 0 && options.top_p <= 1))
    detail::fail(Errc::contract, "sample: needs a temperature from 0 to 1e30, a positive top_k, "
                                 "and a top_p above 0 and up to 1");
  detail::check_columns<detail::ElementIn<Tokens>>("sample", "tokens", "logits", logits.extent(1));
  if (options.temperature == 0) {
    auto column = call.column("tokens", tokens);
    return detail::argmax_in_chunks<true>(stream, column, call.fold<2>("logits", logits));
  }
  stream.launch<KC_DEDUCE(sample_kernel)>(kc::partition<1>(tokens), logits, counters, options);
}

} // namespace kernels
} // namespace kc
