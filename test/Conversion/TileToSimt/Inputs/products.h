// What the tests of matrix products share.
#pragma once

#include "../../../Kernels/Inputs/reference.h"

/// With rows that start on 16 bytes, as the TMA unit needs, whatever their length.
template <class T> kc::Tensor<T, 2> padded(Index rows, Index columns, double limit = 1) {
  const double low = std::is_unsigned_v<T> ? 0 : -limit;
  return random_tensor<T>(low, limit, rows, kc::ceil_div(columns + 1, 16) * 16)
      .slice(1, 0, columns);
}

template <class A, class B> Numbers product(const A &a, const B &b) {
  const Numbers left = numbers(a), right = numbers(b);
  const Index depth = a.extent(1), columns = b.extent(1);
  Numbers want(a.extent(0) * columns);
  for (Index i = 0; i < std::ssize(want); ++i)
    for (Index k = 0; k < depth; ++k)
      want[i] += left[i / columns * depth + k] * right[k * columns + i % columns];
  return want;
}

/// Has `launch` fill a matrix inside a larger one, whose margin must stay as it was.
template <class R, class Launch>
void check_output(Index rows, Index columns, const Numbers &want, double tolerance, Launch launch,
                  test::Location at = test::Location::current()) {
  const Index pitch = kc::ceil_div(columns + 1, 16) * 16;
  auto whole = poisoned<R>(rows + 1, pitch);
  auto inner = whole.slice(0, 0, rows).slice(1, 0, columns);
  launch(inner);
  Numbers framed((rows + 1) * pitch, 77);
  for (Index i = 0; i < rows * columns; ++i)
    framed[i / columns * pitch + i % columns] = want[i];
  test::check_near(numbers(whole), framed, tolerance, at);
}
