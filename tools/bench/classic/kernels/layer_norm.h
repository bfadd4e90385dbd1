// Normalises each row, and applies a gain and a bias.
#include "../run.h"

KERNEL(256)
void layer_norm(kc::Slice<float, 2> in, kc::Slice<float> gain, kc::Slice<float> bias,
                kc::DisjointSlice<float, 2> out) {
  kc::Shared<float, 8> partial;
  const Index row = kc::block_idx().x, cols = in.extent(1);
  const int t = kc::thread_idx().x;
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for (Index c = t; c < cols; c += 256)
      sum += term(in(row, c));
    sum = kc::warp::sum(sum);
    if (t % 32 == 0)
      partial[t / 32] = sum;
    kc::sync_threads();
    sum = kc::warp::Group<8>::sum(partial[t % 8]);
    kc::sync_threads();
    return sum / float(cols);
  };
  const float mean = mean_of([](float v) { return v; });
  const float scale =
      kc::fast::rsqrt(mean_of([&](float v) { return (v - mean) * (v - mean); }) + 1e-5F);
  for (Index c = t; c < cols; c += 256)
    out(row, c) = (in(row, c) - mean) * scale * gain[c] + bias[c];
}

DRIVER(layer_norm) {
  const Index rows = run.size(3, 8192), cols = run.size(600, 4096);
  const auto in = run.random(-1, 3, rows, cols), out = run.zeros(rows, cols);
  const auto gain = run.random(0, 2, cols), bias = run.random(-1, 1, cols);
  run.launch<layer_norm>({{rows}, {256}}, in, gain, bias, out);
  run.expect(out, 1e-4, [&](Index i) {
    const Index first = i - i % cols;
    const double mean = sum_of(first, first + cols, [&](Index j) { return in[j]; }) / double(cols);
    const double squares =
        sum_of(first, first + cols, [&](Index j) { return (in[j] - mean) * (in[j] - mean); });
    return (in[i] - mean) / std::sqrt(squares / double(cols) + 1e-5) * gain[i % cols] +
           bias[i % cols];
  });
}
