#include <kc/kc.h>

[[kc::kernel, kc::block(256)]]
void accumulate(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
  auto i = kc::index_1d();
  if (float *out = c.get_mut(i))
    *out += a[i] + b[i];
}

[[kc::tile_kernel]] void accumulate_tiles(kc::Slice<float> a, kc::Slice<float> b,
                                          kc::TileOut<float, 256> c) {
  c.store(c.load() + kc::load_like(a, c) + kc::load_like(b, c));
}

template <class T, int Width>
[[kc::tile_kernel]] void accumulate_any(kc::Slice<T> a, kc::Slice<T> b, kc::TileOut<T, Width> c) {
  c.store(c.load() + kc::load_like(a, c) + kc::load_like(b, c));
}
template void accumulate_any(kc::Slice<float>, kc::Slice<float>, kc::TileOut<float, 256>);

void accumulate_from_host(kc::Stream &stream, const kc::Tensor<float> &a,
                          const kc::Tensor<float> &b, kc::Tensor<float> &c) {
  stream.launch<accumulate>(kc::cover(c.size()), a, b, c);
}
