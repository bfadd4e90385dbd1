// Steps of conjugate gradients on a CSR matrix, in one launch.
#include "../run.h"

KERNEL(256)
void conjugate_gradients(kc::Slice<int> starts, kc::Slice<int> columns, kc::Slice<float> values,
                         kc::DisjointSlice<float> x, kc::DisjointSlice<float> residual,
                         kc::DisjointSlice<float> direction, kc::DisjointSlice<float> image,
                         kc::DisjointSlice<float, 2> parts, kc::Slice<float> b, int steps) {
  const Index size = x.size(), blocks = kc::grid_dim().x, threads = blocks * 256;
  kc::require(starts.size() == size + 1 && columns.size() == values.size() && b.size() == size);
  kc::require(residual.size() == size && direction.size() == size && image.size() == size);
  kc::require(parts.extent(0) == 2 && parts.extent(1) == blocks);
  auto grid_sum = [&](int slot, float own) {
    const float part = kc::block_sum(own);
    if (kc::thread_idx().x == 0)
      parts(slot, kc::block_idx().x) = part;
    kc::sync_grid();
    float sum = 0;
    for (Index block = kc::thread_idx().x; block < blocks; block += 256)
      sum += parts(slot, block);
    return kc::block_sum(sum);
  };

  float own = 0;
  for (Index i = kc::index_1d(); i < size; i += threads) {
    x[i] = 0;
    residual[i] = direction[i] = b[i];
    own += b[i] * b[i];
  }
  float norm = grid_sum(0, own);
  for (int step = 0; step < steps; ++step) {
    own = 0;
    for (Index i = kc::index_1d(); i < size; i += threads) {
      float sum = 0;
      for (int k = starts[i], end = starts[i + 1]; k < end; ++k)
        sum += values[k] * direction[columns[k]];
      image[i] = sum;
      own += sum * direction[i];
    }
    const float length = norm / grid_sum(1, own);
    own = 0;
    for (Index i = kc::index_1d(); i < size; i += threads) {
      x[i] += length * direction[i];
      const float left = residual[i] -= length * image[i];
      own += left * left;
    }
    const float next_norm = grid_sum(0, own);
    for (Index i = kc::index_1d(); i < size; i += threads)
      direction[i] = residual[i] + next_norm / norm * direction[i];
    norm = next_norm;
    kc::sync_grid();
  }
}

#ifdef __CUDACC__
template <> inline constexpr bool kc::waits_for_grid<conjugate_gradients> = true;
#endif

DRIVER(conjugate_gradients) {
  const Index width = run.size(20, 2048), size = width * width, blocks = run.size(2, 4 * 128);
  std::vector<int> starts{0}, columns;
  std::vector<float> values;
  for (Index i = 0; i < size; ++i) {
    for (const Index j : {i - width, i - 1, i, i + 1, i + width}) {
      if (j >= 0 && j < size) {
        columns.push_back(int(j));
        values.push_back(i == j ? 6 : -1);
      }
    }
    starts.push_back(int(columns.size()));
  }
  const Index entries = starts.back();
  const auto x = run.zeros(size), b = run.random(-1, 1, size);
  run.launch<conjugate_gradients>({{blocks}, {256}}, run.upload(starts, size + 1),
                                  run.upload(columns, entries), run.upload(values, entries), x,
                                  run.zeros(size), run.zeros(size), run.zeros(size),
                                  run.zeros(Index{2}, blocks), b, 14);
  const std::vector<float> solution = run.download(x);
  run.expect(*b.host, 1e-4, [&](Index i) {
    return sum_of(starts[i], starts[i + 1],
                  [&](Index k) { return values[k] * solution[columns[k]]; });
  });
}
