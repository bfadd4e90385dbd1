// Runs a function on the device and on the host, and compares the results.
#pragma once

#include "check.h"

namespace test {

template <class F, class T>
[[kc::kernel, kc::block(64)]] void tabulate(F f, kc::DisjointSlice<T> out) {
  auto i = kc::index_1d();
  if (T *slot = out.get_mut(i))
    *slot = f(static_cast<int>(i));
}

inline kc::Stream &stream() {
  static kc::Stream one = kc::Device::open().new_stream();
  return one;
}

/// `f(0)` to `f(count - 1)`, computed on the device.
template <class F> auto on_device(F f, int count) {
  using T = decltype(f(0));
  auto out = stream().zeros<T>(count);
  stream().launch<tabulate<F, T>>(kc::cover(count), f, out);
  return stream().download(out);
}

/// Floating-point results need only be near.
template <class F> bool agree(F f, int count = 200, Location at = Location::current()) {
  using T = decltype(f(0));
  std::vector<T> want;
  for (int i = 0; i < count; ++i)
    want.push_back(f(i));
  if constexpr (std::is_floating_point_v<T>)
    return check_near(on_device(f, count), want, sizeof(T) == 4 ? 2e-5 : 1e-11, at);
  else
    return check_equal(on_device(f, count), want, at);
}

/// A hash of some integers, in which each of them and their order matter.
template <class... T> constexpr std::uint64_t mix(T... values) {
  std::uint64_t hash = 0;
  ((hash = (hash ^ hash >> 29 ^ static_cast<std::uint64_t>(values)) * 0x9e3779b97f4a7c15 + 1), ...);
  return hash;
}

template <class Range> constexpr std::uint64_t mix_all(Range &&values) {
  std::uint64_t hash = 0;
  for (auto &&value : values)
    hash = mix(hash, value);
  return hash;
}

} // namespace test
