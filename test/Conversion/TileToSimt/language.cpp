// Tiles pass through ordinary C++: helpers, lambdas, structs, arrays and every kind of loop.
// RUN: %run %s -O1
#include "check.h"

#include <algorithm>
#include <array>
#include <numeric>

using Row = kc::Tile<int, 64>;
using Ints = std::vector<int>;

static Ints tabulate(int count, auto element) {
  Ints values(count);
  for (int i = 0; i < count; ++i)
    values[i] = element(i);
  return values;
}

struct Range {
  Row low, high;

  void include(const Row &row) { *this = {kc::min(low, row), kc::max(high, row)}; }
  Row width() const { return high - low; }
};

template <int Times> auto repeat(auto step, const Row &row) {
  if constexpr (Times == 0)
    return row;
  else
    return repeat<Times - 1>(step, step(row));
}

[[kc::tile_kernel]] void structs(kc::TileOut<int, 64> out, kc::Slice<int> x, int factor) {
  Range range{Row(1000), Row(-1000)};
  for (kc::Index i = 0; i < x.size() / 64; ++i)
    range.include(kc::load<64>(x, i));
  out.store(repeat<2>([&](const Row &row) { return row * factor; }, range.width()));
}

[[kc::tile_kernel]] void arrays(kc::TileOut<int, 64> out, kc::Slice<int> x, int turns) {
  std::array<Row, 3> rows;
  for (int i = 0; i < 3; ++i)
    rows[i] = kc::load<64>(x, i);
  for (int turn = 0; turn < turns; ++turn) {
    std::swap(rows[0], rows[1]);
    std::swap(rows[1], rows[2]);
  }
  Row digits;
  for (const Row &row : rows)
    digits = digits * 100 + row;
  out.store(digits);
}

[[kc::tile_kernel]] void choices(kc::TileOut<int, 64> out, kc::Slice<int> x, kc::Slice<int> y) {
  Row row = kc::load<64>(out.index(0) % 2 == 0 ? x : y, 0);
  switch (out.index(0)) {
  case 0:
    row += 1;
    [[fallthrough]];
  case 1:
    row = kc::scan_sum<0>(row);
    break;
  case 2:
    return;
  default:
    row = -row;
  }
  out.store(row);
}

[[kc::tile_kernel, kc::warps(2)]] void collatz(kc::TileOut<int, 64> out) {
  Row value = kc::iota<0, 64>() + 1, steps;
  while (kc::any<0>(value > 1).item()) {
    steps += value > 1;
    value = kc::select(value == 1, 1, kc::select(value % 2 == 0, value >> 1, value * 3 + 1));
  }
  out.store(steps);
}

/// Adds up the rows that have an even sum, until one of them has `stop` in it.
[[kc::tile_kernel]] void search(kc::TileOut<int, 64> out, kc::Slice<int> x, int stop) {
  Row total;
  int i = 0;
  do {
    const Row row = kc::load<64>(x, i);
    if (kc::reduce_sum<0>(row).item() % 2 != 0)
      continue;
    total += row;
    if (kc::any<0>(row == stop).item())
      return out.store(total);
  } while (++i < 8);
  out.store(-total);
}

[[kc::tile_kernel, kc::warps(2)]] void
combiners(kc::TileOut<int, 1> divisor, kc::TileOut<unsigned, 256> recurrence, kc::Slice<int> x) {
  const auto values = kc::load<256>(x, 0);
  divisor.store(kc::reduce<0>(values * 6, [](int a, int b) { return std::gcd(a, b); }));
  // Composing functions `a * y + b` is not commutative.
  const auto terms = kc::cast<unsigned>(values);
  recurrence.store(kc::scan<0>(terms | 1, terms, [](auto first, auto then) {
                     return std::pair(first.first * then.first,
                                      first.second * then.first + then.second);
                   }).second);
}

