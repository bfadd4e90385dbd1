#include <kc/kc.h>

#include <optional>

using kc::Slice, kc::Tensor, kc::TileOut, std::optional;

[[kc::kernel]] void shift(kc::DisjointSlice<float> y, Slice<float> x,
                          optional<Slice<float>> bias = std::nullopt,
                          optional<kc::DisjointSlice<float>> copy = {}) {
  const auto i = kc::index_1d();
  if (i >= y.size())
    return;
  y[i] = x[i] + (bias ? (*bias)[i] : 0);
  if (copy)
    (*copy)[i] = x[i];
}

struct Pair {
  optional<Slice<float>> first, second;
};

[[kc::kernel]] void careless(kc::DisjointSlice<float> y, Pair pair) {
  y[kc::index_1d()] = (*pair.second)[0];
}

/// `y = x * weight`
[[kc::tile_kernel]] void weigh(TileOut<float, 64> y, Slice<float> x,
                               optional<Slice<float>> weight = std::nullopt) {
  auto values = kc::load_like(x, y);
  if (weight)
    values *= kc::load_like(*weight, y);
  y.store(values);
}

[[kc::tile_kernel]] void weigh_backward(TileOut<float, 64> d_x,
                                        optional<TileOut<float, 64>> d_weight, Slice<float> x,
                                        optional<Slice<float>> weight, Slice<float> d_y) {
  auto upstream = kc::load_like(d_y, d_x);
  if (d_weight)
    d_weight->store(upstream * kc::load_like(x, d_x));
  if (weight)
    upstream *= kc::load_like(*weight, d_x);
  d_x.store(upstream);
}

template <class T, class B = T>
[[kc::tile_kernel]] void add(TileOut<T, 64> y, Slice<T> x, optional<Slice<B>> bias = std::nullopt) {
  auto values = kc::load_like(x, y);
  if (bias)
    values += kc::cast<T>(kc::load_like(*bias, y));
  y.store(values);
}

int shift_on_host(kc::Stream &stream, Tensor<float> &y, optional<Tensor<float>> &copy,
                  const Tensor<float> &x, const optional<Tensor<float>> &bias = std::nullopt) {
  stream.launch<shift>(kc::cover(y.size()), y, x, bias, copy);
  return (bias ? 1 : 0) + (copy ? 2 : 0);
}

void invent(kc::Stream &stream, optional<Tensor<float>> &out) { out = stream.zeros<float>(3); }
