// The C++ side of harness.py, for kernelc and for nvcc. All work goes on CUDA's default stream.
#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#ifndef __CUDACC__
#include <kc/kc.h>
#endif

namespace bench {

/// A contiguous tensor that PyTorch owns.
struct Buffer {
  void *data;
  std::int64_t extents[4];

  template <class T> T *as() const { return static_cast<T *>(data); }
};

/// The host's mean time for one of `count` calls.
template <class Call> double host_microseconds(std::int64_t count, Call call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < count; ++i)
    call();
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / static_cast<double>(count);
}

#ifndef __CUDACC__

inline kc::Stream &stream() {
  // Never destroyed, because the driver may have shut down by then.
  static auto *borrowed = new kc::Stream(kc::Device::gpu().unsafe_borrow_stream(nullptr));
  return *borrowed;
}

template <class T, int Rank = 1> kc::Tensor<T, Rank> tensor(const Buffer &buffer) {
  return [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
    return stream().unsafe_borrow(buffer.as<T>(), buffer.extents[Axis]...);
  }(std::make_integer_sequence<int, Rank>());
}

#endif

} // namespace bench