[[kc::tile_kernel]] void callables(kc::TileOut<int, 64> out, kc::Slice<int> x) {
  const int weights[] = {x[0], x[1], x[2]};
  out.store(kc::map(
      [&](int value, int position) {
        int counts[4] = {};
        for (; value != 0; value /= 4)
          ++counts[value & 3];
        return counts[position & 3] * weights[position % 3] + x[position + 64];
      },
      kc::load_like(x, out), kc::iota<0, 64>()));
}

/// Every element takes a ticket, once, although the block has more threads than elements.
[[kc::tile_kernel, kc::warps(4)]] void tickets(kc::AtomicSlice<int> next,
                                               kc::ScatterSlice<int> taken) {
  kc::scatter(taken, 1, kc::atomic_add(next, 1, kc::Tile<int, 8>(0)));
}

template <int Width> [[kc::tile_kernel]] void twice(kc::TileOut<int, Width> out, kc::Slice<int> x) {
  out.store(kc::load_like(x, out) * 2);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  const Ints x = test::random<int>(512);
  const auto input = stream.upload(x);
  auto out = stream.zeros<int>(64);
  auto expect = [&](auto element, test::Location at = test::Location::current()) {
    test::check_equal(stream.download(out), tabulate(64, element), at);
  };

  stream.launch<structs>(out.partition<64>(), input.slice(0, 192), 3);
  expect([&](int i) {
    const auto [low, high] = std::minmax({x[i], x[i + 64], x[i + 128]});
    return 9 * (high - low);
  });

  stream.launch<arrays>(out.partition<64>(), input, 4);
  expect([&](int i) { return x[i + 64] * 10000 + x[i + 128] * 100 + x[i]; });

  auto four = stream.full(7, 256);
  stream.launch<choices>(four.partition<64>(), input, input.slice(64, 128));
  test::check_equal(stream.download(four), tabulate(256, [&](int i) {
                      return i < 128   ? std::reduce(&x[i / 64 * 64], &x[i + 1], i < 64 ? i + 1 : 0)
                             : i < 192 ? 7
                                       : -x[i - 128];
                    }));

  stream.launch<collatz>(out.partition<64>());
  expect([](int i) {
    int steps = 0;
    for (int value = i + 1; value > 1; ++steps)
      value = value % 2 == 0 ? value / 2 : value * 3 + 1;
    return steps;
  });

  // Row r holds r, and row 2 has an odd sum.
  const auto rows = stream.upload(tabulate(512, [](int i) { return i / 64 + (i == 130); }));
  stream.launch<search>(out.partition<64>(), rows, 4);
  expect([](int) { return 1 + 3 + 4; });
  stream.launch<search>(out.partition<64>(), rows, 2);
  expect([](int) { return -26; });

  auto divisor = stream.zeros<int>(1);
  auto recurrence = stream.zeros<unsigned>(256);
  stream.launch<combiners>(divisor.partition<1>(), recurrence.partition<256>(), input);
  test::check_equal(stream.download(divisor), {6});
  std::vector<unsigned> terms(x.begin(), x.begin() + 256);
  for (int i = 1; i < 256; ++i)
    terms[i] += terms[i - 1] * (x[i] | 1);
  test::check_equal(stream.download(recurrence), terms);

  stream.launch<callables>(out.partition<64>(), input);
  expect([&](int i) {
    int count = 0;
    for (int value = x[i]; value != 0; value /= 4)
      count += value % 4 == i % 4;
    return count * x[i % 3] + x[i + 64];
  });

  auto next = stream.zeros<int>(1);
  out = stream.zeros<int>(64);
  stream.launch<tickets>(kc::Grid{3, 2}, next, out);
  expect([](int i) { return i < 3 * 2 * 8; });

  const Ints chained =
      kc::call<KC_DEDUCE(twice)>(kc::zeros<int>(500).partition<32>(), kc::upload(x))
          .then([](auto doubled, auto spare) {
            return kc::call<KC_DEDUCE(twice)>(kc::partition<128>(std::move(spare)),
                                              std::move(doubled).unpartition());
          })
          .first()
          .unpartition()
          .to_host()
          .sync_on(stream);
  test::check_equal(chained, tabulate(512, [&](int i) { return i < 500 ? 4 * x[i] : 0; }));
  return test::finish();
}
