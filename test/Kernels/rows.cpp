// RUN: %run %s
#include "Inputs/reference.h"

using namespace kc::kernels;

// Each kind of tile, and rows that fit in none. With few short rows, the launch is brief.
constexpr Index shapes[][2] = {{19, 3},    {33, 128},  {17, 250},  {3, 400},    {6, 781},
                               {301, 100}, {141, 256}, {71, 504},  {45, 1000},  {61, 600},
                               {3, 2048},  {3, 4096},  {3, 5000},  {3, 9000},   {3, 13001},
                               {3, 20008}, {3, 40000}, {3, 70001}, {1, 140000}, {0, 5}};

template <class X> static void check_softmax(const X &x) {
  auto out = poisoned<float>(x.extent(0), x.extent(1));
  softmax(stream(), out, x);
  // Scaled to about 1, where the tolerance means something.
  const auto scale = static_cast<double>(x.extent(1));
  Numbers got = numbers(out);
  for (double &value : got)
    value *= scale;
  test::check_near(got, for_rows(x, [&](Numbers row) {
                     const double peak = std::ranges::max(row);
                     for (double &value : row)
                       value = std::exp(value - peak);
                     const double sum = total(row);
                     for (double &value : row)
                       value *= scale / sum;
                     return row;
                   }));
}

static void test_softmax() {
  for (const auto [rows, columns] : shapes) {
    auto x = random_tensor<float>(-205, -200, rows, columns);
    if (rows > 2) {
      stream().fill(x.slice(1, 2).slice(1, 0, columns - 2), -INFINITY);
      stream().fill(x.slice(2, 3), -INFINITY);
    }
    check_softmax(x);
  }
  // Ties at the ends of the range, differences that overflow, and a spread of a few last bits.
  constexpr float largest = std::numeric_limits<float>::max();
  for (const Index columns : {100, 5000, 70001}) {
    auto x = random_tensor<float>(-largest, largest, 4, columns);
    stream().fill(x.slice(1, 2), -largest);
    stream().fill(x.slice(2, 3).step(1, 3), largest);
    stream().copy(random_tensor<float>(1e7, 1e7 + 5, 1, columns), x.slice(3, 4));
    check_softmax(x);
  }
  check_softmax(random_tensor<float>(-5, 5, 300, 9).permute(1, 0));
  check_refused("softmax: the extents of 'out' are [2, 3, 4], but must be [2, 3, 5]",
                [] { softmax(stream(), poisoned<float>(2, 3, 4), poisoned<float>(2, 3, 5)); });
}

constexpr float epsilon = 0.25F;

static Numbers normalise(Numbers row, const Numbers &weight, const Numbers &bias = {}) {
  const auto count = static_cast<double>(row.size());
  const double mean = bias.empty() ? 0 : total(row) / count;
  double variance = 0;
  for (const double value : row)
    variance += (value - mean) * (value - mean) / count;
  for (std::size_t i = 0; i < row.size(); ++i)
    row[i] =
        (row[i] - mean) / std::sqrt(variance + epsilon) * weight[i] + (bias.empty() ? 0 : bias[i]);
  return row;
}

template <class Out, class X> static void check_norms(Out &&out, const X &x) {
  const Index columns = x.extent(X::rank - 1);
  const auto weight = random_tensor<kc::f16>(-2, 2, columns);
  const auto bias = random_tensor<kc::f16>(-1, 1, columns);
  const Numbers w = numbers(weight), b = numbers(bias);
  rms_norm(stream(), out, x, weight, epsilon);
  test::check_near(numbers(out), for_rows(x, [&](auto row) { return normalise(row, w); }), 1e-3);
  layer_norm(stream(), out, x, weight, bias, epsilon);
  test::check_near(numbers(out), for_rows(x, [&](auto row) { return normalise(row, w, b); }), 1e-3);
}

static void check_norm_kernels() {
  const auto x = random_tensor<float>(-1, 3, 5, 100), weight = random_tensor<float>(-2, 2, 1, 100);
  auto out = poisoned<float>(5, 100);
  const auto row = weight.view(100);
  const Numbers w = numbers(weight);
  stream().launch<KC_DEDUCE(rms_norm_kernel)>(out.partition<2, 128>(), x, row, epsilon);
  test::check_near(numbers(out), for_rows(x, [&](auto own) { return normalise(own, w); }), 1e-5);
  stream().launch<KC_DEDUCE(layer_norm_kernel)>(out.partition<2, 128>(), x, row, row, epsilon);
  test::check_near(numbers(out), for_rows(x, [&](auto own) { return normalise(own, w, w); }), 1e-5);
}

static void test_norms() {
  check_norm_kernels();
  for (const auto [rows, columns] : shapes)
    check_norms(poisoned<kc::f16>(rows, columns), random_tensor<kc::f16>(-1, 3, rows, columns));
  // The squares overflow an f16, and the mean dwarfs the spread.
  check_norms(poisoned<kc::f16>(2, 3, 101).slice(2, 1, 101),
              random_tensor<kc::f16>(1000, 1004, 2, 3, 200).step(2, 2));
  // The squares of all rows but the first overflow a float.
  for (const Index columns : {100, 3000, 4096, 20008, 40000}) {
    auto x = random_tensor<float>(-1e38, 1e38, 3, columns);
    stream().copy(random_tensor<float>(-1, 3, 1, columns), x.slice(0, 1));
    check_norms(poisoned<float>(3, columns), x);
  }
  // The first element, from which LayerNorm measures the others, is far from their mean.
  for (const Index columns : {1000, 4096}) {
    auto x = random_tensor<float>(-1, 1, 2, columns);
    stream().fill(x.slice(0, 1).slice(1, 0, 1), 1e4F);
    check_norms(poisoned<float>(2, columns), x);
  }
  check_refused("rms_norm: the extents of 'weight' are [4], but must be [5]", [] {
    rms_norm(stream(), poisoned<kc::f16>(5), poisoned<kc::f16>(5), poisoned<kc::f16>(4));
  });
}

int main() {
  test_softmax();
  test_norms();
  return test::finish();
}
