// A cluster holds rows that are too long for one block.
// RUN: %run %s
// RUN: %kernelc build -I%inputs --sanitize %s -o %t
// RUN: env KC_DEVICE=cpu %t
#include "../../Kernels/Inputs/reference.h"

#include <numeric>
#include <span>

using kc::Slice, kc::TileOut;

template <int Blocks, int Rows, int Width>
[[kc::tile_kernel, kc::spread(Blocks)]] void
centre(TileOut<float, Rows, Width> y, TileOut<int, Rows, 1> best, kc::AtomicSlice<int> runs,
       Slice<float, 2> x, Slice<float> slopes) {
  const auto values = kc::load_like(x, y, kc::pad(-INFINITY));
  const auto place = kc::iota<1, 1, Width>();
  const auto total = kc::reduce_sum<1>(kc::select(place < x.extent(1), values, 0));
  best.store(kc::argmax<1>(values));
  kc::atomic_add(runs, kc::Tile<int, 1>(1), 0);
  y.store(values - total + kc::load_at<Width>(slopes, 5) * kc::cast<float>(place));
}

template <int Blocks, int Rows, int Width> static void check_centre(Index rows, Index columns) {
  const auto x = random_tensor<float>(-1, 1, rows, columns);
  const auto slopes = random_tensor<float>(0, 1e-3, columns + 5);
  auto y = poisoned<float>(rows, columns);
  auto best = poisoned<int>(rows, 1);
  auto runs = stream().zeros<int>(1);
  stream().launch<centre<Blocks, Rows, Width>>(kc::partition<Rows, Width>(y),
                                               kc::partition<Rows, 1>(best), runs, x, slopes);
  Numbers want = numbers(x), places;
  const Numbers factors = numbers(slopes);
  for (Index row = 0; row < rows; ++row) {
    const std::span own = std::span(want).subspan(row * columns, columns);
    places.push_back(static_cast<double>(std::ranges::max_element(own) - own.begin()));
    const double total = std::accumulate(own.begin(), own.end(), 0.0);
    for (Index i = 0; i < columns; ++i)
      own[i] += factors[i + 5] * static_cast<double>(i) - total;
  }
  test::check_near(numbers(y), want, 1e-3);
  test::check_near(numbers(best), places, 0);
  test::check_near(numbers(runs), Numbers{static_cast<double>(kc::ceil_div(rows, Rows))}, 0);
}

/// In place, along a `whole` axis, with a reduction that steers.
[[kc::tile_kernel, kc::spread(2)]] void halve_large(TileOut<float, 1, kc::whole> y) {
  for (Index i = 0; i < kc::ceil_div(y.extent(1), 512); ++i)
    while (kc::reduce_max<1>(y.load<1, 512>(i)).item() > 1)
      y.store(y.load<1, 512>(i) / 2, i);
}

static void check_steering() {
  std::vector<float> values(1300, 1);
  values[3] = 4;
  values[1023] = 2;
  auto y = stream().upload(values).view(1, 1300);
  stream().launch<halve_large>(kc::partition<1, kc::whole>(y));
  Numbers want;
  for (std::size_t i = 0; i < values.size(); ++i)
    want.push_back(values[i] / (i < 512 ? 4.0 : i < 1024 ? 2.0 : 1.0));
  test::check_near(numbers(y), want, 0);
}

/// Its blocks never meet.
[[kc::tile_kernel, kc::spread(2)]] void increment(TileOut<float, 1, 256> y) {
  y.store(y.load() + 1);
}

static void check_without_reduction() {
  auto y = stream().zeros<float>(3, 500);
  stream().launch<increment>(kc::partition<1, 256>(y));
  test::check_near(numbers(y), Numbers(y.size(), 1), 0);
}

int main() {
  check_centre<8, 1, 131072>(2, 100'003);
  check_centre<3, 2, 576>(5, 576);
  check_centre<3, 2, 576>(3, 100);
  check_steering();
  check_without_reduction();

  return test::finish();
}
