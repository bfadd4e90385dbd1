// Which inputs a launch may read while the launches before it still run.
#pragma once

#include "../Backend.h"

#include <array>

namespace kc::detail {

/// Consecutive launches of ours on one stream, with nothing else between them. The first starts as
/// usual, after all earlier work and with fresh caches. So memory that none of them writes is final
/// for all of them.
class LaunchChain {
public:
  /// Of addresses.
  struct Range {
    std::uintptr_t begin, end;
  };

  /// Something else has been enqueued, or may have been.
  void end() { is_open_ = false; }

  /// Adds a launch. Gives the latest of its `abi::Entry::wait_points` that is safe, or 0 if it must
  /// start as usual.
  std::uint32_t add(const KernelCall &call);

private:
  bool is_written(Range range) const;
  std::uint32_t choose_wait_point(const KernelCall &call) const;
  /// False if there is no room.
  bool note_outputs(const KernelCall &call);

  std::array<Range, 64> written_;
  std::size_t count_ = 0;
  bool is_open_ = false;
};

/// While it exists, nothing but this runtime enqueues work for this thread, even on borrowed
/// streams.
class HandOver {
public:
  HandOver() { restart(); }
  HandOver(const HandOver &) = delete;
  HandOver &operator=(const HandOver &) = delete;
  ~HandOver() { number_ = 0; }

  /// If there is one: something else has been enqueued after all.
  static void interrupt() {
    if (number_ != 0)
      restart();
  }
  /// Never used again in this process; 0 if the thread has none.
  static std::uint64_t number() { return number_; }

private:
  static void restart() {
    static std::atomic<std::uint64_t> count = 0;
    number_ = ++count;
  }

  static inline thread_local std::uint64_t number_ = 0;
};

/// The wait point of a launch after unknown work: the first, if it can start early at all.
std::uint32_t first_wait_point(const KernelCall &call);

} // namespace kc::detail
