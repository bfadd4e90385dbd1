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

/// The angles in the tables' rows at `positions`, or their opposites. If there is a `Kept`, they
/// are copied to it.
template <class A, class P, bool Opposite = false, class Kept = NoOutput> struct TableAngles {
  using Angle = A;

  KC_INLINE Index find_row() const { return static_cast<Index>(positions[tile_idx(0)]); }

  template <int Width> KC_INLINE auto load(Index position) const {
    require_alike(cosines, sines);
    // Unlike a tile's load, an element's fails if the tables end before this position.
    static_cast<void>(cosines(position, 0));
    const auto cos = kc::load<1, Width>(cosines, position, tile_idx(2));
    const auto sin = kc::load<1, Width>(sines, position, tile_idx(2));
    return std::pair(cos, Opposite ? -sin : sin);
  }

  template <int Width>
  KC_INLINE void keep(const Tile<A, 1, Width> &cos, const Tile<A, 1, Width> &sin) const {
    if constexpr (!std::is_same_v<Kept, NoOutput>)
      if (tile_idx(1) == 0) {
        const auto columns = kc::iota<1, 1, Width>() + static_cast<int>(tile_idx(2)) * Width;
        kc::scatter(kept, cos, tile_idx(0), 0, columns);
        kc::scatter(kept, sin, tile_idx(0), 1, columns);
      }
  }

  void require_pairs(Index pairs) const {
    kc::require(cosines.extent(1) == pairs);
    if constexpr (!std::is_same_v<Kept, NoOutput>)
      kc::require(kept.extent(2) == pairs && kept.extent(1) == 2);
  }

  Slice<A, 2> cosines, sines;
  Slice<P> positions;
  Kept kept = {};
};

/// The opposites of the angles that a forward pass has kept. No load waits for a position.
template <class A> struct OppositeAngles {
  using Angle = A;

  KC_INLINE Index find_row() const { return tile_idx(0); }

  template <int Width> KC_INLINE auto load(Index token) const {
    auto part = [&](Index which) {
      return kc::reshape<1, Width>(kc::load<1, 1, Width>(kept, token, which, tile_idx(2)));
    };
    return std::pair(part(0), -part(1));
  }

  KC_INLINE void keep(const auto &, const auto &) const {}

  void require_pairs(Index pairs) const {
    kc::require(kept.extent(2) == pairs && kept.extent(1) == 2);
  }

  Slice<A, 3> kept;
};

/// Rotates each pair `(a, b)` by the angles in `row`, and passes the results to `store`.
template <class T, int Heads, int Width>
KC_INLINE void rotate(const Tile<T, 1, Heads, Width> &a, const Tile<T, 1, Heads, Width> &b,
                      const auto &angles, Index row, auto store) {
  using Real = Computed<T>;
  const auto [cosines, sines] = angles.template load<Width>(row);
  const auto cos = kc::cast<Real>(cosines), sin = kc::cast<Real>(sines);
  const auto x = kc::cast<Real>(a), y = kc::cast<Real>(b);
  store(kc::cast<T>(x * cos - y * sin), kc::cast<T>(y * cos + x * sin));
  angles.keep(cosines, sines);
}

template <class T, int Heads, int Width>
void rotate_halves(const TileOut<T, 1, Heads, Width> &out_low,
                   const TileOut<T, 1, Heads, Width> &out_high, Slice<T, 3> low, Slice<T, 3> high,
                   const auto &angles) {
  require_alike(out_low, out_high, low, high);
  // First, since the tables' loads wait for it.
  const Index row = angles.find_row();
  rotate(kc::load_like(low, out_low), kc::load_like(high, out_high), angles, row,
         [&](const auto &a, const auto &b) {
           out_low.store(a);
           out_high.store(b);
         });
}

template <class T, int Heads, int Width>
void rotate_neighbours(const TileOut<T, 1, Heads, Width> &out, Slice<T, 3> x, const auto &angles) {
  constexpr int half = Width / 2;
  const Index row = angles.find_row();
  const auto pairs = kc::reshape<Heads, half, 2>(kc::load_like(x, out));
  auto member = [&](int which) {
    return kc::reshape<1, Heads, half>(kc::extract<Heads, half, 1>(pairs, 0, 0, which));
  };
  rotate(member(0), member(1), angles, row, [&](const auto &a, const auto &b) {
    out.store(kc::reshape<1, Heads, Width>(
        kc::concat<2>(kc::reshape<Heads, half, 1>(a), kc::reshape<Heads, half, 1>(b))));
  });
}

