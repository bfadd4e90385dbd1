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

/// A thread rotates `Pairs` neighbouring pairs of `Heads` heads back, for its block's token. The
/// block is as wide as half a head needs, so that no lane has padding. A thread has a fifth of the
/// instructions of a tile kernel's, and a brief launch lasts as long as those do.
template <int Pairs, int Heads, class T, class A>
[[kc::kernel, kc::domain(2)]] void rope_back_by_pairs(DisjointSlice<T, 3> d_x, Slice<T, 3> d_out,
                                                      Slice<A, 3> kept) {
  using Reals = Vec<Computed<T>, Pairs>;
  const Index heads = d_out.extent(1), half = block_dim().x * Pairs;
  require_alike(d_x, d_out);
  kc::require(d_out.extent(0) == grid_dim().x && d_out.extent(2) == 2 * half);
  kc::require(kept.extent(0) == grid_dim().x && kept.extent(1) == 2 && kept.extent(2) == half);
  const Index token = block_idx().x, pair = thread_idx().x * Pairs,
              first = (block_idx().y * block_dim().y + thread_idx().y) * Heads;
  if (first >= heads)
    return;
  // The last head stands in for those beyond it. A branch would take its loads with it, and they
  // would then wait for the earlier ones.
  auto head = [&](int i) { return i == 0 ? first : kc::min(first + i, heads - 1); };
  Vec<T, Pairs> low[Heads], high[Heads];
  unrolled<Heads>([&](int i) {
    low[i] = load_vec<Pairs>(d_out, token, head(i), pair);
    high[i] = load_vec<Pairs>(d_out, token, head(i), half + pair);
  });
  const Reals cos(load_vec<Pairs>(kept, token, 0, pair)),
      sin(load_vec<Pairs>(kept, token, 1, pair));
  unrolled<Heads>([&](int i) {
    const Reals a(low[i]), b(high[i]);
    store_vec(d_x, Vec<T, Pairs>(a * cos + b * sin), token, head(i), pair);
    store_vec(d_x, Vec<T, Pairs>(b * cos - a * sin), token, head(i), half + pair);
  });
}

template <int Pairs, int Heads, class T, class A>
void launch_rope_back(Stream &stream, Tensor<T, 3> &d_x, const Tensor<const T, 3> &d_out,
                      Slice<A, 3> kept) {
  constexpr Index threads = 256;
  const Index across = d_out.extent(2) / 2 / Pairs, groups = ceil_div(d_out.extent(1), Heads);
  const Index blocks = ceil_div(groups, kc::max(threads / across, Index{1}));
  stream.launch<rope_back_by_pairs<Pairs, Heads, T, A>>(
      Config{{d_out.extent(0), blocks}, {across, ceil_div(groups, blocks)}}, d_x, d_out, kept);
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
    // The limits of a block and of a grid's second axis.
    if (from.size() > 0 && half <= 1024 && from.extent(1) <= 65535) {
      constexpr int vector = abi::vector_bytes / sizeof(T);
      if (half % vector != 0)
        return is_brief(stream, from.size(), 4096)
                   ? launch_rope_back<1, 2>(stream, to, from, angles.kept)
                   : launch_rope_back<1, 4>(stream, to, from, angles.kept);
      return is_brief(stream, from.size(), 128)
                 ? launch_rope_back<2, 1>(stream, to, from, angles.kept)
                 : launch_rope_back<vector, 1>(stream, to, from, angles.kept);
    }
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
/// The backward pass is faster from those than from the tables.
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
