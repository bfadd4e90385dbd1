// A forked child inherits the runtime's state, but neither its threads nor a usable CUDA driver.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace kc::detail {

/// What a kind of device needs, and a fork takes away.
enum class Resource : std::uint8_t { threads = 1, driver = 2 };

/// From now on, forked children lack `resource`.
void note_in_use(Resource resource);

/// A mask of the `Resource`s that an ancestor was using when it forked.
extern std::atomic<unsigned> lost_in_fork;

inline bool is_lost_in_fork(Resource resource) {
  return (lost_in_fork.load(std::memory_order_relaxed) & static_cast<unsigned>(resource)) != 0;
}

[[noreturn]] void fail_after_fork();

/// A device's lock. Taking it throws in a child that cannot use the device, which would otherwise
/// wait for threads that it does not have.
class DeviceMutex {
public:
  explicit DeviceMutex(Resource needed) : needed_(needed) {}

  /// If so, destructors must leave the device's objects alone.
  bool is_inherited() const { return is_lost_in_fork(needed_); }
  void refuse_if_inherited() const {
    if (is_inherited()) [[unlikely]]
      fail_after_fork();
  }

  void lock() {
    refuse_if_inherited();
    mutex_.lock();
  }
  bool try_lock() {
    refuse_if_inherited();
    return mutex_.try_lock();
  }
  void unlock() { mutex_.unlock(); }

private:
  const Resource needed_;
  std::mutex mutex_;
};

} // namespace kc::detail