/// Halves that are a multiple of `Granule` long need no code for a vector's last elements.
template <int Warps, int Granule, class T, int Heads, int Width, class Angles>
[[kc::tile_kernel, kc::warps(Warps)]] void
rope_of_halves(TileOut<T, 1, Heads, Width> out_low, TileOut<T, 1, Heads, Width> out_high,
               Slice<T, 3> low, Slice<T, 3> high, Angles angles) {
  kc::require(out_low.extent(2) % Granule == 0);
  angles.require_pairs(out_low.extent(2));
  rotate_halves(out_low, out_high, low, high, angles);
}

template <class T, int Heads, int Width, class Angles>
[[kc::tile_kernel]] void rope_of_neighbours(TileOut<T, 1, Heads, Width> out, Slice<T, 3> x,
                                            Angles angles) {
  rotate_neighbours(out, x, angles);
}

/// Rotates one pair of `Heads` heads back, for this block's token.
template <int Heads, class T, class A>
KC_INLINE void rotate_pair_back(DisjointSlice<T, 3> &d_low, DisjointSlice<T, 3> &d_high,
                                Slice<T, 3> low, Slice<T, 3> high, Slice<A, 3> kept, Index first,
                                Index pair) {
  using Real = Computed<T>;
  const Index token = block_idx().x, heads = low.extent(1);
  if (token >= low.extent(0) || first >= heads || pair >= low.extent(2))
    return;
  const auto cos = convert<Real>(kept(token, 0, pair)), sin = convert<Real>(kept(token, 1, pair));
  Real a[Heads], b[Heads];
  // The last head stands in for those beyond it. A branch would take its loads with it, and they
  // would then wait for the earlier ones.
  auto head = [&](int i) { return kc::min(first + i, heads - 1); };
  unrolled<Heads>([&](int i) {
    a[i] = convert<Real>(low(token, head(i), pair));
    b[i] = convert<Real>(high(token, head(i), pair));
  });
  unrolled<Heads>([&](int i) {
    d_low(token, head(i), pair) = convert<T>(a[i] * cos + b[i] * sin);
    d_high(token, head(i), pair) = convert<T>(b[i] * cos - a[i] * sin);
  });
}

/// The backward pass of a brief launch, which lasts as long as one thread's instructions do. With
/// one pair of each of its heads, a thread has a fifth of those of a tile kernel. Without `Packed`,
/// a warp stays in its heads, and so needs no division.
template <int Heads, int Threads, bool Packed, class T, class A>
[[
  kc::kernel, kc::domain(3),
  kc::block(Packed ? Threads : warp::size, Packed ? 1 : Threads / warp::size)
]] void
rope_back_by_pairs(DisjointSlice<T, 3> d_low, DisjointSlice<T, 3> d_high, Slice<T, 3> low,
                   Slice<T, 3> high, Slice<A, 3> kept) {
  require_alike(d_low, d_high, low, high);
  kc::require(kept.extent(0) == low.extent(0) && kept.extent(1) == 2 &&
              kept.extent(2) == low.extent(2));
  if constexpr (Packed) {
    kc::require(grid_dim().z == 1 && low.extent(2) > 0 &&
                low.extent(2) <= std::numeric_limits<int>::max());
    const auto place = unsigned(block_idx().y * Threads + thread_idx().x),
               pairs = unsigned(low.extent(2));
    rotate_pair_back<Heads>(d_low, d_high, low, high, kept, Index{place / pairs} * Heads,
                            place % pairs);
  } else {
    rotate_pair_back<Heads>(d_low, d_high, low, high, kept,
                            (block_idx().y * (Threads / warp::size) + thread_idx().y) * Heads,
                            block_idx().z * warp::size + thread_idx().x);
  }
}

} // namespace detail

namespace kernels {

/// Takes the two halves of the last axis as separate views.
template <class T, class A, class P, int Heads, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_heads<T>(Heads *Width))]] void
rope_kernel(TileOut<T, 1, Heads, Width> out_low, TileOut<T, 1, Heads, Width> out_high,
            Slice<T, 3> low, Slice<T, 3> high, Slice<A, 2> cosines, Slice<A, 2> sines,
            Slice<P> positions) {
  detail::rotate_halves(out_low, out_high, low, high,
                        detail::TableAngles<A, P>{cosines, sines, positions});
}

