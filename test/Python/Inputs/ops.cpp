// The kernels of the Python tests.
#include <kc/kc.h>
#include <kc/kernels/sum.h>

#include <array>
#include <complex>
#include <limits>
#include <stdexcept>
#include <vector>

/// Adds "a" and "b".
[[kc::kernel, kc::block(256)]]
void vecadd(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
  auto i = kc::index_1d();
  if (float *out = c.get_mut(i))
    *out = a[i] + b[i];
}

[[kc::tile_kernel]] void affine(kc::TileOut<float, 8, 32> out, kc::Slice<float, 2> in,
                                float scale = 0.5F, int shift = 3) {
  kc::require(out.extent(0) == in.extent(0) && out.extent(1) == in.extent(1));
  out.store(kc::load_like(in, out) * scale + static_cast<float>(shift));
}

[[kc::kernel]] void gather(kc::DisjointSlice<float> out, kc::Slice<float> table,
                           kc::Slice<int> ids) {
  auto i = kc::index_1d();
  if (float *element = out.get_mut(i))
    *element = table[ids[i]];
}

[[kc::kernel, kc::domain(2)]] static void geometry(kc::DisjointSlice<kc::Index> out) {
  if (kc::block_idx().x + kc::block_idx().y + kc::thread_idx().x + kc::thread_idx().y != 0)
    return;
  out[0] = kc::grid_dim().x;
  out[1] = kc::grid_dim().y;
  out[2] = kc::block_dim().x;
  out[3] = kc::block_dim().y;
}

enum class Mode : std::uint8_t { off, on };

[[kc::kernel]] void echo(kc::DisjointSlice<double> out, bool flag, std::int8_t tiny,
                         std::uint64_t huge, kc::bf16 half, Mode mode) {
  if (kc::index_1d() != 0)
    return;
  out[0] = flag;
  out[1] = tiny;
  out[2] = static_cast<double>(huge);
  out[3] = static_cast<float>(half);
  out[4] = static_cast<int>(mode);
}

struct Blend {
  kc::Slice<float> inputs[2];
  char padding;
  std::array<double, 2> weights;
};

[[kc::kernel]] void blend(kc::DisjointSlice<float> out, Blend how) {
  auto i = kc::index_1d();
  if (float *element = out.get_mut(i))
    *element =
        static_cast<float>(how.inputs[0][i] * how.weights[0] + how.inputs[1][i] * how.weights[1]);
}

namespace waves::phase {

[[kc::kernel]] void turn(kc::DisjointSlice<std::complex<float>> values, std::complex<float> by) {
  if (auto *value = values.get_mut(kc::index_1d()))
    *value *= by;
}

} // namespace waves::phase

template <class T, int Width>
[[kc::tile_kernel]] void axpy(kc::TileOut<T, Width> z, kc::Slice<T> x, T alpha) {
  z.store(kc::load_like(x, z) * alpha + static_cast<T>(Width));
}
template void axpy(kc::TileOut<float, 64>, kc::Slice<float>, float);

/// Races unless `Step` is positive.
template <int Step, class T> [[kc::kernel]] void spread(kc::DisjointSlice<T> out) {
  const kc::Index i = kc::index_1d();
  if (i * Step < out.size())
    out[i * Step] = static_cast<T>(Step);
}

template <class Number, class... T>
[[kc::kernel]] void total(kc::DisjointSlice<double> out, Number halved, kc::Slice<T>... in) {
  auto i = kc::index_1d();
  const Number half = halved / 2;
  if (double *element = out.get_mut(i))
    *element = (static_cast<double>(half) + ... + in[i]);
}

/// Long rows need a temporary tensor.
void row_sums(kc::Stream &stream, kc::Tensor<float> &out, const kc::Tensor<float, 2> &x) {
  kc::kernels::sum(stream, out, x);
}

/// The same, by way of 4 MiB of its own.
void through_scratch(kc::Stream &stream, kc::Tensor<float> &out, const kc::Tensor<float, 2> &x) {
  const auto scratch = stream.zeros<float>(1 << 20);
  kc::kernels::sum(stream, out, x);
}

double size_of(kc::Stream &, const kc::Tensor<float> &x, bool halved = false) {
  return static_cast<double>(x.size()) / (halved ? 2 : 1);
}
bool size_of(kc::Stream &, const kc::Tensor<int, 2> &x) { return x.size() > 0; }

void fill_and_throw(kc::Stream &stream, kc::Tensor<float> out) {
  stream.fill(out, 7);
  throw std::invalid_argument("on purpose");
}

enum class Change : std::uint8_t { assign, swap, narrow, transpose, move, move_back };

void replace(kc::Stream &stream, kc::Tensor<float, 2> &out, Change change) {
  auto other = stream.full(7.0F, out.extent(0), out.extent(1));
  switch (change) {
  case Change::assign:
    out = std::move(other);
    break;
  case Change::swap:
    std::swap(out, other);
    break;
  case Change::narrow:
    out = out.slice(0, 1);
    break;
  case Change::transpose:
    out = out.permute(1, 0);
    break;
  case Change::move:
  case Change::move_back:
    other = std::move(out);
    stream.fill(other, 7);
    if (change == Change::move_back)
      out = std::move(other);
  }
}

/// No schema of PyTorch's can spell these defaults.
void extremes(kc::Stream &stream, kc::Tensor<double> &out, int first = 1,
              std::uint64_t bits = ~0ULL, double least = 5e-324,
              double most = std::numeric_limits<double>::infinity()) {
  stream.copy(
      stream.upload(std::vector<double>{1.0 * first, static_cast<double>(bits), least, most}), out);
}

void takes_text(kc::Stream &, const char *) {}

[[kc::kernel, kc::block(32)]] void number_rows(kc::OffsetSlice<int> starts,
                                               kc::DistinctSlice<int> places,
                                               kc::DisjointSlice<int> out,
                                               kc::OnceSlice<int> first) {
  const kc::Index row = kc::index_1d();
  if (row == 0)
    first.publish(0, 10);
  const int base = first.wait(0);
  if (row + 1 < starts.size())
    for (int k = starts[row]; k < starts[row + 1]; ++k)
      out[places[k]] = base + static_cast<int>(row);
}

template <class I>
[[kc::kernel]] void invert(kc::DistinctSlice<I> places, kc::DisjointSlice<I> out) {
  if (const kc::Index i = kc::index_1d(); i < places.size())
    out[places[i]] = static_cast<I>(i);
}

[[kc::kernel]] void negate(kc::Slice<float> x, kc::DisjointSlice<float> y) {
  kc::may_alias(x, y);
  if (float *own = y.get_mut(kc::index_1d()))
    *own = -x[kc::index_1d()];
}

[[kc::tile_kernel]] void number_groups(kc::RaggedOut<int, 8> out) {
  out.store(kc::Tile<int, 8>(out.group()));
}
