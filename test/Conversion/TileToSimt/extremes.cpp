// Tiles at the limits: infinities, NaNs, every 8-bit float, and indices beyond 32 bits.
// RUN: %run %s -O1
#include "check.h"

#include <algorithm>
#include <limits>

using Floats = std::vector<float>;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

const Floats special{0,     -0.0F,  1,      -3,     infinity, -infinity, not_a_number, 3e38F,
                     1e30F, 1e-30F, 1e-38F, 1e-44F, 0.1F,     -7e15F,    0x1p-100F,    0x1p100F};

/// Tells the two zeros apart.
static bool same(float a, float b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

[[kc::tile_kernel]] void pairs(kc::TileOut<float, 16, 16> largest, kc::TileOut<float, 16, 16> ratio,
                               kc::Slice<float> x) {
  const auto a = kc::load<16>(x, 0);
  const auto b = kc::reshape<16, 1>(a);
  largest.store(kc::max(a, b));
  ratio.store(a / b);
}

static void test_pairs(kc::Stream &stream) {
  auto largest = stream.zeros<float>(16, 16), ratio = stream.zeros<float>(16, 16);
  stream.launch<pairs>(largest.partition<16, 16>(), ratio.partition<16, 16>(),
                       stream.upload(special));
  const Floats maxima = stream.download(largest), ratios = stream.download(ratio);
  for (int i = 0; i < 256; ++i) {
    const float a = special[i % 16], b = special[i / 16];
    const std::string operands = test::detail::show(a) + " and " + test::detail::show(b);
    const bool a_wins = std::isnan(a) || a > b || (a == b && std::signbit(b));
    test::check(same(maxima[i], a_wins ? a : b), "the maximum of " + operands);
    const bool is_next =
        std::isfinite(a / b) && a / b != 0 && std::nextafter(ratios[i], a / b) == a / b;
    test::check(same(ratios[i], a / b) || is_next,
                "the ratio of " + operands + " is " + test::detail::show(ratios[i]));
  }
}

[[kc::tile_kernel, kc::warps(2)]] void rows(kc::TileOut<float, 1, 1> largest,
                                            kc::TileOut<int, 1, 1> place, kc::Slice<float, 2> x) {
  const auto row = kc::load<1, 128>(x, kc::tile_idx(0), 0, kc::pad(-infinity));
  largest.store(kc::reduce_max<1>(row));
  place.store(kc::argmax<1>(row));
}

static void test_rows(kc::Stream &stream) {
  Floats x(300, -infinity);
  x[100 + 70] = x[100 + 90] = x[200 + 3] = infinity;
  x[200 + 80] = x[200 + 99] = not_a_number;
  auto largest = stream.zeros<float>(3, 1);
  auto place = stream.zeros<int>(3, 1);
  stream.launch<rows>(largest.partition<1, 1>(), place.partition<1, 1>(), stream.upload(x, 3, 100));
  test::check_near(stream.download(largest), {-infinity, infinity, not_a_number});
  test::check_equal(stream.download(place), {0, 70, 80});
}

template <class T, auto... Mode>
[[kc::tile_kernel]] void product(kc::TileOut<float, 16, 16> c, kc::Slice<float, 2> a,
                                 kc::Slice<float, 2> b) {
  c.store(kc::mma(kc::cast<T>(kc::load_like(a, c)), kc::cast<T>(kc::load_like(b, c)),
                  kc::Tile<float, 16, 16>(), Mode...));
}

template <class T, auto... Mode> void test_product(kc::Stream &stream) {
  Floats a(256, 1), b(256, 2), c(256);
  a[0 * 16 + 1] = a[2 * 16 + 1] = b[9 * 16 + 9] = infinity;
  a[2 * 16 + 5] = -infinity;
  a[11 * 16 + 3] = b[4 * 16 + 14] = not_a_number;
  b[1 * 16 + 6] = 0;
  for (int i = 0; i < 256; ++i)
    for (int k = 0; k < 16; ++k)
      c[i] += a[i / 16 * 16 + k] * b[k * 16 + i % 16];
  auto out = stream.zeros<float>(16, 16);
  stream.launch<product<T, Mode...>>(out.partition<16, 16>(), stream.upload(a, 16, 16),
                                     stream.upload(b, 16, 16));
  test::check_near(stream.download(out), c, 0);
}

template <class T>
[[kc::tile_kernel]] void convert(kc::TileOut<float, 256> widened,
                                 kc::TileOut<std::uint8_t, kc::whole> codes, kc::Slice<float> x) {
  widened.store(kc::cast<float>(kc::bit_cast<T>(kc::cast<std::uint8_t>(kc::iota<0, 256>()))));
  for (kc::Index i = 0; i < kc::ceil_div(x.size(), 256); ++i)
    codes.store(kc::bit_cast<std::uint8_t>(kc::cast<T>(kc::load<256>(x, i))), i);
}

/// Widens every code, and narrows every value and both sides of every boundary between two.
/// `limit` is the code that the largest numbers get.
template <class T> void test_float8(kc::Stream &stream, int mantissa, int bias, int limit) {
  auto value_of = [=](int code) {
    const int exponent = code >> mantissa, fraction = code & ((1 << mantissa) - 1);
    return std::ldexp(static_cast<float>(fraction + (exponent > 0 ? 1 << mantissa : 0)),
                      std::max(exponent, 1) - bias - mantissa);
  };
  Floats x, values(256, not_a_number);
  std::vector<std::uint8_t> codes;
  auto expect = [&](float value, int code) {
    x.insert(x.end(), {value, -value});
    codes.push_back(code);
    codes.push_back(code | 0x80);
  };
  for (int code = 0; code <= limit; ++code) {
    const float middle = (value_of(code) + value_of(code + 1)) / 2;
    expect(value_of(code), code);
    expect(std::nextafter(middle, 0.0F), code);
    expect(middle, std::min(code + code % 2, limit));
    expect(std::nextafter(middle, infinity), std::min(code + 1, limit));
    values[code] = code == limit && std::is_same_v<T, kc::f8e5m2> ? infinity : value_of(code);
    values[code | 0x80] = -values[code];
  }
  expect(1e-44F, 0);
  expect(3e38F, limit);
  expect(infinity, limit);
  expect(not_a_number, 0x7f);

  auto widened = stream.zeros<float>(256);
  auto narrowed = stream.zeros<std::uint8_t>(x.size());
  stream.launch<convert<T>>(widened.partition<256>(), narrowed.partition<kc::whole>(),
                            stream.upload(x));
  test::check_near(stream.download(widened), values, 0);
  test::check_equal(stream.download(narrowed), codes);
}

[[kc::tile_kernel]] void load_far(kc::TileOut<int, 2, 16> out, kc::Slice<int, 2> x, kc::Index row) {
  out.store(kc::load_at<2, 16>(x, row, 0, kc::pad(-1)) +
            kc::load<2, 16>(x, row / 2 + 1, 0, kc::pad(100)));
}

[[kc::tile_kernel]] void store_far(kc::TileOut<std::int8_t, kc::whole> out, kc::Index index) {
  out.store(kc::cast<std::int8_t>(kc::iota<0, 64>()), index);
}

[[kc::tile_kernel]] void copy(kc::TileOut<std::int8_t, 4> out, kc::Slice<std::int8_t> x) {
  out.store(kc::load_like(x, out));
}

static void test_far(kc::Stream &stream) {
  constexpr kc::Index edge = kc::Index{1} << 32;
  const auto x = stream.full(5, 1, 16).broadcast(0, 3 * edge + 1);
  auto out = stream.zeros<int>(2, 1);
  auto load = [&](kc::Index row) {
    stream.launch<load_far>(out.partition<2, 16>(), x, row);
    return stream.download(out);
  };
  test::check_equal(load(edge), {10, 10});
  test::check_equal(load(3 * edge - 2), {10, 105});
  test::check_equal(load(3 * edge), {105, 99});
  test::check_equal(load(4 * edge), {99, 99});
  test::check_equal(load(-edge), {99, 99});
  test::check_equal(load(std::numeric_limits<kc::Index>::max()), {99, 99});
  test::check_equal(load(std::numeric_limits<kc::Index>::min()), {99, 99});

  // Only the pages that are written take up memory on the CPU device.
  auto large = stream.allocate<std::int8_t>(edge + 64);
  auto ends = stream.zeros<std::int8_t>(2);
  stream.launch<store_far>(large.slice(0, 64).partition<kc::whole>(), 0);
  stream.launch<store_far>(large.slice(1, edge + 64).partition<kc::whole>(), edge / 64);
  stream.launch<copy>(ends.partition<4>(), large.slice(9, edge + 64).step(0, edge));
  test::check_equal(stream.download(ends), {9, 8});
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  test_pairs(stream);
  test_rows(stream);
  test_product<kc::f16>(stream);
  test_product<kc::bf16>(stream);
  test_product<float>(stream);
  test_product<float, kc::tf32>(stream);
  test_float8<kc::f8e4m3>(stream, 3, 7, 0x7e);
  test_float8<kc::f8e5m2>(stream, 2, 15, 0x7c);
  test_far(stream);
  return test::finish();
}
