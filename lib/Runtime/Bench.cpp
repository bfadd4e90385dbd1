#include "State.h"

#include <kc/host/bench.h>

#include <algorithm>
#include <cstdio>

namespace kc {
namespace detail {
namespace {

constexpr int max_rounds = 1'000'000;

/// What a GPU does ahead of each run. It keeps the GPU busy while the host enqueues the run, so
/// that the events do not time the host. To flush the cache it reads several times the cache's
/// size: writing would leave dirty lines for the run to pay for.
class Prelude {
public:
  Prelude(Stream &stream, bool flushes) : stream_(stream) {
    const auto rows = static_cast<Index>(4 * stream.state()->device.backend->l2_bytes()) / row;
    if (rows == 0)
      return;
    const Index source_rows = flushes ? rows : 1;
    ballast_ = stream.zeros<char>((source_rows + 1) * row);
    char *sink = Internals::view(ballast_).layout.data;
    constexpr int unit = abi::vector_bytes;
    copy_ = {.to = sink,
             .from = sink + row,
             .count = rows * row / unit,
             .unit = unit,
             .rank = 2,
             .axes = {{row / unit, unit, unit}, {rows, 0, flushes ? row : 0}}};
  }

  bool does_anything() const { return ballast_.has_storage(); }

  void enqueue() const {
    if (!does_anything())
      return;
    const Operand operands[] = {{Internals::view(ballast_).storage.get(), true}};
    const std::scoped_lock lock(stream_.state()->device.mutex);
    stream_.state()->enqueue(operands, copy_);
  }

private:
  /// Each row of the source is copied to the same place.
  static constexpr Index row = Index{64} << 10;

  Stream &stream_;
  Tensor<char> ballast_;
  StridedCopy copy_{};
};

double quantile(const std::vector<double> &sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const double low = sorted[below], high = sorted[std::min(below + 1, sorted.size() - 1)];
  return low + (high - low) * (position - static_cast<double>(below));
}

} // namespace

Timing bench(Stream &stream, Action work, const BenchOptions &options) {
  if (options.rounds < 1 || options.rounds > max_rounds || options.warm_up < 0 ||
      options.warm_up > max_rounds)
    fail(Errc::contract,
         "bench takes 1 to %d rounds, and 0 to as many of warm-up, but has %d and %d", max_rounds,
         options.rounds, options.warm_up);
  stream.state()->last_ticket("be timed");

  const Prelude prelude(stream, options.flush_l2);
  std::vector<std::pair<Event, Event>> runs;
  for (int round = -options.warm_up; round < options.rounds; ++round) {
    prelude.enqueue();
    Event begin = stream.record();
    work();
    Event end = stream.record();
    if (round >= 0)
      runs.emplace_back(std::move(begin), std::move(end));
  }
  stream.sync();

  std::vector<double> seconds;
  seconds.reserve(runs.size());
  for (const auto &[begin, end] : runs)
    seconds.push_back(end.seconds_since(begin));
  std::ranges::sort(seconds);
  const double median = quantile(seconds, 0.5);
  return {.median = median,
          .min = seconds.front(),
          .spread = median > 0 ? (quantile(seconds, 0.75) - quantile(seconds, 0.25)) / median : 0,
          .rounds = options.rounds,
          .flushed_l2 = options.flush_l2 && prelude.does_anything(),
          .machine = stream.state()->device.backend->machine()};
}

} // namespace detail

void Timing::print(const char *name) const {
  std::printf("%s: %.2f us, spread %.1f%% (median of %d, %s; %s)\n", name, median * 1e6,
              spread * 100, rounds, flushed_l2 ? "L2 flushed" : "warm cache", machine);
  std::fflush(stdout);
}

} // namespace kc
