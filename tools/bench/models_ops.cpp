// The kernels of language models, in the plain tile code that a user would write.
#include "tiles.h"

#include <cmath>
#include <numbers>

constexpr float log2e = std::numbers::log2e_v<float>;

/// The gradients of causal attention, in one pass over the queries for each block of keys. All are
/// [heads, tokens, 128], but `logsumexp` and `delta`, which is each row's sum of out * d_out.
[[kc::tile_kernel]] void attention_backward(TileOut<bf16, 1, 128, 128> dk,
                                            TileOut<bf16, 1, 128, 128> dv,
                                            kc::AtomicSlice<float, 3> dq, Slice<bf16, 3> q,
                                            Slice<bf16, 3> k, Slice<bf16, 3> v,
                                            Slice<bf16, 3> d_out, Slice<float, 2> logsumexp,
                                            Slice<float, 2> delta, float scale) {
  const int head = static_cast<int>(dk.index(0)), block = static_cast<int>(dk.index(1));
  const auto keys = load_matrix<128, 128>(k, head, block);
  const auto values = load_matrix<128, 128>(v, head, block);
  Tile<float, 128, 128> d_keys, d_values;
  for (int step = 2 * block; step < kc::ceil_div(q.extent(1), 64); ++step) {
    const auto queries = load_matrix<64, 128>(q, head, step);
    const auto upstream = load_matrix<64, 128>(d_out, head, step);
    const auto scores = kc::mma(keys, kc::transpose(queries), Tile<float, 128, 64>());
    auto weights =
        kc::exp2(scores * (scale * log2e) - kc::load<1, 64>(logsumexp, head, step) * log2e);
    if (step < 2 * block + 2)
      weights = kc::select(kc::iota<0, 128, 1>() + block * 128 <= kc::iota<1, 1, 64>() + step * 64,
                           weights, 0.0F);
    const auto d_weights = kc::mma(values, kc::transpose(upstream), Tile<float, 128, 64>());
    const auto d_scores =
        kc::cast<bf16>(weights * (d_weights - kc::load<1, 64>(delta, head, step)));
    d_values = kc::mma(kc::cast<bf16>(weights), upstream, d_values);
    d_keys = kc::mma(d_scores, queries, d_keys);
    kc::atomic_add(dq, kc::mma(kc::transpose(d_scores), keys, Tile<float, 64, 128>()) * scale, head,
                   kc::iota<0, 64, 1>() + step * 64, kc::iota<1, 1, 128>());
  }
  dk.store(kc::reshape<1, 128, 128>(kc::cast<bf16>(d_keys * scale)));
  dv.store(kc::reshape<1, 128, 128>(kc::cast<bf16>(d_values)));
}

/// One token for each sequence. `q` is [sequences * heads of keys, queries that share them, 128],
/// and the caches are [pages, heads of keys, 16, 128]. All pages are full.
[[kc::tile_kernel]] void paged_decode(TileOut<bf16, 1, 16, 128> out, Slice<bf16, 3> q,
                                      Slice<bf16, 4> k, Slice<bf16, 4> v, Slice<int, 2> pages,
                                      float scale) {
  const int heads = static_cast<int>(k.extent(1)), run = static_cast<int>(out.index(0));
  const auto queries = load_matrix<16, 128>(q, run, 0);
  Tile<float, 16, 1> top(-INFINITY), total;
  Tile<float, 16, 128> sum;
  for (int step = 0; step < pages.extent(1) / 4; ++step) {
    const auto token = kc::iota<0, 64, 1>();
    const auto page = kc::gather(pages, run / heads, step * 4 + (token >> 4));
    auto read = [&](Slice<bf16, 4> cache) {
      return kc::gather(cache, page, run % heads, token & 15, kc::iota<1, 1, 128>());
    };
    const auto scores =
        kc::mma(queries, kc::transpose(read(k)), Tile<float, 16, 64>()) * (scale * log2e);
    const auto new_top = kc::max(top, kc::reduce_max<1>(scores));
    const auto weights = kc::exp2(scores - new_top);
    const auto decay = kc::exp2(top - new_top);
    total = total * decay + kc::reduce_sum<1>(weights);
    sum = kc::mma(kc::cast<bf16>(weights), read(v), sum * decay);
    top = new_top;
  }
  out.store(kc::reshape<1, 16, 128>(kc::cast<bf16>(sum / total)));
}

/// The rows of `x` up to each of `ends` meet that expert's weights. The grid is the tiles of
/// columns by a bound on the tiles of rows.
[[kc::tile_kernel]] void ragged_experts(kc::ScatterSlice<bf16, 2> y, Slice<bf16, 2> x,
                                        Slice<bf16, 3> w, Slice<int> ends) {
  int expert = 0, first = 128 * static_cast<int>(kc::tile_idx(1));
  for (; expert < ends.size() && first >= ends[expert]; ++expert)
    first -= (first - ends[expert]) % 128; // The next expert's tiles start at its first row.
  if (expert == ends.size())
    return;
  Tile<float, 128, 256> sum;
  for (Index k = 0; k < kc::ceil_div(x.extent(1), 64); ++k) {
    const auto weights = kc::reshape<256, 64>(kc::load<1, 256, 64>(w, expert, kc::tile_idx(0), k));
    sum = kc::mma(kc::load_at<128, 64>(x, first, 64 * k), kc::transpose(weights), sum);
  }
  const auto rows = kc::iota<0, 128, 1>() + first;
  kc::scatter(y, kc::cast<bf16>(sum), kc::select(rows < ends[expert], rows, -1),
              kc::iota<1, 1, 256>() + 256 * static_cast<int>(kc::tile_idx(0)));
}

