// Rotary position embeddings.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

/// Turns each pair `(a, b)` by the angles of this run's token.
template <class T, int Heads, int Width, class A, class P>
KC_INLINE auto rotate(const Tile<T, 1, Heads, Width> &a, const Tile<T, 1, Heads, Width> &b,
                      const Slice<A, 2> &cosines, const Slice<A, 2> &sines,
                      const Slice<P> &positions) {
  using Real = Computed<T>;
  const auto position = static_cast<Index>(positions[tile_idx(0)]);
  // Unlike a tile's load, an element's fails if the tables end before this position.
  static_cast<void>(cosines(position, 0));
  const auto cos = kc::cast<Real>(kc::load<1, Width>(cosines, position, tile_idx(2)));
  const auto sin = kc::cast<Real>(kc::load<1, Width>(sines, position, tile_idx(2)));
  const auto x = kc::cast<Real>(a), y = kc::cast<Real>(b);
  return std::pair(kc::cast<T>(x * cos - y * sin), kc::cast<T>(y * cos + x * sin));
}

} // namespace detail

namespace kernels {

/// Takes the two halves of the last axis as separate views.
template <class T, class A, class P, int Heads, int Width>
[[kc::tile_kernel]] void rope_kernel(TileOut<T, 1, Heads, Width> out_low,
                                     TileOut<T, 1, Heads, Width> out_high, Slice<T, 3> low,
                                     Slice<T, 3> high, Slice<A, 2> cosines, Slice<A, 2> sines,
                                     Slice<P> positions) {
  const auto [a, b] = detail::rotate(kc::load_like(low, out_low), kc::load_like(high, out_high),
                                     cosines, sines, positions);
  out_low.store(a);
  out_high.store(b);
}

template <class T, class A, class P, int Heads, int Width>
[[kc::tile_kernel]] void rope_interleaved_kernel(TileOut<T, 1, Heads, Width> out, Slice<T, 3> x,
                                                 Slice<A, 2> cosines, Slice<A, 2> sines,
                                                 Slice<P> positions) {
  constexpr int half = Width / 2;
  const auto pairs = kc::reshape<Heads, half, 2>(kc::load_like(x, out));
  auto member = [&](int which) {
    return kc::reshape<1, Heads, half>(kc::extract<Heads, half, 1>(pairs, 0, 0, which));
  };
  const auto [a, b] = detail::rotate(member(0), member(1), cosines, sines, positions);
  out.store(kc::reshape<1, Heads, Width>(
      kc::concat<2>(kc::reshape<Heads, half, 1>(a), kc::reshape<Heads, half, 1>(b))));
}

/// Which two elements of a head of size `d` turn together.
enum class Pairing : std::uint8_t {
  /// `i` and `i + d / 2`
  halves,
  /// `2 * i` and `2 * i + 1`
  interleaved
};

/// `x` is [tokens, heads, d] and `positions` [tokens]; both may have a batch axis in front. Pair
/// `i` of a token turns by the angle at `(position, i)` of the tables.
template <Pairing How = Pairing::halves, detail::Output Out, detail::Input<detail::rank_of<Out>> X,
          detail::Input<2> Cosines, detail::Input<2> Sines, detail::Input Positions>
  requires(Positions::rank == X::rank - 2) && detail::Real<detail::ElementIn<X>> &&
          detail::SameElements<Out, X> && detail::SameElements<Cosines, Sines> &&
          std::is_integral_v<detail::ElementIn<Positions>>
void rope(Stream &stream, Out &&out, const X &x, const Cosines &cosines, const Sines &sines,
          const Positions &positions) {
  const detail::Call call("rope");
  const Index size = detail::extent(x, -1), half = size / 2;
  if (size % 2 != 0)
    detail::fail(Errc::contract, "rope: the last extent of 'x' is %ld, but must be even", size);
  call.expect("out", out, detail::extents_of(x));
  call.expect("cosines", cosines, {{cosines.extent(0), half}});
  call.expect("sines", sines, detail::extents_of(cosines));
  call.expect("positions", positions, detail::extents_of(x));
  const auto from = call.fold<3>("x", x);
  const auto places = call.fold<1>("positions", positions);
  auto to = call.fold<3>("out", out);
  if constexpr (How == Pairing::interleaved)
    stream.launch<KC_DEDUCE(rope_interleaved_kernel)>(kc::partition<1, 16, 128>(to), from, cosines,
                                                      sines, places);
  else
    stream.launch<KC_DEDUCE(rope_kernel)>(kc::partition<1, 16, 64>(to.slice(2, 0, half)),
                                          kc::partition<1, 16, 64>(to.slice(2, half, size)),
                                          from.slice(2, 0, half), from.slice(2, half, size),
                                          cosines, sines, places);
}

} // namespace kernels
} // namespace kc
