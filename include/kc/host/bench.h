// Times work on a stream.
#pragma once

#include <kc/host/stream.h>

namespace kc {

struct BenchOptions {
  /// The runs that are timed, and those before them that are not.
  int rounds = 100, warm_up = 10;
  /// Whether each run on a GPU finds none of its data in the L2 cache.
  bool flush_l2 = true;
};

struct Timing {
  /// Of one run, in seconds.
  double median, min;
  /// The distance between the quartiles, as a fraction of the median.
  double spread;
  int rounds;
  /// Never on the CPU device.
  bool flushed_l2;
  /// Such as "NVIDIA H200, sm_90, driver for CUDA 13.0". It lasts as long as the program.
  const char *machine;

  /// Writes all of this on one line of stdout.
  void print(const char *name) const;
};

namespace detail {
Timing bench(Stream &stream, Action work, const BenchOptions &options);
} // namespace detail

/// Calls `work` again and again, and times what it enqueues on `stream` with the device's events.
template <class F> Timing bench(Stream &stream, F &&work, const BenchOptions &options = {}) {
  auto call = [&] { work(); };
  return detail::bench(stream, detail::Action(call), options);
}

} // namespace kc