/// `a_scales` is [steps of 128, rows], and `b_scales` has one for each 128x128 of `b`.
[[kc::tile_kernel]] void block_scaled(TileOut<bf16, 128, 256> c, Slice<kc::f8e4m3, 2> a,
                                      Slice<kc::f8e4m3, 2> b, Slice<float, 2> a_scales,
                                      Slice<float, 2> b_scales) {
  Tile<float, 128, 128> sums[2];
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 128); ++k) {
    const auto left = kc::load<128, 128>(a, c.index(0), k);
    const auto by_row = kc::transpose(kc::load<1, 128>(a_scales, k, c.index(0)));
    for (int half = 0; half < 2; ++half) {
      const Index column = 2 * c.index(1) + half;
      sums[half] +=
          kc::mma(left, kc::transpose(kc::load<128, 128>(b, column, k)), Tile<float, 128, 128>()) *
          (by_row * b_scales(column, k));
    }
  }
  c.store(kc::concat<1>(kc::cast<bf16>(sums[0]), kc::cast<bf16>(sums[1])));
}

/// Each word of `w` has the four-bit weights of eight inputs, and each 128 inputs have a scale.
[[kc::tile_kernel]] void four_bit(TileOut<bf16, 256, 128> y, Slice<bf16, 2> x, Slice<int, 2> w,
                                  Slice<bf16, 2> scales) {
  Tile<float, 256, 128> sum;
  for (Index k = 0; k < scales.extent(0); ++k) {
    const auto words = kc::reshape<16, 1, 128>(kc::load<16, 128>(w, k, y.index(1)));
    const auto digits = kc::reshape<128, 128>((words >> 4 * kc::iota<1, 1, 8, 1>()) & 15);
    const auto scale = kc::cast<float>(kc::load<1, 128>(scales, k, y.index(1)));
    sum = kc::mma(kc::load<256, 128>(x, y.index(0), k),
                  kc::cast<bf16>((kc::cast<float>(digits) - 8.0F) * scale), sum);
  }
  y.store(kc::cast<bf16>(sum));
}

/// y += x w'.
[[kc::tile_kernel]] void add_product(TileOut<bf16, 128, 256> y, Slice<bf16, 2> x,
                                     Slice<bf16, 2> w) {
  Tile<float, 128, 256> sum;
  for (Index k = 0; k < kc::ceil_div(x.extent(1), 64); ++k)
    sum = kc::mma(kc::load<128, 64>(x, y.index(0), k),
                  kc::transpose(kc::load<256, 64>(w, y.index(1), k)), sum);
  y.store(kc::cast<bf16>(kc::cast<float>(y.load()) + sum));
}

/// The gradient of each row's cross-entropy.
[[kc::tile_kernel]] void loss_gradient(TileOut<bf16, 1, kc::whole> gradient, Slice<bf16, 2> logits,
                                       Slice<int> targets) {
  constexpr int width = 8192;
  const Index row = gradient.index(0), steps = kc::ceil_div(logits.extent(1), width);
  auto read = [&](Index step) {
    return kc::cast<float>(kc::load<1, width>(logits, row, step, kc::pad(-INFINITY)));
  };
  Tile<float, 1, 1> top(-INFINITY), total;
  for (Index step = 0; step < steps; ++step) {
    const auto part = read(step);
    const auto new_top = kc::max(top, kc::reduce_max<1>(part));
    total = total * kc::exp(top - new_top) + kc::reduce_sum<1>(kc::exp(part - new_top));
    top = new_top;
  }
  const auto logsumexp = top + kc::log(total);
  const int target = targets[row];
  for (int step = 0; step < steps; ++step) {
    const auto is_target = kc::iota<1, 1, width>() + step * width == target;
    gradient.store(kc::cast<bf16>(kc::exp(read(step) - logsumexp) - kc::cast<float>(is_target)),
                   step);
  }
}

/// Adds each row of `x` to the row of `table` that `rows` names.
[[kc::tile_kernel]] void add_rows(kc::AtomicSlice<float, 2> table, Slice<float, 2> x,
                                  Slice<int> rows) {
  kc::atomic_add(table, kc::load<4, 1024>(x, kc::tile_idx(1), kc::tile_idx(0)),
                 kc::reshape<4, 1>(kc::load<4>(rows, kc::tile_idx(1), kc::pad(-1))),
                 kc::iota<1, 1, 1024>() + 1024 * static_cast<int>(kc::tile_idx(0)));
}
