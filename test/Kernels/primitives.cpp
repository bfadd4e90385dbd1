// RUN: %run %s
#include "Inputs/reference.h"

#include <functional>

using namespace kc::kernels;

// Around the edges of tiles, and enough of those for a look-back to pass a whole warp's worth.
constexpr Index sizes[] = {0, 1, 33, 7680, 8193, 300'001};

template <class K, class V>
static void check_sort(Index size, double low, double high, Direction direction) {
  const std::vector<K> keys = test::random<K>(size, low, high);
  std::vector<V> order(size);
  std::iota(order.begin(), order.end(), V());
  const auto given = stream().upload(keys);
  const auto places = stream().upload(order);
  std::ranges::sort(order, [&](V a, V b) {
    return keys[a] == keys[b] ? a < b : (keys[a] < keys[b]) == (direction == Direction::ascending);
  });
  std::vector<K> sorted;
  sorted.reserve(size);
  for (const V place : order)
    sorted.push_back(keys[place]);

  auto out = poisoned<K>(size);
  if constexpr (std::is_same_v<K, unsigned> || std::is_same_v<K, double>) {
    sort(stream(), out, given, direction);
  } else {
    auto values = poisoned<V>(size);
    sort(stream(), out, values, given, places, direction);
    test::check_equal(stream().download(values), order);
  }
  test::check_equal(stream().download(out), sorted);
}

static void check_sorts() {
  for (const Index size : sizes)
    check_sort<unsigned, int>(size / 4 + size % 4, 0, 0x1p32, Direction::ascending);
  check_sort<float, int>(9000, -1e9, 1e9, Direction::descending);
  check_sort<double, int>(5000, -1, 1, Direction::ascending);
  check_sort<std::int8_t, int>(20'000, -128, 128, Direction::ascending);

  auto keys = stream().upload(std::vector{0.0F, -INFINITY, 2.0F, -0.0F, NAN, -1.0F});
  const kc::Distinct<int> order = argsort<int>(stream(), keys);
  test::check_equal(stream().download(order.view()), std::vector{1, 5, 3, 0, 2, 4});

  auto own = stream().upload(std::vector{3U, 1U << 31, 2U, 256U});
  sort(stream(), own, own);
  test::check_equal(stream().download(own), std::vector{2U, 3U, 256U, 1U << 31});
  check_refused("the extents of 'out'", [&] { sort(stream(), poisoned<unsigned>(3), own); });
}

template <class R, class T> static void check_scan(Index rows, Index columns) {
  const auto x = random_tensor<T>(-100, 100, rows, columns);
  auto out = poisoned<R>(rows, columns);
  scan(stream(), out, x);
  test::check_equal(numbers(out), for_rows(x, [](Numbers row) {
                      std::partial_sum(row.begin(), row.end(), row.begin());
                      return row;
                    }));
}

static void check_scans() {
  check_scan<int, int>(1, 300'001);
  check_scan<int, int>(3, 40'960);
  check_scan<Index, std::int8_t>(2, 50'001);

  auto ones = stream().full(1, 1, 50'000);
  scan(stream(), ones, ones);
  test::check_equal(stream().download(ones).back(), 50'000);

  const kc::Offsets<Index> offsets =
      offsets_of(stream(), stream().upload(std::vector{2U, 0U, ~0U, 1U}));
  test::check_equal(stream().download(offsets.view()),
                    std::vector<Index>{0, 2, 2, 0x1'0000'0001, 0x1'0000'0002});
}

static void check_select() {
  for (const Index size : sizes) {
    const int limit = size == 8193 ? 100 : 30;
    auto keep = [limit](int value) { return value < limit; };
    std::vector<int> values = test::random<int>(size);
    auto out = poisoned<int>(size);
    auto count = poisoned<Index>(1);
    select(stream(), out, count, stream().upload(values), keep);
    std::erase_if(values, std::not_fn(keep));
    test::check_equal(stream().download(count)[0], std::ssize(values));
    values.resize(size, 77);
    test::check_equal(stream().download(out), values);
  }
}

static void check_histogram() {
  for (const Index bins : {1, 300, 10'000}) {
    const std::vector<int> values = test::random<int>(30'011, -5, static_cast<double>(bins) + 5);
    std::vector<int> expected(bins);
    for (const int value : values)
      if (value >= 0 && value < bins)
        ++expected[value];
    auto counts = poisoned<int>(bins);
    histogram(stream(), counts, stream().upload(values));
    test::check_equal(stream().download(counts), expected);
  }
  auto signs = poisoned<Index>(2);
  histogram(stream(), signs, stream().upload(std::vector{-1.5F, 2.0F, 3.0F}),
            [](float x) { return x > 0 ? 1 : 0; });
  test::check_equal(stream().download(signs), std::vector<Index>{1, 2});
  histogram(stream(), signs, stream().zeros<int>(0));
  test::check_equal(stream().download(signs), std::vector<Index>{0, 0});
}

int main() {
  check_sorts();
  check_scans();
  check_select();
  check_histogram();
  return test::finish();
}
