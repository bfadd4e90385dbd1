// Rotary position embeddings.
#pragma once

#include <kc/kernels/tiling.h>

#include <bit>

namespace kc {
namespace detail {

/// A thread that has several heads reads the tables only once for them.
template <class T> constexpr int warps_for_heads(int size) {
  return static_cast<int>(std::bit_ceil(unsigned(kc::min(size * int{sizeof(T)} / 1024, 32))));
}

/// Rotates each pair `(a, b)` by the angles at `position`, or back.
template <bool Back, class T, int Heads, int Width, class A>
KC_INLINE auto rotate(const Tile<T, 1, Heads, Width> &a, const Tile<T, 1, Heads, Width> &b,
                      const Slice<A, 2> &cosines, const Slice<A, 2> &sines, Index position) {
  using Real = Computed<T>;
  require_alike(cosines, sines);
  // Unlike a tile's load, an element's fails if the tables end before this position.
  static_cast<void>(cosines(position, 0));
  const auto cos = kc::cast<Real>(kc::load<1, Width>(cosines, position, tile_idx(2)));
  const auto sin =
      kc::cast<Real>(kc::load<1, Width>(sines, position, tile_idx(2))) * (Back ? -1 : 1);
  const auto x = kc::cast<Real>(a), y = kc::cast<Real>(b);
  return std::pair(kc::cast<T>(x * cos - y * sin), kc::cast<T>(y * cos + x * sin));
}

} // namespace detail

namespace kernels {

/// Takes the two halves of the last axis as separate views.
template <class T, class A, class P, int Heads, int Width, bool Back = false>
[[kc::tile_kernel, kc::warps(detail::warps_for_heads<T>(Heads *Width))]] void
rope_kernel(TileOut<T, 1, Heads, Width> out_low, TileOut<T, 1, Heads, Width> out_high,
            Slice<T, 3> low, Slice<T, 3> high, Slice<A, 2> cosines, Slice<A, 2> sines,
            Slice<P> positions) {
  detail::require_alike(out_low, out_high, low, high);
  // First, since the tables' loads wait for it.
  const auto position = static_cast<Index>(positions[tile_idx(0)]);
  const auto [a, b] = detail::rotate<Back>(kc::load_like(low, out_low),
                                           kc::load_like(high, out_high), cosines, sines, position);
  out_low.store(a);
  out_high.store(b);
}

template <class T, class A, class P, int Heads, int Width, bool Back = false>
[[kc::tile_kernel]] void rope_interleaved_kernel(TileOut<T, 1, Heads, Width> out, Slice<T, 3> x,
                                                 Slice<A, 2> cosines, Slice<A, 2> sines,
                                                 Slice<P> positions) {
  constexpr int half = Width / 2;
  const auto position = static_cast<Index>(positions[tile_idx(0)]);
  const auto pairs = kc::reshape<Heads, half, 2>(kc::load_like(x, out));
  auto member = [&](int which) {
    return kc::reshape<1, Heads, half>(kc::extract<Heads, half, 1>(pairs, 0, 0, which));
  };
  const auto [a, b] = detail::rotate<Back>(member(0), member(1), cosines, sines, position);
  out.store(kc::reshape<1, Heads, Width>(
      kc::concat<2>(kc::reshape<Heads, half, 1>(a), kc::reshape<Heads, half, 1>(b))));
}

/// Which two elements of a head of size `d` rotate together.
enum class Pairing : std::uint8_t {
  /// `i` and `i + d / 2`
  halves,
  /// `2 * i` and `2 * i + 1`
  interleaved
};

} // namespace kernels

namespace detail {

template <class Out, class X, class Cosines, class Sines, class Positions>
concept RopeOperands =
    Output<Out> && Input<X, rank_of<Out>> && Input<Cosines, 2> && Input<Sines, 2> &&
    Input<Positions> && rank_of<Positions> == rank_of<X> - 2 && Real<ElementIn<X>> &&
    SameElements<Out, X> && SameElements<Cosines, Sines> &&
    std::is_integral_v<ElementIn<Positions>>;

template <kernels::Pairing How, bool Back, class T, class Cosines, class Sines, class P>
void rotate_tokens(Stream &stream, Tensor<T, 3> to, const Tensor<const T, 3> &from,
                   const Cosines &cosines, const Sines &sines, const Tensor<const P> &places) {
  using A = ElementIn<Sines>;
  const Index size = from.extent(2), half = size / 2;
  auto launch = [&]<int Heads, int Half> {
    if constexpr (How == kernels::Pairing::interleaved)
      stream.launch<kernels::rope_interleaved_kernel<T, A, P, 2 * Heads, 2 * Half, Back>>(
          kc::partition<1, 2 * Heads, 2 * Half>(to), from, cosines, sines, places);
    else
      stream.launch<kernels::rope_kernel<T, A, P, Heads, Half, Back>>(
          kc::partition<1, Heads, Half>(to.slice(2, 0, half)),
          kc::partition<1, Heads, Half>(to.slice(2, half, size)), from.slice(2, 0, half),
          from.slice(2, half, size), cosines, sines, places);
  };
  if (half <= 32)
    launch.template operator()<16, 32>();
  else
    launch.template operator()<8, 64>();
}

template <kernels::Pairing How, bool Back, class Out, class X, class Cosines, class Sines,
          class Positions>
void launch_rope(Stream &stream, Out &out, const X &x, const Cosines &cosines, const Sines &sines,
                 const Positions &positions) {
  const char *name = Back ? "rope_backward" : "rope", *input = Back ? "d_out" : "x",
             *output = Back ? "d_x" : "out";
  const Call call(name);
  const Index size = extent(x, -1), half = size / 2;
  if (size % 2 != 0)
    fail(Errc::contract, "%s: the last extent of '%s' is %ld, but must be even", name, input, size);
  call.expect(output, out, extents_of(x));
  call.expect("cosines", cosines, {{cosines.extent(0), half}});
  call.expect("sines", sines, extents_of(cosines));
  call.expect("positions", positions, extents_of(x));
  auto launch = [&](auto &&to, const auto &from, const auto &places) {
    rotate_tokens<How, Back>(stream, call.fold<3>(output, to), call.fold<3>(input, from), cosines,
                             sines, call.fold<1>("positions", places));
  };
  if constexpr (rank_of<X> == 4) {
    // Such as the transposed view of [batch, heads, tokens, d], or positions that all sequences
    // share.
    if (!can_fold(Internals::view(out), 3) || !can_fold(Internals::view(x), 3) ||
        !are_flat(positions)) {
      for (Index i = 0; i < x.extent(0); ++i)
        launch(out.slice(i, i + 1), x.slice(i, i + 1), positions.slice(i, i + 1));
      return;
    }
  }
  launch(out, x, positions);
}

} // namespace detail

namespace kernels {

/// `x` is [tokens, heads, d] and `positions` [tokens]; both may have a batch axis in front. Pair
/// `i` of a token rotates by the angle at `(position, i)` of the tables.
template <Pairing How = Pairing::halves, class Out, class X, class Cosines, class Sines,
          class Positions>
  requires detail::RopeOperands<Out, X, Cosines, Sines, Positions>
void rope(Stream &stream, Out &&out, const X &x, const Cosines &cosines, const Sines &sines,
          const Positions &positions) {
  detail::launch_rope<How, false>(stream, out, x, cosines, sines, positions);
}

template <Pairing How = Pairing::halves, class DX, class DOut, class Cosines, class Sines,
          class Positions>
  requires detail::RopeOperands<DX, DOut, Cosines, Sines, Positions>
void rope_backward(Stream &stream, DX &&d_x, const DOut &d_out, const Cosines &cosines,
                   const Sines &sines, const Positions &positions) {
  detail::launch_rope<How, true>(stream, d_x, d_out, cosines, sines, positions);
}

} // namespace kernels
} // namespace kc
