// The cross-entropy of each row of logits with its target, and the gradient.
#pragma once

#include <kc/kernels/softmax.h>

namespace kc {
namespace detail {

/// The elements of `x` that belong with this run's rows.
template <int Rows, class T> KC_INLINE Tile<T, Rows, 1> load_by_row(const Slice<T> &x) {
  return kc::gather(x, kc::cast<Index>(kc::iota<0, Rows, 1>()) + tile_idx(0) * Rows);
}

/// Stores the results of this run's rows, given what `sum_powers` gives for them.
template <class Real, int Rows, class T, class I>
KC_INLINE void store_losses(const TileOut<Real, Rows, 1> &losses,
                            const TileOut<Real, Rows, 2> &normalisers, const Slice<T, 2> &logits,
                            const Tile<I, Rows, 1> &targets, const Tile<Real, Rows, 1> &peak,
                            const Tile<Real, Rows, 1> &total) {
  const Index first = losses.index(0) * Rows;
  const auto wanted =
      kc::select(kc::iota<0, Rows, 1>() < logits.extent(0) - first, kc::cast<Index>(targets), -1);
  // Unlike a tile's load, an element's fails if the row ends before the target.
  const auto chosen =
      kc::map([&](Index target,
                  int row) { return target < 0 ? Real() : Real(logits(first + row, target)); },
              wanted, kc::iota<0, Rows, 1>());
  // The peak may be so large that adding the logarithm to it would round that away.
  losses.store(kc::select(wanted < 0, 0, peak - chosen + kc::log(total)));
  normalisers.store(peak, 0, 0);
  normalisers.store(total, 0, 1);
}

template <int Pieces, class Real, class T, class I>
[[kc::tile_kernel]] void cross_entropy_of_pieces(TileOut<Real, 1, 1> losses,
                                                 TileOut<Real, 1, 2> normalisers,
                                                 Slice<T, 2> logits, Slice<I> targets,
                                                 Slice<Real, 2> peaks, Slice<Real, 2> totals) {
  const auto wanted = load_by_row<1>(targets);
  const auto [peak, total] = join_pieces<Pieces>(peaks, totals);
  store_losses(losses, normalisers, logits, wanted, peak, total);
}

template <class Logits, class Targets, class Normalisers, class Losses>
concept LossOperands = Input<Logits> && Input<Targets, reduced_rank<Logits>> &&
                       Real<ElementIn<Logits>> && std::is_integral_v<ElementIn<Targets>> &&
                       Input<Normalisers, rank_of<Logits>> && Input<Losses, reduced_rank<Logits>> &&
                       SameElements<Tensor<Computed<ElementIn<Logits>>>, Normalisers, Losses>;

} // namespace detail

namespace kernels {

template <int Width, int Warps, class T, class I, int Rows>
[[kc::tile_kernel, kc::warps(Warps)]] void
cross_entropy_kernel(TileOut<detail::Computed<T>, Rows, 1> losses,
                     TileOut<detail::Computed<T>, Rows, 2> normalisers, Slice<T, 2> logits,
                     Slice<I> targets) {
  // Which spares the divisions that find the piece.
  kc::require(losses.extent(1) == 1 && normalisers.extent(1) == 2);
  const auto wanted = detail::load_by_row<Rows>(targets);
  constexpr bool walks = Width == detail::chunk_width;
  kc::require(walks || logits.extent(1) <= Width);
  const auto [peak, total] =
      detail::sum_powers<Rows, Width>(logits, 0, walks ? ceil_div(logits.extent(1), Width) : 1);
  detail::store_losses(losses, normalisers, logits, wanted, peak, total);
}

template <class T, class I, int Rows, int Width>
[[kc::tile_kernel, kc::warps(4)]] void
cross_entropy_backward_kernel(TileOut<T, Rows, Width> d_logits, Slice<T, 2> logits,
                              Slice<I> targets, Slice<detail::Computed<T>, 2> normalisers,
                              Slice<detail::Computed<T>> d_losses) {
  using Real = detail::Computed<T>;
  kc::may_alias(logits, d_logits);
  detail::require_alike(d_logits, logits);
  const auto values = kc::load_like(logits, d_logits);
  const auto peak = kc::load<Rows, 1>(normalisers, d_logits.index(0), 0),
             total = kc::load<Rows, 1>(normalisers, d_logits.index(0), 1);
  const auto upstream = detail::load_by_row<Rows>(d_losses);
  auto check = [&](Index target) { return detail::check_unless_negative<1>(logits, target); };
  const auto wanted = kc::map(check, kc::cast<Index>(detail::load_by_row<Rows>(targets)));
  const auto column = kc::cast<int>(kc::clamp(wanted - d_logits.index(1) * Width, -1, Width));
  const auto shares =
      detail::powers_below(peak, kc::cast<Real>(values)) * detail::shares_of(total, upstream);
  const auto slopes = kc::select(kc::iota<1, 1, Width>() == column, shares - upstream, shares);
  d_logits.store(kc::cast<T>(kc::select(wanted < 0, 0, slopes)));
}

/// A row's loss is `log(sum(exp(logits))) - logits[target]`, or 0 if the target is negative. Its
/// two `normalisers` are its peak and the sum of `exp(logit - peak)`; one logarithm of both would
/// round the sum away beside a large peak.
template <detail::Output Losses, detail::Output Normalisers, class Logits, class Targets>
  requires detail::LossOperands<Logits, Targets, Normalisers, Losses>
void cross_entropy(Stream &stream, Losses &&losses, Normalisers &&normalisers, const Logits &logits,
                   const Targets &targets) {
  const detail::Call call("cross_entropy");
  call.expect("targets", targets, detail::reduced_extents(logits));
  call.expect("losses", losses, detail::reduced_extents(logits));
  call.expect("normalisers", normalisers, detail::extents_with_rows_of(logits, 2));
  using T = detail::ElementIn<Logits>;
  using I = detail::ElementIn<Targets>;
  using Real = detail::Computed<T>;
  const auto from = call.fold<2>("logits", logits);
  const auto wanted = call.fold<1>("targets", targets);
  auto to_losses = call.column("losses", losses);
  auto to_normalisers = call.fold<2>("normalisers", normalisers);
  const Index rows = from.extent(0), columns = from.extent(1);

  // A second launch costs as much as walking a few chunks.
  constexpr int chunk = detail::chunk_width, most_pieces = 128;
  const Index pieces = kc::min(kc::min(ceil_div(columns, chunk), Index{most_pieces}),
                               16 * detail::count_processors(stream) / kc::max(rows, Index{1}));
  if (columns > Index{3} * chunk && pieces > 1) {
    auto peaks = stream.allocate<Real>(rows, pieces), totals = stream.allocate<Real>(rows, pieces);
    stream.launch<detail::softmax_pieces<chunk, T>>(kc::partition<1, 1>(peaks),
                                                    kc::partition<1, 1>(totals), from);
    return stream.launch<detail::cross_entropy_of_pieces<most_pieces, Real, T, I>>(
        kc::partition<1, 1>(to_losses), kc::partition<1, 2>(to_normalisers), from, wanted, peaks,
        totals);
  }
  auto launch = [&]<int Rows, int Width, int Warps = detail::warps_for_tile<T>(Rows, Width)> {
    stream.launch<cross_entropy_kernel<Width, Warps, T, I, Rows>>(
        kc::partition<Rows, 1>(to_losses), kc::partition<Rows, 2>(to_normalisers), from, wanted);
  };
  if (columns <= 1024 && detail::is_brief(stream, from.size(), columns <= 512 ? 512 : 2048)) {
    if (columns <= 256)
      launch.template operator()<4, 256>();
    else if (columns <= 512)
      launch.template operator()<1, 512, 2>();
    else
      launch.template operator()<1, 1024, 4>();
  } else if (columns <= 128)
    launch.template operator()<16, 128>();
  else if (columns <= 256)
    launch.template operator()<16, 256>();
  else if (columns <= 512)
    launch.template operator()<8, 512>();
  else if (columns <= 1024)
    launch.template operator()<4, 1024>();
  else if (columns <= 2048)
    launch.template operator()<1, 2048, 2>();
  else
    launch.template operator()<1, chunk>();
}

template <detail::Output DLogits, detail::Input<detail::rank_of<DLogits>> Logits, class Targets,
          class Normalisers, class DLosses>
  requires detail::LossOperands<Logits, Targets, Normalisers, DLosses> &&
           detail::SameElements<DLogits, Logits>
void cross_entropy_backward(Stream &stream, DLogits &&d_logits, const Logits &logits,
                            const Targets &targets, const Normalisers &normalisers,
                            const DLosses &d_losses) {
  const detail::Call call("cross_entropy_backward");
  call.expect("d_logits", d_logits, detail::extents_of(logits));
  call.expect("targets", targets, detail::reduced_extents(logits));
  call.expect("normalisers", normalisers, detail::extents_with_rows_of(logits, 2));
  call.expect("d_losses", d_losses, detail::reduced_extents(logits));
  auto launch = [&]<int Rows, int Width> {
    stream.launch<KC_DEDUCE(cross_entropy_backward_kernel)>(
        kc::partition<Rows, Width>(call.fold<2>("d_logits", d_logits)),
        call.fold<2>("logits", logits), call.fold<1>("targets", targets),
        call.fold<2>("normalisers", normalisers), call.fold<1>("d_losses", d_losses));
  };
  const Index columns = detail::extent(logits, -1);
  if (detail::is_brief(stream, logits.size(), 256))
    columns <= 128 ? launch.template operator()<4, 128>() : launch.template operator()<1, 512>();
  else if (columns <= 64)
    launch.template operator()<32, 64>();
  else if (columns <= 128)
    launch.template operator()<16, 128>();
  else if (columns <= 256 || (columns > 512 && columns <= 768))
    launch.template operator()<8, 256>();
  else if (columns <= 8192 && !detail::is_brief(stream, logits.size(), 2048))
    launch.template operator()<8, 512>();
  else if (columns <= 1024)
    launch.template operator()<2, 512>();
  else
    launch.template operator()<1, 2048>();
}

} // namespace kernels
} // namespace kc
