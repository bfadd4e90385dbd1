// The host API with the compiler's descriptors, where the unit tests have hand-made ones.
// RUN: %run %s
#include "check.h"

#include <algorithm>
#include <numeric>

struct Operands {
  int gain;
  kc::Slice<int> inputs[2];
  kc::DisjointSlice<int> out;
};

[[kc::kernel]] void combine(char offset, Operands operands) {
  kc::require(operands.gain > 0);
  const auto i = kc::index_1d();
  if (int *out = operands.out.get_mut(i))
    *out = operands.gain * operands.inputs[0][i] + operands.inputs[1][i] + offset;
}

void structs_of_slices(kc::Stream &stream) {
  auto a = stream.full(2, 300), b = stream.full(5, 300), c = stream.zeros<int>(300);
  const auto launch = [&](const Operands &operands) {
    stream.launch<combine>(kc::cover(300), char{1}, operands);
  };
  launch({10, {a, b}, c});
  test::check_equal(stream.download(c), std::vector(300, 26));

  kc::Tensor<int> *tensors[] = {&a, &b};
  test::check_throws(kc::Errc::alias, "'operands.inputs[1]'",
                     [&] { launch({10, {a, b}, *tensors[test::opaque(1)]}); });
  test::check_throws(kc::Errc::contract, "operands.gain > 0",
                     [&] { launch({test::opaque(0), {a, b}, c}); });
  const Operands stale{10, {a, b}, c};
  *tensors[test::opaque(0)] = {};
  test::check_throws(kc::Errc::moved, "'operands.inputs[0]'", [&] { launch(stale); });
}

constexpr int large = 15 * 1024;

[[kc::kernel, kc::block(1024)]] void reverse(kc::DisjointSlice<int> values) {
  kc::require(kc::grid_dim().x == 1);
  kc::Shared<int, large> staged;
  for (int i = kc::thread_idx().x; i < large; i += 1024)
    staged[i] = values[i];
  kc::sync_threads();
  for (int i = kc::thread_idx().x; i < large; i += 1024)
    values[i] = staged[large - 1 - i];
}

void shared_memory_above_48_kib(kc::Stream &stream) {
  std::vector<int> want(large);
  std::iota(want.rbegin(), want.rend(), 0);
  test::check_equal(
      kc::call<reverse>(kc::Grid{1}, kc::arange<int>(large)).first().to_host().sync_on(stream),
      want);

  auto replayable = kc::call<reverse>(kc::Grid{1}, kc::arange<int>(large)).first().capture(stream);
  for (int round = 0; round < 2; ++round)
    test::check_equal(stream.download(replayable.replay(stream)), want);
}

template <class T> double moment(const std::vector<T> &values, int power) {
  double sum = 0;
  for (const T value : values)
    sum += std::pow(static_cast<double>(value), power);
  return sum / static_cast<double>(values.size());
}

void generators(kc::Stream &stream) {
  const auto run = [&](auto operation) { return std::move(operation).to_host().sync_on(stream); };
  test::check_equal(run(kc::ramp(1.0F, -0.5F, 3)), std::vector{1.0F, 0.5F, 0.0F});
  test::check(run(kc::arange<int>(0)).empty());

  constexpr int count = 100000;
  std::vector<float> on_host(count);
  for (int i = 0; i < count; ++i)
    on_host[i] = kc::detail::Uniform<float>{7}(i);
  test::check_equal(run(kc::random_uniform<float>(7, count / 100, 100)), on_host);
  test::check(run(kc::random_uniform<float>(8, count)) != on_host);
  test::check_near(moment(on_host, 1), 1.0 / 2, 0.005);
  test::check_near(moment(on_host, 2), 1.0 / 3, 0.005);
  test::check_equal(float(std::ranges::max(run(kc::random_uniform<kc::bf16>(7, count)))),
                    255.0F / 256);

  const auto check_normal = [](const auto &values) {
    test::check_near(moment(values, 1), 0.0, 0.02);
    test::check_near(moment(values, 2), 1.0, 0.02);
    test::check_near(moment(values, 4), 3.0, 0.05);
  };
  check_normal(run(kc::random_normal<kc::f16>(1, count)));
  check_normal(run(kc::random_normal<double>(2, count)));
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  structs_of_slices(stream);
  shared_memory_above_48_kib(stream);
  generators(stream);
  return test::finish();
}
