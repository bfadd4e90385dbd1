// What the library's tests share.
#pragma once

#include "check.h"

#include <kc/kernels.h>

#include <algorithm>
#include <numeric>

using kc::Index;
using Numbers = std::vector<double>;

inline kc::Stream &stream() {
  static kc::Stream opened = kc::Device::open().new_stream();
  return opened;
}

template <class T, class... E> auto random_tensor(double low, double high, E... extents) {
  return stream().upload(test::random<T>((Index{extents} * ...), low, high), extents...);
}

/// For an output, so that an element that is never written shows.
template <class T, class... E> auto poisoned(E... extents) {
  return stream().full(static_cast<T>(77), extents...);
}

template <class Tensor> Numbers numbers(const Tensor &tensor) {
  const auto values = stream().download(tensor);
  Numbers wide;
  for (const auto value : values)
    wide.push_back(static_cast<double>(value));
  return wide;
}

/// Joins what `function` makes of each row of `tensor`.
template <class Tensor, class F> Numbers for_rows(const Tensor &tensor, F function) {
  const Numbers all = numbers(tensor);
  const Index columns = tensor.extent(Tensor::rank - 1);
  Numbers results;
  for (auto row = all.begin(); row != all.end(); row += columns)
    for (const double result : function(Numbers(row, row + columns)))
      results.push_back(result);
  return results;
}

inline double total(const Numbers &row) { return std::accumulate(row.begin(), row.end(), 0.0); }

template <class Action>
void check_refused(std::string_view text, Action action,
                   test::Location at = test::Location::current()) {
  test::check_throws(kc::Errc::contract, text, action, at);
}

/// For a check that fails in a kernel. That would cost a GPU its context, so only the CPU runs it.
template <class Action>
void check_out_of_bounds(std::string_view text, Action action,
                         test::Location at = test::Location::current()) {
  if (!stream().device().is_gpu())
    test::check_throws(kc::Errc::bounds, text, [&] { action(), stream().sync(); }, at);
}
