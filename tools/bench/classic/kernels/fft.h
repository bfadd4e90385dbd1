// A 512-point Stockham FFT for each block, with a butterfly for each thread.
#include "../run.h"

KERNEL(256)
void fft(kc::Slice<kc::f32x2> roots, kc::Slice<kc::f32x2, 2> in,
         kc::DisjointSlice<kc::f32x2, 2> out) {
  kc::require(roots.size() == 256 && in.extent(1) == 512 && out.extent(1) == 512);
  kc::Shared<kc::f32x2, 512> s;
  const int t = kc::thread_idx().x;
  const Index row = kc::block_idx().x;
  s[t] = in(row, t);
  s[t + 256] = in(row, t + 256);
  for (int span = 1; span < 512; span *= 2) {
    const int k = t & (span - 1);
    const kc::f32x2 w = roots[k * (256 / span)];
    kc::sync_threads();
    const kc::f32x2 a = s[t], b = s[t + 256];
    const float re = b[0] * w[0] - b[1] * w[1], im = b[0] * w[1] + b[1] * w[0];
    kc::sync_threads();
    s[2 * (t - k) + k] = {a[0] + re, a[1] + im};
    s[2 * (t - k) + k + span] = {a[0] - re, a[1] - im};
  }
  kc::sync_threads();
  out(row, t) = s[t];
  out(row, t + 256) = s[t + 256];
}

DRIVER(fft) {
  const Index rows = run.size(2, 1 << 14);
  const auto angle = [](Index k) { return -2 * M_PI * double(k) / 512; };
  std::vector<kc::f32x2> roots(256), signal(rows * 512);
  for (int k = 0; k < 256; ++k)
    roots[k] = {float(std::cos(angle(k))), float(std::sin(angle(k)))};
  for (kc::f32x2 &sample : signal)
    sample = {float(run.uniform()), float(run.uniform())};
  const auto out = run.zeros<kc::f32x2>(rows, 512);
  run.launch<fft>({{rows}, {256}}, run.upload(roots, 256), run.upload(signal, rows, 512), out);
  std::vector<float> parts;
  for (const kc::f32x2 &value : run.download(out))
    parts.insert(parts.end(), {value[0], value[1]});
  run.expect(parts, 1e-4, [&](Index i) {
    return sum_of(0, 512, [&](Index j) {
      const kc::f32x2 x = signal[i / 1024 * 512 + j];
      const double turn = angle(i / 2 % 512 * j), c = std::cos(turn), s = std::sin(turn);
      return i % 2 == 0 ? x[0] * c - x[1] * s : x[0] * s + x[1] * c;
    });
  });
}
