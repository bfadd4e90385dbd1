// Both passes of the norms, on a shape for each tile that the library can choose.
// RUN: %run %s
#include "Inputs/reference.h"

using namespace kc::kernels;
using kc::f16;

constexpr float epsilon = 0.25F;

struct Expected {
  Numbers out, d_x, d_weight, d_bias;
};

static double mean(const Numbers &row) { return total(row) / static_cast<double>(row.size()); }

static double mean_product(const Numbers &a, const Numbers &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

/// LayerNorm's bias is its weight.
static Expected differentiate(bool centres, const Numbers &x, const Numbers &weight,
                              const Numbers &d_out) {
  const auto columns = static_cast<Index>(weight.size());
  Expected expected{{}, {}, Numbers(columns), Numbers(columns)};
  for (Index start = 0; start < static_cast<Index>(x.size()); start += columns) {
    Numbers row(x.begin() + start, x.begin() + start + columns), weighted(columns);
    const double centre = centres ? mean(row) : 0;
    for (double &value : row)
      value -= centre;
    const double deviation = std::sqrt(mean_product(row, row) + epsilon);
    for (Index i = 0; i < columns; ++i) {
      row[i] /= deviation;
      weighted[i] = d_out[start + i] * weight[i];
      expected.d_weight[i] += d_out[start + i] * row[i];
      expected.d_bias[i] += d_out[start + i];
      expected.out.push_back((row[i] + (centres ? 1 : 0)) * weight[i]);
    }
    const double shift = centres ? mean(weighted) : 0, slope = mean_product(weighted, row);
    for (Index i = 0; i < columns; ++i)
      expected.d_x.push_back((weighted[i] - shift - row[i] * slope) / deviation);
  }
  return expected;
}

template <bool Centres> static void check_norm(Index rows, Index columns) {
  const auto x = random_tensor<f16>(-1, 3, rows, columns),
             d_out = random_tensor<f16>(-1, 2, rows, columns);
  const auto weight = random_tensor<f16>(-2, 2, columns);
  auto out = poisoned<f16>(rows, columns), d_x = poisoned<f16>(rows, columns);
  auto statistics = poisoned<float>(rows, Centres ? 2 : 1);
  auto d_weight = poisoned<float>(columns), d_bias = poisoned<float>(columns);
  const Expected expected = differentiate(Centres, numbers(x), numbers(weight), numbers(d_out));
  if constexpr (Centres) {
    layer_norm(stream(), out, statistics, x, weight, weight, epsilon);
    layer_norm_backward(stream(), d_x, d_weight, d_bias, x, weight, statistics, d_out);
    test::check_near(numbers(d_bias), expected.d_bias, 1e-3);
  } else {
    rms_norm(stream(), out, statistics, x, weight, epsilon);
    rms_norm_backward(stream(), d_x, d_weight, x, weight, statistics, d_out);
  }
  test::check_near(numbers(out), expected.out, 1e-3);
  test::check_near(numbers(d_x), expected.d_x, 1e-3);
  test::check_near(numbers(d_weight), expected.d_weight, 1e-3);
}

static void check_norms(Index rows, std::initializer_list<Index> widths) {
  for (const Index columns : widths) {
    check_norm<false>(rows, columns);
    check_norm<true>(rows, columns);
  }
}

int main() {
  // The choice goes by the rows for each multiprocessor.
  const Index processors = kc::detail::count_processors(stream());
  check_norms(1, {1, 99, 512, 1535, 4104, 8192, 8200, 16387});
  check_norms(3, {129, 1027, 2056, 7001, 9000, 13001, 16387});
  check_norms(3 * processors - 1, {407, 1000, 5120, 7001, 8192, 8193, 9688, 13001, 16387});
  check_norms(7 * processors - 1, {65, 255, 265, 1289, 1536, 2051, 2304, 4099});
  check_norms(35 * processors - 1, {64, 104, 129, 136, 256, 296, 511, 513, 896, 4104});
  check_norms(49 * processors - 1, {63, 127, 255});
  // Rows that are too long for a tile: in two steps of one run, and in several runs.
  check_norms(35, {16392});
  check_norms(131, {16392});
  check_norms(0, {100, 16392});
  return test::finish();
}
