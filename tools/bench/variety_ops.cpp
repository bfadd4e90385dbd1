// Kernels of many shapes, written plainly and with no hints, as a user first would.
#include "tiles.h"

#include <algorithm>
#include <cmath>

/// 3x3 with a border of zeros. `x` is [images, height, width, channels], and `w` is [9, outputs,
/// channels].
[[kc::tile_kernel]] void convolution(TileOut<bf16, 1, 8, 16, 256> y, Slice<bf16, 4> x,
                                     Slice<bf16, 3> w) {
  Tile<float, 128, 256> sum;
  for (int tap = 0; tap < 9; ++tap)
    for (Index k = 0; k < kc::ceil_div(x.extent(3), 64); ++k) {
      const auto pixels = kc::load_at<1, 8, 16, 64>(x, y.index(0), y.index(1) * 8 + tap / 3 - 1,
                                                    y.index(2) * 16 + tap % 3 - 1, k * 64);
      const auto weights = kc::reshape<256, 64>(kc::load<1, 256, 64>(w, tap, y.index(3), k));
      sum = kc::mma(kc::reshape<128, 64>(pixels), kc::transpose(weights), sum);
    }
  y.store(kc::reshape<1, 8, 16, 256>(kc::cast<bf16>(sum)));
}

/// Causal, without a softmax, in chunks of 64 tokens. All are [heads, tokens, 128].
[[kc::tile_kernel]] void linear_attention(TileOut<bf16, 1, kc::whole, 128> out, Slice<bf16, 3> q,
                                          Slice<bf16, 3> k, Slice<bf16, 3> v) {
  const Index head = out.index(0);
  Tile<float, 128, 128> state;
  for (Index chunk = 0; chunk < kc::ceil_div(q.extent(1), 64); ++chunk) {
    const auto queries = load_matrix<64, 128>(q, head, chunk),
               keys = load_matrix<64, 128>(k, head, chunk),
               values = load_matrix<64, 128>(v, head, chunk);
    const auto scores =
        kc::select(kc::iota<0, 64, 1>() >= kc::iota<1, 1, 64>(),
                   kc::mma(queries, kc::transpose(keys), Tile<float, 64, 64>()), 0.0F);
    const auto earlier = kc::mma(queries, kc::cast<bf16>(state), Tile<float, 64, 128>());
    out.store(
        kc::reshape<1, 64, 128>(kc::cast<bf16>(kc::mma(kc::cast<bf16>(scores), values, earlier))),
        0, chunk, 0);
    state = kc::mma(kc::transpose(keys), values, state);
  }
}

/// Each query sees itself and the `window - 1` keys before it, whose scores fall with their
/// distance.
[[kc::tile_kernel]] void window_attention(TileOut<bf16, 1, 128, 128> out, Slice<bf16, 3> q,
                                          Slice<bf16, 3> k, Slice<bf16, 3> v, Slice<float> slopes,
                                          int window, float scale) {
  const Index head = out.index(0);
  const int block = static_cast<int>(out.index(1));
  const auto queries = load_matrix<128, 128>(q, head, block);
  const float slope = slopes[head];
  Tile<float, 128, 1> top(-1e30F), total;
  Tile<float, 128, 128> sum;
  for (int j = std::max(block * 128 - window + 1, 0) / 128; j <= block; ++j) {
    const auto distance = kc::iota<0, 128, 1>() + (block - j) * 128 - kc::iota<1, 1, 128>();
    auto scores =
        kc::mma(queries, kc::transpose(load_matrix<128, 128>(k, head, j)), Tile<float, 128, 128>());
    scores = kc::select(distance >= 0 && distance < window,
                        scores * scale - kc::cast<float>(distance) * slope, -INFINITY);
    const auto new_top = kc::max(top, kc::reduce_max<1>(scores));
    const auto weights = kc::exp2(scores - new_top);
    const auto decay = kc::exp2(top - new_top);
    total = total * decay + kc::reduce_sum<1>(weights);
    sum = kc::mma(kc::cast<bf16>(weights), load_matrix<128, 128>(v, head, j), sum * decay);
    top = new_top;
  }
  out.store(kc::reshape<1, 128, 128>(kc::cast<bf16>(sum / total)));
}

/// The left matrix is `blocks` of 128x64. Those of a row run from one of `starts` to the next, and
/// lie at `columns`.
[[kc::tile_kernel]] void block_sparse(TileOut<bf16, 128, 256> c, Slice<bf16, 3> blocks,
                                      Slice<int> starts, Slice<int> columns, Slice<bf16, 2> b) {
  Tile<float, 128, 256> sum;
  for (int i = starts[c.index(0)]; i < starts[c.index(0) + 1]; ++i)
    sum = kc::mma(load_matrix<128, 64>(blocks, i, 0), kc::load<64, 256>(b, columns[i], c.index(1)),
                  sum);
  c.store(kc::cast<bf16>(sum));
}

/// x w' + (x down') up', for an update of rank 32.
[[kc::tile_kernel]] void low_rank(TileOut<bf16, 128, 256> y, Slice<bf16, 2> x, Slice<bf16, 2> w,
                                  Slice<bf16, 2> down, Slice<bf16, 2> up) {
  Tile<float, 128, 256> sum;
  Tile<float, 128, 32> narrow;
  for (Index k = 0; k < kc::ceil_div(x.extent(1), 64); ++k) {
    const auto left = kc::load<128, 64>(x, y.index(0), k);
    sum = kc::mma(left, kc::transpose(kc::load<256, 64>(w, y.index(1), k)), sum);
    narrow = kc::mma(left, kc::transpose(kc::load<32, 64>(down, 0, k)), narrow);
  }
  y.store(kc::cast<bf16>(
      kc::mma(kc::cast<bf16>(narrow), kc::transpose(kc::load<256, 32>(up, y.index(1), 0)), sum)));
}

/// Bytes, with a scale for each row of `x` and of `w`.
[[kc::tile_kernel]] void quantized(TileOut<bf16, 128, 256> y, Slice<std::int8_t, 2> x,
                                   Slice<std::int8_t, 2> w, Slice<float> x_scales,
                                   Slice<float> w_scales) {
  Tile<int, 128, 256> sum;
  for (Index k = 0; k < kc::ceil_div(x.extent(1), 128); ++k)
    sum = kc::mma(kc::load<128, 128>(x, y.index(0), k),
                  kc::transpose(kc::load<256, 128>(w, y.index(1), k)), sum);
  y.store(kc::cast<bf16>(kc::cast<float>(sum) *
                         kc::reshape<128, 1>(kc::load<128>(x_scales, y.index(0))) *
                         kc::load<256>(w_scales, y.index(1))));
}

/// Sums the rows of `table` that each row of `ids` names.
[[kc::tile_kernel]] void embedding_bag(TileOut<bf16, 1, 256> y, Slice<bf16, 2> table,
                                       Slice<int, 2> ids) {
  Tile<float, 16, 256> sum;
  const auto columns = kc::iota<1, 1, 256>() + static_cast<int>(y.index(1)) * 256;
  for (Index k = 0; k < kc::ceil_div(ids.extent(1), 16); ++k)
    sum += kc::cast<float>(kc::gather(
        table, kc::reshape<16, 1>(kc::load<1, 16>(ids, y.index(0), k, kc::pad(-1))), columns));
  y.store(kc::cast<bf16>(kc::reduce_sum<0>(sum)));
}
