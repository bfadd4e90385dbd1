// RUN: %run %s
#include "../../Kernels/Inputs/reference.h"

#include <cstring>

using kc::Slice, kc::TileOut;

[[kc::tile_kernel]] void recast(TileOut<std::uint8_t, 2, 96> bytes,
                                TileOut<std::uint64_t, 2, 8> longs, Slice<std::uint32_t, 2> x) {
  bytes.store(kc::bit_cast<std::uint8_t>(kc::load<2, 24>(x, 0, 0)));
  longs.store(kc::bit_cast<std::uint64_t>(kc::load<2, 16>(x, 0, 0)));
}

[[kc::tile_kernel]] void unpack(TileOut<int, 1, 16> plain, TileOut<int, 8, 2> with_sign,
                                TileOut<float, 1, 16> floats, Slice<int, 2> x) {
  const auto words = kc::load<1, 2>(x, 0, 0);
  plain.store(kc::unpack<kc::u4>(words));
  with_sign.store(kc::unpack<kc::i4, 0>(words));
  floats.store(kc::unpack<kc::f4e2m1>(words));
}

[[kc::tile_kernel]] void order(TileOut<int, 2, 256> places, TileOut<float, 2, 8> largest,
                               TileOut<int, 2, 8> sources, Slice<float, 2> x) {
  const auto values = kc::load_like(x, places);
  places.store(kc::sort(values).second);
  const auto [top, from] = kc::top_k<8>(values);
  largest.store(top);
  sources.store(from);
}

[[kc::tile_kernel]] void draw(TileOut<float, 64> out, kc::Philox generator) {
  out.store(kc::map([=](int place) { return generator.uniform(place); }, kc::iota<0, 64>()));
}

static void test_bit_cast() {
  const auto x = random_tensor<std::uint32_t>(0, 4e9, 2, 24);
  auto bytes = poisoned<std::uint8_t>(2, 96);
  auto longs = poisoned<std::uint64_t>(2, 8);
  stream().launch<recast>(bytes.partition<2, 96>(), longs.partition<2, 8>(), x);
  test::check(std::memcmp(stream().download(bytes).data(), stream().download(x).data(), 192) == 0);
  test::check(std::memcmp(stream().download(longs).data(),
                          stream().download(x.slice(1, 0, 16)).data(), 128) == 0);
}

static void test_unpack() {
  auto plain = poisoned<int>(1, 16), with_sign = poisoned<int>(8, 2);
  auto floats = poisoned<float>(1, 16);
  stream().launch<unpack>(
      plain.partition<1, 16>(), with_sign.partition<8, 2>(), floats.partition<1, 16>(),
      stream().upload(std::vector{0x76543210, static_cast<int>(0xfedcba98)}, 1, 2));
  test::check_equal(numbers(plain), Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
  test::check_equal(numbers(with_sign),
                    Numbers{0, -8, 1, -7, 2, -6, 3, -5, 4, -4, 5, -3, 6, -2, 7, -1});
  test::check_equal(numbers(floats),
                    Numbers{0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6});
}

static void test_order() {
  std::vector<float> values;
  for (const int value : test::random<int>(512, -40, 40))
    values.push_back(static_cast<float>(value));
  values[300] = values[290] = NAN;
  auto places = poisoned<int>(2, 256), sources = poisoned<int>(2, 8);
  auto largest = poisoned<float>(2, 8);
  stream().launch<order>(places.partition<2, 256>(), largest.partition<2, 8>(),
                         sources.partition<2, 8>(), stream().upload(values, 2, 256));
  Numbers rising, top, from;
  for (const int first : {0, 256}) {
    std::vector<int> row(256);
    std::iota(row.begin(), row.end(), 0);
    auto key = [&](int place) {
      return std::isnan(values[first + place]) ? INFINITY : values[first + place];
    };
    std::ranges::sort(row, std::less(), [&](int place) { return std::pair(key(place), place); });
    rising.insert(rising.end(), row.begin(), row.end());
    std::ranges::sort(row, std::less(), [&](int place) { return std::pair(-key(place), place); });
    for (int i = 0; i < 8; ++i) {
      from.push_back(row[i]);
      top.push_back(values[first + row[i]]);
    }
  }
  test::check_equal(numbers(places), rising);
  test::check_equal(numbers(sources), from);
  test::check_near(numbers(largest), top, 0);
}

int main() {
  test_bit_cast();
  test_unpack();
  test_order();
  auto drawn = poisoned<float>(64);
  stream().launch<draw>(drawn.partition<64>(), kc::Philox{7});
  test::check_equal(numbers(drawn), numbers(kc::random_uniform<float>(7, 64).sync_on(stream())));
  return test::finish();
}
