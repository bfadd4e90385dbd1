// Products whose operands have a scale for each 128 terms.
#pragma once

#include <kc/kernels/gemm.h>
#include <kc/kernels/scaled_gemm_plan.h>

namespace kc {
namespace detail {

inline constexpr int scaled_terms = 128;

template <class R, class A, class B, int M, int N>
KC_INLINE void multiply_scaled(const TileOut<R, M, N> &c, Slice<A, 2> a, Slice<B, 2> b,
                               Slice<float, 2> a_scales, Slice<float, 2> b_scales) {
  constexpr int block = scaled_terms, width = N < block ? N : block, parts = N / width;
  static_assert(block % width == 0 && parts <= 2, "a tile has up to two blocks of columns");
  Tile<float, M, width> sums[parts];
  for (Index k = 0; k < ceil_div(a.extent(1), block); ++k) {
    const auto left = kc::load<M, block>(a, c.index(0), k);
    const auto by_row = kc::transpose(kc::load<1, M>(a_scales, k, c.index(0)));
    for (int part = 0; part < parts; ++part) {
      const Index column = parts * c.index(1) + part;
      const float scale = b_scales(kc::min(column / (block / width), b_scales.extent(0) - 1), k);
      sums[part] += kc::mma(left, kc::transpose(kc::load<width, block>(b, column, k)),
                            Tile<float, M, width>()) *
                    (by_row * scale);
    }
  }
  if constexpr (parts == 1)
    c.store(kc::cast<R>(sums[0]));
  else
    c.store(kc::concat<1>(kc::cast<R>(sums[0]), kc::cast<R>(sums[1])));
}

template <int Blocks, class R, class A, class B, int M, int N>
[[kc::tile_kernel, kc::split(Blocks)]] void
clustered_scaled_product(TileOut<R, M, N> c, Slice<A, 2> a, Slice<B, 2> b, Slice<float, 2> a_scales,
                         Slice<float, 2> b_scales) {
  multiply_scaled(c, a, b, a_scales, b_scales);
}

template <class R, class A, class B, int M, int N>
[[kc::tile_kernel, kc::split]] void streamed_scaled_product(TileOut<R, M, N> c, Slice<A, 2> a,
                                                            Slice<B, 2> b, Slice<float, 2> a_scales,
                                                            Slice<float, 2> b_scales) {
  multiply_scaled(c, a, b, a_scales, b_scales);
}

/// The steps from `begin` up to `end`, for one piece of a product with 4-bit weights.
template <int M, int N, class T, class W>
KC_INLINE auto add_up_4bit(Slice<T, 2> a, Slice<W, 2> words, Slice<T, 2> scales, Index row,
                           Index column, Index begin, Index end) {
  Tile<float, M, N> sum;
  for (Index k = begin; k < end; ++k) {
    const auto digits = kc::unpack<u4, 0>(kc::load<scaled_terms / 8, N>(words, k, column));
    const auto scale = kc::cast<float>(kc::load<1, N>(scales, k, column));
    sum = kc::mma(kc::load<M, scaled_terms>(a, row, k),
                  kc::cast<T>((kc::cast<float>(digits) - 8.0F) * scale), sum);
  }
  return sum;
}

template <class T, class W, int M, int N>
[[kc::tile_kernel]] void split_4bit_product(TileOut<float, 1, 1, M, N> shares, Slice<T, 2> a,
                                            Slice<W, 2> words, Slice<T, 2> scales, Index each) {
  const Index begin = shares.index(0) * each;
  shares.store(
      kc::reshape<1, 1, M, N>(add_up_4bit<M, N>(a, words, scales, shares.index(2), shares.index(3),
                                                begin, kc::min(begin + each, scales.extent(0)))));
}

/// Puts each step's terms in the order in which `unpack_in_pairs` gives the digits.
template <class T, int M>
[[kc::tile_kernel]] void order_in_pairs(TileOut<T, M, scaled_terms> to, Slice<T, 2> from) {
  to.store(kc::reshape<M, scaled_terms>(
      kc::transpose(kc::reshape<4 * M, 8, 4>(kc::load_like(from, to)))));
}

/// `digit - 8`, as [columns, terms]. Digits `i` and `i + 4` of a word become the last bits of two
/// 16-bit floats with one mask, and each thread's operands come from whole words.
template <class T, class W, int N>
KC_INLINE auto unpack_in_pairs(const Tile<W, scaled_terms / 8, N> &words) {
  // The least power of two whose last bit counts 1.
  constexpr float base = std::is_same_v<T, bf16> ? 128 : 1024;
  constexpr std::uint32_t bits = std::is_same_v<T, bf16> ? 0x4300 : 0x6400;
  const auto pairs = kc::map(
      [](W word, int shift) {
        return (std::uint32_t(word) >> shift & 0x000f000fU) | bits * 0x10001U;
      },
      kc::reshape<N, 4, 1, 4>(kc::transpose(words)), kc::iota<0, 4, 1>() * 4);
  return kc::bit_cast<T>(kc::reshape<N, scaled_terms / 2>(pairs)) - T(base + 8);
}

/// With few rows, it is cheaper to scale each step's sum than its weights. `a` is in pairs.
template <class T, class W, int M, int N>
KC_INLINE void multiply_few_rows(const TileOut<T, M, N> &c, Slice<T, 2> a, Slice<W, 2> words,
                                 Slice<T, 2> scales) {
  Tile<float, N, M> sum;
  for (Index k = 0; k < scales.extent(0); ++k)
    sum +=
        kc::mma(unpack_in_pairs<T>(kc::load<scaled_terms / 8, N>(words, k, c.index(1))),
                kc::transpose(kc::load<M, scaled_terms>(a, c.index(0), k)), Tile<float, N, M>()) *
        kc::cast<float>(kc::transpose(kc::load<1, N>(scales, k, c.index(1))));
  c.store(kc::cast<T>(kc::transpose(sum)));
}

template <int Blocks, class T, class W, int M, int N>
[[kc::tile_kernel, kc::split(Blocks)]] void
clustered_4bit_product(TileOut<T, M, N> c, Slice<T, 2> a, Slice<W, 2> words, Slice<T, 2> scales) {
  multiply_few_rows(c, a, words, scales);
}

template <class T, class W, int M, int N>
[[kc::tile_kernel, kc::split]] void streamed_4bit_product(TileOut<T, M, N> c, Slice<T, 2> a,
                                                          Slice<W, 2> words, Slice<T, 2> scales) {
  multiply_few_rows(c, a, words, scales);
}

/// For up to 16 rows, on a device that heeds `kc::split`.
template <class T, class W>
void launch_few_rows(Stream &stream, Tensor<T, 2> c, const Tensor<const T, 2> &a,
                     const Tensor<const W, 2> &words, const Tensor<const T, 2> &scales) {
  constexpr int m = 16;
  auto paired = stream.allocate<T>(a.extent(0), scales.extent(0) * scaled_terms);
  stream.launch<order_in_pairs<T, m>>(kc::partition<m, scaled_terms>(paired), a);
  const Index pieces = ceil_div(c.extent(1), 128), processors = count_processors(stream);
  auto in_clusters = [&]<int Blocks> {
    stream.launch<clustered_4bit_product<Blocks, T, W, m, 128>>(kc::partition<m, 128>(c), paired,
                                                                words, scales);
  };
  // A cluster hands its sums over sooner, but a long loop gains more from all multiprocessors.
  const bool is_short = scales.extent(0) <= 64;
  // Clusters of over two blocks leave some of them unused.
  const Index usable = processors - processors / 8;
  if (4 * pieces <= usable)
    in_clusters.template operator()<4>();
  else if (3 * pieces <= usable)
    in_clusters.template operator()<3>();
  else if (2 * pieces <= processors && is_short)
    in_clusters.template operator()<2>();
  else if (pieces <= processors && (is_short || 3 * pieces <= processors))
    stream.launch<streamed_4bit_product<T, W, m, 128>>(kc::partition<m, 128>(c), paired, words,
                                                       scales);
  else
    stream.launch<streamed_4bit_product<T, W, m, 256>>(kc::partition<m, 256>(c), paired, words,
                                                       scales);
}

} // namespace detail

namespace kernels {

/// `b` is [n, k], `a_scales` [steps, m], and `b_scales` [blocks of n, steps].
template <class R, class A, class B, int M, int N>
[[kc::tile_kernel]] void scaled_gemm_kernel(TileOut<R, M, N> c, Slice<A, 2> a, Slice<B, 2> b,
                                            Slice<float, 2> a_scales, Slice<float, 2> b_scales) {
  detail::multiply_scaled(c, a, b, a_scales, b_scales);
}

/// `c = a @ b` of 8-bit floats. Each 1x128 of `a` and each 128x128 of `b` has a scale. `b` should
/// be the transpose of a contiguous tensor.
template <detail::Output<2> C, detail::Input<2> A, detail::Input<2> B, detail::Input<2> AScales,
          detail::Input<2> BScales>
  requires detail::Float8Tiles<detail::ElementIn<A>, detail::ElementIn<B>> &&
           detail::SameElements<Tensor<float>, AScales, BScales>
void scaled_gemm(Stream &stream, C &&c, const A &a, const B &b, const AScales &a_scales,
                 const BScales &b_scales) {
  const detail::Call call("scaled_gemm");
  const Index rows = a.extent(0), columns = b.extent(1),
              steps = ceil_div(a.extent(1), detail::scaled_terms);
  call.expect("b", b, {{a.extent(1), columns}});
  call.expect("c", c, {{rows, columns}});
  call.expect("a_scales", a_scales, {{rows, steps}});
  call.expect("b_scales", b_scales, {{steps, ceil_div(columns, detail::scaled_terms)}});
  using R = detail::ElementIn<C>;
  using Left = detail::ElementIn<A>;
  using Right = detail::ElementIn<B>;
  auto launch = [&]<auto Kernel, int M, int N> {
    stream.launch<Kernel>(kc::partition<M, N>(c), a, b.permute(1, 0), a_scales.permute(1, 0),
                          b_scales.permute(1, 0));
  };
  const detail::ScaledProduct product{rows, columns, steps, detail::count_processors(stream),
                                      detail::find_bandwidth(stream)};
  const int chosen = product.choose(detail::shares_loops(stream) && detail::is_aligned(a) &&
                                    detail::is_aligned(b.permute(1, 0)));
  auto launch_if_chosen = [&]<int I> {
    constexpr detail::ScaledTile tile = detail::scaled_tiles[I];
    constexpr int m = tile.rows, n = tile.columns;
    if (I != chosen)
      return;
    if constexpr (tile.sharers == 1)
      launch.template operator()<scaled_gemm_kernel<R, Left, Right, m, n>, m, n>();
    else if constexpr (tile.sharers == detail::ScaledTile::streamed)
      launch.template operator()<detail::streamed_scaled_product<R, Left, Right, m, n>, m, n>();
    else
      launch.template
      operator()<detail::clustered_scaled_product<tile.sharers, R, Left, Right, m, n>, m, n>();
  };
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (launch_if_chosen.template operator()<I>(), ...);
  }(std::make_integer_sequence<int, std::size(detail::scaled_tiles)>());
}

template <class T, class W, int M, int N>
[[kc::tile_kernel]] void gemm_4bit_kernel(TileOut<T, M, N> c, Slice<T, 2> a, Slice<W, 2> words,
                                          Slice<T, 2> scales) {
  c.store(kc::cast<T>(
      detail::add_up_4bit<M, N>(a, words, scales, c.index(0), c.index(1), 0, scales.extent(0))));
}

/// `c = a @ b`, where `b` is `(digit - 8) * scale`. `words` is [k / 8, n], with the first of eight
/// digits in the lowest bits, and `scales` is [k / 128, n].
template <detail::Output<2> C, detail::Input<2> A, detail::Input<2> Words, detail::Input<2> Scales>
  requires detail::SameElements<C, A, Scales> && detail::Real<detail::ElementIn<A>> &&
           (sizeof(detail::ElementIn<A>) == 2) && std::is_integral_v<detail::ElementIn<Words>> &&
           (sizeof(detail::ElementIn<Words>) == 4)
void gemm_4bit(Stream &stream, C &&c, const A &a, const Words &words, const Scales &scales) {
  const detail::Call call("gemm_4bit");
  const Index rows = a.extent(0), columns = words.extent(1),
              steps = ceil_div(a.extent(1), detail::scaled_terms);
  call.expect("words", words, {{ceil_div(a.extent(1), 8), columns}});
  call.expect("scales", scales, {{steps, columns}});
  call.expect("c", c, {{rows, columns}});
  const Index processors = detail::count_processors(stream);
  auto split = [&]<int M, int N>(Index blocks) {
    const Index tiles = kc::max(ceil_div(rows, M) * ceil_div(columns, N), Index{1});
    const Index each =
        kc::max(ceil_div(steps, kc::max(blocks * processors / tiles, Index{1})), Index{2});
    auto shares = stream.allocate<float>(ceil_div(steps, each), 1, rows,
                                         detail::aligned_length<float>(columns));
    stream.launch<KC_DEDUCE(detail::split_4bit_product)>(kc::partition<1, 1, M, N>(shares), a,
                                                         words, scales, each);
    stream.launch<KC_DEDUCE(detail::join_shares)>(kc::partition<1, 1, 512>(call.fold<3>("c", c)),
                                                  shares, detail::Unchanged());
  };
  if (rows <= 16 && detail::shares_loops(stream))
    detail::launch_few_rows(stream, call.fold<2>("c", c), call.fold<2>("a", a),
                            call.fold<2>("words", words), call.fold<2>("scales", scales));
  else if (rows <= 16)
    split.template operator()<16, 128>(2);
  else if (rows <= 64 || 2 * ceil_div(rows, 256) * ceil_div(columns, 128) <= processors)
    split.template operator()<64, 128>(1);
  else
    stream.launch<KC_DEDUCE(gemm_4bit_kernel)>(kc::partition<256, 128>(c), a, words, scales);
}

} // namespace kernels
} // namespace kc
