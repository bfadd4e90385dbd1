// GELU on 16-bit floats, eight to a thread.
#include "../run.h"

KERNEL(256) void gelu_half(kc::Slice<kc::f16> in, kc::DisjointSlice<kc::f16> out) {
  kc::require(in.size() == out.size() && in.size() % 8 == 0);
  const Index i = 8 * kc::index_1d();
  if (i >= in.size())
    return;
  auto v = kc::load_vec<8>(in, i);
  for (int k = 0; k < 8; ++k) {
    const auto x = float(v[k]);
    v[k] = kc::f16(0.5F * x * (1 + kc::fast::tanh(0.7978846F * (x + 0.044715F * x * x * x))));
  }
  kc::store_vec(out, v, i);
}

DRIVER(gelu_half) {
  const Index n = run.size(3000, 1 << 25);
  const auto in = run.random<kc::f16>(-3, 3, n), out = run.zeros<kc::f16>(n);
  run.launch<gelu_half>({{kc::ceil_div(n, 2048)}, {256}}, in, out);
  std::vector<float> got;
  for (const kc::f16 value : run.download(out))
    got.push_back(float(value));
  run.expect(got, 3e-3, [&](Index i) {
    const double x = float(in[i]);
    return x * (1 + std::erf(x / std::sqrt(2.0))) / 2;
  });
}
