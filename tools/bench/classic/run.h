// What a classic kernel's file is written against: arrays, launches and reference checks. The same
// files build under kernelc, and under nvcc with unchecked.cuh in place of <kc/kc.h>.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#ifdef __CUDACC__
#include "unchecked.cuh"
#else
#include <kc/kc.h>
#define KERNEL(...) [[kc::kernel, kc::block(__VA_ARGS__)]]
#define POPCOUNT __builtin_popcount
#endif

using kc::Index;

template <class T, int Rank> struct Array {
  /// What it held at first.
  const T &operator[](Index i) const { return (*host)[i]; }

  std::shared_ptr<std::vector<T>> host;
  std::shared_ptr<kc::Tensor<T, Rank>> device;
};

/// One kernel's data and launches.
class Run {
public:
  Run(kc::Stream &stream, bool is_benchmark) : stream_(stream), is_benchmark_(is_benchmark) {}

  Index size(Index for_test, Index for_benchmark) const {
    return is_benchmark_ ? for_benchmark : for_test;
  }

  /// In [0, 1), and the same under both compilers.
  double uniform() {
    seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<double>(seed_ >> 40) * 0x1p-24;
  }

  template <class T, class... Extents> auto upload(std::vector<T> values, Extents... extents) {
    using Tensor = kc::Tensor<T, sizeof...(Extents)>;
    auto device = std::make_shared<Tensor>(stream_.upload(values, Index{extents}...));
    return Array<T, sizeof...(Extents)>{std::make_shared<std::vector<T>>(std::move(values)),
                                        device};
  }
  template <class T = float, class... Extents> auto zeros(Extents... extents) {
    return upload(std::vector<T>((Index{1} * ... * extents)), extents...);
  }
  /// In [low, high).
  template <class T = float, class... Extents>
  auto random(double low, double high, Extents... extents) {
    std::vector<T> values((Index{1} * ... * extents));
    for (T &value : values)
      value = static_cast<T>(low + (high - low) * uniform());
    return upload(std::move(values), extents...);
  }

  template <auto Kernel, class... Arguments> void launch(kc::Config shape, Arguments... arguments) {
    add_step([=, this] { stream_.template launch<Kernel>(shape, on_device(arguments)...); });
  }
  template <class T> void clear(Array<T, 1> array) {
    add_step([=, this] { stream_.fill(*array.device, T()); });
  }
  /// Enqueues all the steps again.
  void replay() const {
    for (const std::function<void()> &step : steps_)
      step();
  }

  template <class T, int Rank> std::vector<T> download(const Array<T, Rank> &array) {
    return stream_.download(*array.device);
  }

  /// Compares each element with `reference(position)`, or in a benchmark some thousands of them.
  /// The tolerance is relative above 1 and absolute below.
  template <class T, class Reference>
  void expect(const std::vector<T> &got, double tolerance, Reference reference) {
    const auto count = static_cast<Index>(got.size());
    const Index step = is_benchmark_ ? count / 2000 | 1 : 1;
    for (Index i = count - 1; i >= 0 && passed_; i -= step) {
      const auto value = static_cast<double>(got[i]), want = static_cast<double>(reference(i));
      passed_ = std::abs(value - want) <= tolerance * std::max(1.0, std::abs(want));
      if (!passed_)
        std::printf("element %ld is %g, expected %g\n", i, value, want);
      checked_ = true;
    }
  }
  template <class T, int Rank, class Reference>
  void expect(const Array<T, Rank> &array, double tolerance, Reference reference) {
    expect(download(array), tolerance, reference);
  }
  bool passed() const { return checked_ && passed_; }

private:
  void add_step(std::function<void()> step) { steps_.emplace_back(std::move(step))(); }
  template <class T> static const T &on_device(const T &value) { return value; }
  template <class T, int Rank> static auto &on_device(const Array<T, Rank> &array) {
    return *array.device;
  }

  kc::Stream &stream_;
  bool is_benchmark_, checked_ = false, passed_ = true;
  std::uint64_t seed_ = 1;
  std::vector<std::function<void()>> steps_;
};

/// The sum of `term(i)` for i in [begin, end).
template <class Term> double sum_of(Index begin, Index end, Term term) {
  double sum = 0;
  for (Index i = begin; i < end; ++i)
    sum += term(i);
  return sum;
}

struct Classic {
  const char *name;
  void (*drive)(Run &);
};
static std::vector<Classic> classics;

/// Starts the function that launches a kernel and checks what it gives.
#define DRIVER(name)                                                                               \
  static void drive_##name(Run &run);                                                              \
  static const Classic listed_##name = classics.emplace_back(Classic{#name, drive_##name});        \
  static void drive_##name(Run &run)
