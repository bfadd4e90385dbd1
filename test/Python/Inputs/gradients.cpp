#include <kc/kc.h>

[[kc::kernel]] void pick(kc::DisjointSlice<float> y, kc::Slice<float> x, kc::Slice<int> places,
                         float factor = 1) {
  const auto i = kc::index_1d();
  if (float *out = y.get_mut(i))
    *out = factor * x[places[i]] * x[places[i]];
}

[[kc::kernel]] void pick_backward(kc::Slice<float> d_y, kc::AtomicSlice<float> d_x,
                                  kc::Slice<float> x, kc::Slice<int> places, float factor) {
  if (const kc::Index i = kc::index_1d(); i < d_y.size())
    d_x[places[i]].fetch_add(2 * factor * x[places[i]] * d_y[i]);
}

template <int Width, class T>
[[kc::tile_kernel]] void twice(kc::TileOut<T, Width> y, kc::Slice<T> x) {
  y.store(2 * kc::load_like(x, y));
}
