// A layer of a classifier in two tile kernels: a matrix product with a bias, then the library's
// softmax.
#include <kc/kc.h>
#include <kc/kernels/softmax.h>

#include <cmath>
#include <cstdio>
#include <vector>

template <int M, int N>
[[kc::tile_kernel]] void linear(kc::TileOut<float, M, N> y, kc::Slice<kc::f16, 2> x,
                                kc::Slice<kc::f16, 2> w, kc::Slice<float> bias) {
  kc::require(x.extent(1) == w.extent(0) && bias.size() == y.extent(1));
  kc::Tile<float, M, N> sum(0.0f);
  for (kc::Index k = 0; k < kc::ceil_div(x.extent(1), 32); ++k)
    sum = kc::mma(kc::load<M, 32>(x, y.index(0), k), kc::load<32, N>(w, k, y.index(1)), sum);
  y.store(sum + kc::load<N>(bias, y.index(1)));
}

int main() {
  // No size is a multiple of a tile's.
  const int samples = 100, features = 40, classes = 10;
  std::vector<kc::f16> host_x(samples * features), host_w(features * classes);
  std::vector<float> host_bias(classes);
  for (std::size_t i = 0; i < host_x.size(); ++i)
    host_x[i] = kc::f16(std::sin(i));
  for (std::size_t i = 0; i < host_w.size(); ++i)
    host_w[i] = kc::f16(std::cos(3 * i));
  for (int c = 0; c < classes; ++c)
    host_bias[c] = 0.1f * c;

  kc::Stream stream = kc::Device::open().new_stream();
  auto x = stream.upload(host_x, samples, features), w = stream.upload(host_w, features, classes);
  auto bias = stream.upload(host_bias);
  auto scores = stream.allocate<float>(samples, classes);
  auto chances = stream.allocate<float>(samples, classes);
  stream.launch<KC_DEDUCE(linear)>(scores.partition<64, 16>(), x, w, bias);
  kc::kernels::softmax(stream, chances, scores);
  const std::vector<float> got = stream.download(chances);

  for (int s = 0; s < samples; ++s) {
    double powers[classes], total = 0;
    for (int c = 0; c < classes; ++c) {
      double score = host_bias[c];
      for (int f = 0; f < features; ++f)
        score += double(host_x[s * features + f]) * double(host_w[f * classes + c]);
      total += powers[c] = std::exp(score);
    }
    for (int c = 0; c < classes; ++c) {
      if (!(std::abs(got[s * classes + c] - powers[c] / total) < 1e-4)) {
        std::printf("FAILED: sample %d, class %d is %g\n", s, c, got[s * classes + c]);
        return 1;
      }
    }
  }
  std::printf("PASSED: all %d probabilities correct\n", samples * classes);
}
