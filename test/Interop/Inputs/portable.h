// The functions of functions.h that both languages spell alike.
#include "functions.h"

#include <cmath>

// NOLINTBEGIN(misc-definitions-in-headers)
DEVICE Small swapped(Small value) { return {value.high, static_cast<char>(value.low)}; }

DEVICE Point scaled(Point point, float by) { return {point.x * by, point.y * by, point.z * by}; }

DEVICE Large reversed(Large value, signed char bias) {
  Large result{};
  for (int i = 0; i < 5; ++i)
    result.weights[i] = value.weights[4 - i] + bias;
  return result;
}

DEVICE float norm_of(const float *values, int count) {
  float sum = 0;
  for (int i = 0; i < count; ++i)
    sum += values[i] * values[i];
  return powf(sum, 0.5F);
}
// NOLINTEND(misc-definitions-in-headers)