template <class T, class A, class P, int Heads, int Width>
[[kc::tile_kernel]] void rope_interleaved_kernel(TileOut<T, 1, Heads, Width> out, Slice<T, 3> x,
                                                 Slice<A, 2> cosines, Slice<A, 2> sines,
                                                 Slice<P> positions) {
  detail::rotate_neighbours(out, x, detail::TableAngles<A, P>{cosines, sines, positions});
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

template <class Out, class X>
concept Rotated =
    Output<Out> && Input<X, rank_of<Out>> && Real<ElementIn<X>> && SameElements<Out, X>;

template <class X, class Cosines, class Sines, class Positions>
concept RopeTables =
    Input<Cosines, 2> && Input<Sines, 2> && SameElements<Cosines, Sines> && Input<Positions> &&
    rank_of<Positions> == rank_of<X> - 2 && std::is_integral_v<ElementIn<Positions>>;

template <kernels::Pairing How, class T, class Angles>
void rotate_tokens(Stream &stream, Tensor<T, 3> to, const Tensor<const T, 3> &from,
                   const Angles &angles) {
  const Index size = from.extent(2), half = size / 2;
  if constexpr (How == kernels::Pairing::halves &&
                std::is_same_v<Angles, OppositeAngles<typename Angles::Angle>>) {
    auto by_pairs = [&]<int Heads, int Threads, bool Packed>(Grid grid) {
      stream.launch<rope_back_by_pairs<Heads, Threads, Packed, T, typename Angles::Angle>>(
          grid, to.slice(2, 0, half), to.slice(2, half, size), from.slice(2, 0, half),
          from.slice(2, half, size), angles.kept);
    };
    const Index tokens = from.extent(0), heads = from.extent(1);
    const Grid grid{tokens, ceil_div(heads, 16), ceil_div(half, warp::size)};
    if (from.size() > 0 && is_brief(stream, 2 * grid.x * grid.y * grid.z, 1))
      return by_pairs.template operator()<2, 256, false>(grid);
    // Tiles move unaligned halves by elements too, and pay for their padding.
    constexpr Index most_packed = Index{1} << 23;
    if (half % 8 != 0 && from.size() > 0 && from.size() <= most_packed)
      return by_pairs.template operator()<4, 128, true>(
          {tokens, ceil_div(ceil_div(heads, 4) * half, 128)});
  }
  auto launch = [&]<int Heads, int Half> {
    auto by_halves = [&]<int Warps, int Granule> {
      stream.launch<rope_of_halves<Warps, Granule, T, Heads, Half, Angles>>(
          kc::partition<1, Heads, Half>(to.slice(2, 0, half)),
          kc::partition<1, Heads, Half>(to.slice(2, half, size)), from.slice(2, 0, half),
          from.slice(2, half, size), angles);
    };
    if constexpr (How == kernels::Pairing::interleaved)
      stream.launch<rope_of_neighbours<T, 2 * Heads, 2 * Half, Angles>>(
          kc::partition<1, 2 * Heads, 2 * Half>(to), from, angles);
    else if (is_brief(stream, from.size(), 2 * Heads * Half))
      half % 8 == 0 ? by_halves.template operator()<4, 8>() : by_halves.template operator()<4, 1>();
    else if (constexpr int warps = warps_for_heads<T>(Heads * Half); half % 8 == 0)
      by_halves.template operator()<warps, 8>();
    else
      by_halves.template operator()<warps, 1>();
  };
  if (half <= 32)
    launch.template operator()<16, 32>();
  else
    launch.template operator()<8, 64>();
}

/// Checks `x` and `out`, and rotates all of `x` or else each sequence. `find_angles` takes a
/// function that gives a view of a tensor's part for those tokens, with their axes as one.
template <kernels::Pairing How, class Out, class X>
void launch_rope(Stream &stream, const char *name, const char *output, Out &out, const char *input,
                 const X &x, bool others_fold, auto find_angles) {
  const Call call(name);
  if (const Index size = extent(x, -1); size % 2 != 0)
    fail(Errc::contract, "%s: the last extent of '%s' is %ld, but must be even", name, input, size);
  call.expect(output, out, extents_of(x));
  auto launch = [&](auto select) {
    auto tokens_of = [&]<class Y>(const char *which, Y &y) {
      auto part = select(y);
      return call.fold<rank_of<Y> - (rank_of<X> - 3)>(which, part);
    };
    rotate_tokens<How>(stream, tokens_of(output, out), tokens_of(input, x), find_angles(tokens_of));
  };
  if constexpr (rank_of<X> == 4) {
    // Such as the transposed view of [batch, heads, tokens, d], or positions that all sequences
    // share.
    if (!can_fold(Internals::view(out), 3) || !can_fold(Internals::view(x), 3) || !others_fold) {
      for (Index i = 0; i < x.extent(0); ++i)
        launch([i](auto &y) { return y.slice(i, i + 1); });
      return;
    }
  }
  launch([](auto &y) { return y.view(); });
}

/// Those of `x`, but with a cosine and a sine for each pair in place of the heads.
template <class X> Extents extents_of_rotations(const X &x) {
  Extents extents = extents_with_rows_of(x, extent(x, -1) / 2);
  extents.along[X::rank - 2] = 2;
  return extents;
}

/// `rotations` is one tensor, or nothing.
template <kernels::Pairing How, bool Back, class X, class Cosines, class Positions,
          class... Rotations>
void call_rope(Stream &stream, auto &out, const X &x, const Cosines &cosines, const auto &sines,
               const Positions &positions, Rotations &...rotations) {
  using A = ElementIn<Cosines>;
  using Kept = std::conditional_t<(sizeof...(Rotations) > 0), ScatterSlice<A, 3>, NoOutput>;
  const char *name = Back ? "rope_backward" : "rope";
  const Call call(name);
  if (extent(x, -1) % 2 == 0) {
    call.expect("cosines", cosines, {{cosines.extent(0), extent(x, -1) / 2}});
    call.expect("sines", sines, extents_of(cosines));
    call.expect("positions", positions, extents_of(x));
    (call.expect("rotations", rotations, extents_of_rotations(x)), ...);
  }
  const bool others_fold = (are_flat(positions) && ... && can_fold(Internals::view(rotations), 3));
  launch_rope<How>(stream, name, Back ? "d_x" : "out", out, Back ? "d_out" : "x", x, others_fold,
                   [&](auto tokens_of) {
                     return TableAngles<A, ElementIn<Positions>, Back, Kept>{
                         cosines, sines, tokens_of("positions", positions),
                         tokens_of("rotations", rotations)...};
                   });
}

} // namespace detail

