// The row functions give the same bits in place as into another tensor.
// RUN: %run %s
#include "Inputs/reference.h"

template <class T, class Function> static void check_in_place(Index columns, Function function) {
  auto x = random_tensor<T>(-4, 4, 3, columns);
  auto apart = poisoned<T>(3, columns);
  function(apart, x);
  function(x, x);
  test::check(numbers(x) == numbers(apart), "the results are the same");
}

int main() {
  using namespace kc::kernels;
  // A row in one tile, and one that takes several passes.
  for (const Index columns : {100, 70'001}) {
    const auto weight = random_tensor<float>(0, 1, columns);
    check_in_place<float>(columns, [](auto &out, auto &x) { softmax(stream(), out, x); });
    check_in_place<float>(
        columns, [&](auto &out, auto &x) { layer_norm(stream(), out, x, weight, weight); });
    check_in_place<float>(columns, [](auto &out, auto &x) { silu_multiply(stream(), out, x, x); });
    check_in_place<int>(columns, [](auto &out, auto &x) { scan(stream(), out, x); });
  }
  return test::finish();
}
