// The gradients of attention. One kernel owns the queries and another the keys, and each computes
// the weights again, so that nothing is added by atomics.
//
// A score's gradient is `weight * (d_out . value - delta)`, where `delta` is its query's `d_out .
// out`.
#pragma once

#include <kc/kernels/attention.h>

namespace kc {
namespace detail {

template <int Keys, class T, int Queries, int Size, class... Length>
[[kc::tile_kernel, kc::fastest_form_only]] void
attention_query_gradients(TileOut<T, 1, 1, Queries, Size> d_q, TileOut<float, 1, 1, Queries> deltas,
                          Slice<T, 4> q, Slice<T, 4> k, Slice<T, 4> v, Slice<T, 4> out,
                          Slice<float, 3> logsumexp, Slice<T, 4> d_out, float scale, Sight sight,
                          Slice<Length>... lengths) {
  require_attention<Size>(q, k, v, scale);
  const VisibleKeys<Queries, Keys> visible(q, k, sight, lengths...);
  auto own = [&](Slice<T, 4> x) { return kc::reshape<Queries, Size>(kc::load_like(x, d_q)); };
  const auto queries = own(q), upstream = own(d_out);
  const auto delta = kc::reduce_sum<1>(kc::cast<float>(upstream) * kc::cast<float>(own(out)));
  deltas.store(kc::reshape<1, 1, Queries>(delta));
  const auto offset = kc::reshape<Queries, 1>(kc::load_like(logsumexp, deltas)) * log2_e;
  Tile<float, Queries, Size> sum;
  visible.for_each([&]<bool IsRagged>(int i) {
    auto key = load_head<Keys, Size>(k, d_q.index(0), visible.head, i);
    const auto value = load_head<Keys, Size>(v, d_q.index(0), visible.head, i);
    const auto scores = kc::mma(queries, kc::transpose(key), Tile<float, Queries, Keys>());
    const auto d_weights = kc::mma(upstream, kc::transpose(value), Tile<float, Queries, Keys>());
    const auto d_scores = visible.template mask<IsRagged>(
        i, kc::exp2(scores * (scale * log2_e) - offset) * (d_weights - delta), 0);
    if constexpr (IsRagged)
      key = visible.without_absent(key, i);
    sum = kc::mma(kc::cast<T>(d_scores), key, sum);
  });
  d_q.store(kc::reshape<1, 1, Queries, Size>(kc::cast<T>(sum * scale)));
}

/// Its scores are transposed, with a row for each key. Queries of padding add zeros. If the outputs
/// have more heads than `k`, each takes a part of the heads of `q` that share one.
template <int Queries, bool HasWindow, class R, class T, int Keys, int Size, class... Length>
[[ kc::tile_kernel, kc::fastest_form_only, kc::warps(Queries < 64 ? 4 : 8) ]] void
attention_key_gradients(TileOut<R, 1, 1, Keys, Size> d_k, TileOut<R, 1, 1, Keys, Size> d_v,
                        Slice<T, 4> q, Slice<T, 4> k, Slice<T, 4> v, Slice<float, 3> logsumexp,
                        Slice<float, 3> deltas, Slice<T, 4> d_out, float scale, Sight sight,
                        Slice<Length>... lengths) {
  require_attention<Size>(q, k, v, scale);
  kc::require(d_k.extent(1) >= k.extent(1) && d_k.extent(1) <= q.extent(1) &&
              d_k.extent(2) == k.extent(2));
  const Index batch = d_k.index(0);
  const auto heads = unsigned(d_k.extent(1));
  const Index key_head = unsigned(d_k.index(1)) / (heads / unsigned(k.extent(1)));
  const int group = int(unsigned(q.extent(1)) / heads), queries = int(q.extent(2));
  const int keys = count_keys(k.extent(2), batch, lengths...), first_key = int(d_k.index(2)) * Keys;
  // The first query that sees the tile's first key. Each later key is seen one query later.
  const int own = first_key + queries - keys, first_query = sight.causal ? own : -Keys;
  // And the first that no longer does.
  const int past = limit(Index{own} + sight.window + Keys, queries + Queries + Keys) - Keys;
  const int begin = limit(first_query, queries) / Queries,
            end = ((HasWindow ? limit(past + Keys - 1, queries) : queries) + Queries - 1) / Queries;
  const auto key = load_head<Keys, Size>(k, batch, key_head, d_k.index(2));
  const auto value = load_head<Keys, Size>(v, batch, key_head, d_k.index(2));
  Tile<float, Keys, Size> key_sum, value_sum;
  for (int member = 0; member < group; ++member)
    for (int i = begin; i < end; ++i) {
      const int head = int(d_k.index(1)) * group + member;
      auto by_query = [&](Slice<float, 3> x) {
        return kc::reshape<1, Queries>(kc::load<1, 1, Queries>(x, batch, head, i));
      };
      const auto query = load_head<Queries, Size>(q, batch, head, i);
      const auto upstream = load_head<Queries, Size>(d_out, batch, head, i);
      const auto scores = kc::mma(key, kc::transpose(query), Tile<float, Keys, Queries>());
      auto weights = kc::exp2(scores * (scale * log2_e) - by_query(logsumexp) * log2_e);
      const auto key_row = kc::iota<0, Keys, 1>();
      const auto query_column = kc::iota<1, 1, Queries>();
      if (i * Queries < first_query + Keys)
        weights = kc::select(key_row + (first_query - i * Queries) <= query_column, weights, 0);
      if (HasWindow && (i + 1) * Queries > past)
        weights = kc::select(key_row + (past - i * Queries) > query_column, weights, 0);
      value_sum = kc::mma(kc::cast<T>(weights), upstream, value_sum);
      const auto d_weights = kc::mma(value, kc::transpose(upstream), Tile<float, Keys, Queries>());
      key_sum = kc::mma(kc::cast<T>(weights * (d_weights - by_query(deltas))), query, key_sum);
    }
  auto finish = [&](Tile<float, Keys, Size> sum) {
    if constexpr (sizeof...(Length) > 0)
      sum = kc::select(kc::iota<0, Keys, 1>() < keys - first_key, sum, 0);
    return kc::reshape<1, 1, Keys, Size>(kc::cast<R>(sum));
  };
  d_k.store(finish(key_sum * scale));
  d_v.store(finish(value_sum));
}

/// Each head of the outputs is the sum of `parts` consecutive ones.
template <class T, int Keys, int Size>
[[kc::tile_kernel, kc::fastest_form_only]] void
add_key_gradients(TileOut<T, 1, 1, Keys, Size> d_k, TileOut<T, 1, 1, Keys, Size> d_v,
                  Slice<float, 4> key_parts, Slice<float, 4> value_parts, Index parts) {
  Tile<float, 1, 1, Keys, Size> key_sum, value_sum;
  for (Index part = 0; part < parts; ++part) {
    auto load = [&](Slice<float, 4> x) {
      return kc::load<1, 1, Keys, Size>(x, tile_idx(0), tile_idx(1) * parts + part, tile_idx(2), 0);
    };
    key_sum += load(key_parts);
    value_sum += load(value_parts);
  }
  d_k.store(kc::cast<T>(key_sum));
  d_v.store(kc::cast<T>(value_sum));
}

/// Among how many runs to share the `group` of heads that see a tile of keys, if there are too few
/// `tiles` for the device. The costs are counted in queries.
inline Index count_group_parts(Index group, Index tiles, Index queries, bool causal,
                               Index processors) {
  constexpr Index start = 128, partial_sums = 384;
  auto cost = [&](Index parts) {
    // A block takes a long causal run together with a short one.
    const Index runs = causal ? 2 : 1;
    return ceil_div(tiles * parts, runs * processors) *
           (group / parts * queries + runs * (start + (parts > 1 ? partial_sums : 0)));
  };
  Index best = 1;
  for (Index parts = 2; parts <= group; ++parts)
    if (group % parts == 0 && cost(parts) < cost(best))
      best = parts;
  return best;
}

template <class T, class... Lengths>
void launch_attention_backward(Stream &stream, Tensor<T, 4> &d_q, Tensor<T, 4> &d_k,
                               Tensor<T, 4> &d_v, const auto &q, const auto &k, const auto &v,
                               const auto &out, const auto &logsumexp, const auto &d_out,
                               const kernels::AttentionOptions &options,
                               const Lengths &...lengths) {
  const char *name = "attention_backward";
  const Index widest = check_attention(name, out, q, k, v, lengths...);
  const Call call(name);
  call.expect("logsumexp", logsumexp, extents_of(q));
  call.expect("d_out", d_out, extents_of(out));
  call.expect("d_q", d_q, extents_of(q));
  call.expect("d_k", d_k, extents_of(k));
  call.expect("d_v", d_v, extents_of(v));
  if (q.extent(3) == 0 || v.extent(3) == 0) {
    // The outputs would then be cut into different numbers of pieces.
    fail(Errc::contract, "%s: a head has no elements", name);
  }
  const float scale = scale_of(options, q.extent(3));
  const Sight sight = sight_of(options);
  if (q.size() == 0 || k.size() == 0) {
    for (Tensor<T, 4> *gradient : {&d_q, &d_k, &d_v})
      stream.fill(*gradient, T());
    return;
  }
  auto deltas = stream.allocate<float>(q.extent(0), q.extent(1), q.extent(2));
  const auto queries = aligned(stream, q), keys = aligned(stream, k), values = aligned(stream, v),
             upstream = aligned(stream, d_out);
  AlignedOutput<T, 4> to_q(stream, d_q), to_k(stream, d_k), to_v(stream, d_v);
  // Each kernel owns `Own` of its queries or keys, and takes a step of the others at a time.
  auto launch = [&]<int Own, int KeyStep, int QueryStep, int Size> {
    stream.launch<attention_query_gradients<KeyStep, T, Own, Size, ElementIn<Lengths>...>>(
        kc::partition<1, 1, Own, Size>(to_q.get()), kc::partition<1, 1, Own>(deltas), queries, keys,
        values, aligned(stream, out), logsumexp, upstream, scale, sight, lengths...);
    auto launch_keys = [&]<bool HasWindow, class R>(Tensor<R, 4> &for_k, Tensor<R, 4> &for_v) {
      stream.launch<
          attention_key_gradients<QueryStep, HasWindow, R, T, Own, Size, ElementIn<Lengths>...>>(
          kc::partition<1, 1, Own, Size>(for_k), kc::partition<1, 1, Own, Size>(for_v), queries,
          keys, values, logsumexp, deltas, upstream, scale, sight, lengths...);
    };
    if (sight.window < k.extent(2))
      return launch_keys.template operator()<true>(to_k.get(), to_v.get());
    // The smallest tiles are many anyway.
    if constexpr (QueryStep >= 64) {
      const Index parts = count_group_parts(q.extent(1) / k.extent(1),
                                            k.extent(0) * k.extent(1) * ceil_div(k.extent(2), Own),
                                            q.extent(2), sight.causal, count_processors(stream));
      if (parts > 1) {
        auto allocate = [&](const Tensor<T, 4> &like) {
          return stream.allocate<float>(k.extent(0), k.extent(1) * parts, k.extent(2),
                                        like.extent(3));
        };
        auto key_parts = allocate(to_k.get()), value_parts = allocate(to_v.get());
        launch_keys.template operator()<false>(key_parts, value_parts);
        return stream.launch<add_key_gradients<T, 16, Size>>(
            kc::partition<1, 1, 16, Size>(to_k.get()), kc::partition<1, 1, 16, Size>(to_v.get()),
            key_parts, value_parts, parts);
      }
    }
    launch_keys.template operator()<false>(to_k.get(), to_v.get());
  };
  const bool large = takes_large_tiles(stream);
  // The longest steps leave no registers for lengths.
  constexpr int long_step = sizeof...(Lengths) == 0 ? 128 : 64;
  if (widest <= 64 && large)
    launch.template operator()<128, long_step, 64, 64>();
  else if (widest <= 64)
    launch.template operator()<128, 64, 64, 64>();
  else if (widest <= 96 && large)
    launch.template operator()<128, long_step, 64, 96>();
  else if (widest <= 128 && large)
    launch.template operator()<128, 64, 64, 128>();
  else if (widest <= 128)
    launch.template operator()<64, 32, 32, 128>();
  else if (large)
    launch.template operator()<64, 64, 64, 256>();
  else
    launch.template operator()<32, 32, 32, 256>();
  for (AlignedOutput<T, 4> *gradient : {&to_q, &to_k, &to_v})
    gradient->finish();
}

template <class DQ, class DK, class DV, class... In>
concept AttentionGradients = Output<DQ, 4> && Output<DK, 4> && Output<DV, 4> &&
                             (Input<In, 4> && ...) && AttentionOperands<DQ, DK, DV, In...>;

} // namespace detail

namespace kernels {

/// `out` and `logsumexp` are what `attention` gave with the same options.
template <class DQ, class DK, class DV, class Q, class K, class V, class Out, detail::Logsumexp L,
          class DOut>
  requires detail::AttentionGradients<DQ, DK, DV, Q, K, V, Out, DOut>
void attention_backward(Stream &stream, DQ &&d_q, DK &&d_k, DV &&d_v, const Q &q, const K &k,
                        const V &v, const Out &out, const L &logsumexp, const DOut &d_out,
                        const AttentionOptions &options = {}) {
  detail::launch_attention_backward(stream, d_q, d_k, d_v, q, k, v, out, logsumexp, d_out, options);
}

/// The keys and values past a sequence's length get gradients of zero.
template <class DQ, class DK, class DV, class Q, class K, class V, class Out, detail::Logsumexp L,
          class DOut, detail::SequenceLengths Lengths>
  requires detail::AttentionGradients<DQ, DK, DV, Q, K, V, Out, DOut>
void attention_backward(Stream &stream, DQ &&d_q, DK &&d_k, DV &&d_v, const Q &q, const K &k,
                        const V &v, const Out &out, const L &logsumexp, const DOut &d_out,
                        const Lengths &lengths, const AttentionOptions &options = {}) {
  detail::launch_attention_backward(stream, d_q, d_k, d_v, q, k, v, out, logsumexp, d_out, options,
                                    lengths);
}

} // namespace kernels
} // namespace kc