namespace kernels {

/// `x` is [tokens, heads, d] and `positions` [tokens]; both may have a batch axis in front. Pair
/// `i` of a token rotates by the angle at `(position, i)` of the tables.
template <Pairing How = Pairing::halves, class Out, class X, class Cosines, class Sines,
          class Positions>
  requires detail::Rotated<Out, X> && detail::RopeTables<X, Cosines, Sines, Positions>
void rope(Stream &stream, Out &&out, const X &x, const Cosines &cosines, const Sines &sines,
          const Positions &positions) {
  detail::call_rope<How, false>(stream, out, x, cosines, sines, positions);
}

template <Pairing How = Pairing::halves, class DX, class DOut, class Cosines, class Sines,
          class Positions>
  requires detail::Rotated<DX, DOut> && detail::RopeTables<DOut, Cosines, Sines, Positions>
void rope_backward(Stream &stream, DX &&d_x, const DOut &d_out, const Cosines &cosines,
                   const Sines &sines, const Positions &positions) {
  detail::call_rope<How, true>(stream, d_x, d_out, cosines, sines, positions);
}

/// `rotations` is [tokens, 2, d / 2], and gets each token's cosines and sines if `x` has any heads.
/// With few tokens, the backward pass is faster from those than from the tables.
template <Pairing How = Pairing::halves, class Out, detail::Output<detail::rank_of<Out>> Rotations,
          class X, class Cosines, class Sines, class Positions>
  requires detail::Rotated<Out, X> && detail::RopeTables<X, Cosines, Sines, Positions> &&
           detail::SameElements<Rotations, Cosines>
void rope(Stream &stream, Out &&out, Rotations &&rotations, const X &x, const Cosines &cosines,
          const Sines &sines, const Positions &positions) {
  detail::call_rope<How, false>(stream, out, x, cosines, sines, positions, rotations);
}

/// `rotations` is what `rope` gave.
template <Pairing How = Pairing::halves, class DX, class DOut,
          detail::Input<detail::rank_of<DOut>> Rotations>
  requires detail::Rotated<DX, DOut>
void rope_backward(Stream &stream, DX &&d_x, const Rotations &rotations, const DOut &d_out) {
  constexpr const char *name = "rope_backward";
  detail::Call(name).expect("rotations", rotations, detail::extents_of_rotations(d_out));
  detail::launch_rope<How>(stream, name, "d_x", d_x, "d_out", d_out,
                           detail::can_fold(detail::Internals::view(rotations), 3),
                           [&](auto tokens_of) {
                             return detail::OppositeAngles<detail::ElementIn<Rotations>>{
                                 tokens_of("rotations", rotations)};
                           });
}

} // namespace kernels
} // namespace kc
