// Optional slices and outputs, in both tracks.
// RUN: %run %s --arch=sm_90a
#include "check.h"

#include <optional>

using kc::Errc, kc::f16, kc::Form, kc::Slice, kc::Tensor, kc::TileOut, std::nullopt, std::optional;

static kc::Stream stream = kc::Device::open().new_stream();

template <class T, int Rank> static void check_all(const Tensor<T, Rank> &got, float want) {
  test::check_equal(stream.download(got), std::vector(got.size(), want));
}

[[kc::kernel]] void shift(kc::DisjointSlice<float> y, optional<Slice<float>> bias,
                          optional<kc::AtomicSlice<int>> count) {
  if (bias)
    kc::require(bias->size() == y.size());
  const auto i = kc::index_1d();
  if (float *own = y.get_mut(i)) {
    *own = bias ? (*bias)[i] : -1;
    if (count)
      (*count)[0].fetch_add(1);
  }
}

static void test_simt() {
  auto y = stream.zeros<float>(100), bias = stream.full(3.0F, 100);
  auto count = stream.zeros<int>(1);
  const kc::Cover cover = kc::cover(100);
  stream.launch<shift>(cover, y, nullopt, nullopt);
  check_all(y, -1);
  stream.launch<shift>(cover, y, bias, count);
  check_all(y, 3);

  optional<Tensor<int>> maybe_count = count.view();
  const optional<Tensor<float>> no_bias, some_bias = bias.view();
  const auto prepared = kc::prepare<shift>(stream.device(), cover);
  stream.capture([&] { stream.launch(prepared, y, no_bias, maybe_count); }).replay(stream);
  check_all(y, -1);
  maybe_count.reset();
  stream.launch<shift>(cover, y, some_bias, maybe_count);
  check_all(y, 3);
  test::check_equal(stream.download(count), {200});

  // What an empty one has held before does not count.
  optional<Slice<float>> stale = y;
  stale.reset();
  stream.launch<shift>(cover, y, stale, nullopt);
  check_all(y, -1);

  const optional<Tensor<float>> same = y.slice(0, test::opaque(100));
  test::check_throws(Errc::alias, "overlaps 'bias'",
                     [&] { stream.launch<shift>(cover, y, same, nullopt); });
  test::check_throws(Errc::contract, "bias of extents [99], no count",
                     [&] { stream.launch<shift>(cover, y, bias.slice(0, 99), nullopt); });
  test::check_throws(Errc::moved, "'bias'",
                     [&] { stream.launch<shift>(cover, y, Tensor<float>(), nullopt); });
}

[[kc::tile_kernel]] void product(TileOut<float, 64, 64> c, optional<TileOut<float, 64, 64>> copy,
                                 Slice<f16, 2> a, optional<Slice<float, 2>> residual) {
  kc::Tile<float, 64, 64> sum;
  for (kc::Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<64, 64>(a, c.index(0), k), kc::load<64, 64>(a, k, c.index(1)), sum);
  if (copy)
    copy->store(sum);
  if (residual)
    sum += kc::load_like(*residual, c);
  c.store(sum);
}

template <class T>
[[kc::tile_kernel]] void add(TileOut<T, 1024> y, optional<Slice<std::type_identity_t<T>>> x) {
  if (x)
    y.store(y.load() + kc::load_like(*x, y));
}

static void test_tiles() {
  auto c = stream.zeros<float>(256, 256), copy = stream.zeros<float>(256, 256);
  const auto a = stream.full(f16(1), 256, 256);
  const auto residual = stream.full(2.0F, 256, 256);
  stream.launch<product>(c.partition<64, 64>(), copy.partition<64, 64>(), a, residual);
  const Form fastest = kc::last_form();
  test::check(fastest == Form::tma || stream.device().properties().arch < 90);
  check_all(c, 258);
  check_all(copy, 256);
  stream.launch<product>(c.partition<64, 64>(), nullopt, a, nullopt);
  test::check(kc::last_form() == fastest);
  check_all(c, 256);
  test::check_throws(Errc::contract, "'copy' has [2, 4]", [&] {
    stream.launch<product>(c.partition<64, 64>(), copy.slice(0, 128).partition<64, 64>(), a,
                           nullopt);
  });

  auto y = stream.zeros<float>(3000);
  stream.launch<KC_DEDUCE(add)>(y.partition<1024>(), stream.full(5.0F, 3000));
  stream.launch<KC_DEDUCE(add)>(y.partition<1024>(), nullopt);
  test::check(kc::last_form() == Form::dense);
  check_all(y, 5);
}

/// The optional output has the most axes, and the first one may go unused.
template <int Sharers, bool StoresFirst>
[[kc::tile_kernel, kc::split(Sharers)]] void
count_products(TileOut<float, 128, 128> c, optional<TileOut<float, 128, 128, 1>> deep,
               kc::AtomicSlice<float> total, Slice<f16, 2> a) {
  kc::Tile<float, 128, 128> sum;
  for (kc::Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<128, 64>(a, 0, k), kc::load<64, 128>(a, k, 0), sum);
  if (StoresFirst)
    c.store(sum);
  if (deep)
    deep->store(kc::reshape<128, 128, 1>(sum));
  kc::atomic_add(total, kc::Tile<float, 1>(1), 0);
}

template <int Sharers, bool StoresFirst> static void test_grid_of_absent_output() {
  auto c = stream.zeros<float>(256, 384);
  auto deep = stream.zeros<float>(256, 384, 1);
  auto runs = stream.zeros<float>(1);
  const auto a = stream.full(f16(1), 256, 256);
  constexpr auto kernel = count_products<Sharers, StoresFirst>;
  stream.launch<kernel>(c.partition<128, 128>(), nullopt, runs, a);
  check_all(c, StoresFirst ? 256 : 0);
  check_all(runs, 6);
  stream.launch<kernel>(c.partition<128, 128>(), deep.partition<128, 128, 1>(), runs, a);
  check_all(deep, 256);
  check_all(runs, 12);
}

[[kc::tile_kernel]] void careless_load(TileOut<float, 64> y, optional<Slice<float>> x) {
  y.store(kc::load_like(*x, y));
}
[[kc::kernel]] void careless_store(Slice<int> wanted, optional<kc::ScatterSlice<float>> y) {
  if (wanted[0] != 0)
    y->store(1, 0);
}

/// Last, since a failure in a kernel costs a GPU its context.
static void test_empty_ones() {
  auto y = stream.zeros<float>(64);
  stream.launch<careless_store>(kc::Grid(), stream.zeros<int>(1), nullopt);
  stream.sync();
  test::check_throws(Errc::bounds, "an optional slice was used, but it is empty", [&] {
    stream.launch<careless_load>(y.partition<64>(), nullopt);
    stream.sync();
  });
  if (stream.device().is_gpu())
    return;
  test::check_throws(Errc::bounds, "an optional slice was used, but it is empty", [&] {
    stream.launch<careless_store>(kc::Grid(), stream.full(1, 1), nullopt);
    stream.sync();
  });
}

int main() {
  test_simt();
  test_tiles();
  test_grid_of_absent_output<1, true>();
  test_grid_of_absent_output<1, false>();
  test_grid_of_absent_output<2, true>();
  test_empty_ones();
  return test::finish();
}
