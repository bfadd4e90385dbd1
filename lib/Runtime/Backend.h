// What a kind of device must provide. Everything else (checks, ordering, pooling, capture) is
// written once above this interface, so that tests on the CPU device cover it for GPUs too.
#pragma once

#include <kc/abi.h>
#include <kc/host/device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace kc::detail {

/// A compiled form of a kernel, ready to run.
struct Form {
  const abi::Entry *entry;
  /// A GPU's CUfunction.
  void *function;
};

struct LoadedKernel {
  /// Fastest first. The last one needs nothing of its slices.
  std::vector<Form> forms;
  /// The largest block for which every form has the registers.
  int max_block_threads;
};

struct KernelCall {
  const abi::Kernel *kernel;
  const Form *form;
  abi::Shape shape;
  const void *arguments;
  /// How many consecutive blocks run together: a cluster, or a whole grid that has a barrier.
  int cluster_blocks = 1;
  /// For `abi::Entry::takes_grid`.
  std::int32_t work[3] = {};
  abi::Workspace workspace = {};
};

/// Between any two places that the device can reach.
struct Copy {
  char *to;
  const char *from;
  std::size_t bytes;
};

/// Repeats the low `width` bytes of `pattern`; `width` is 1, 2 or 4.
struct Fill {
  char *to;
  std::size_t bytes;
  std::uint32_t pattern;
  std::uint32_t width;
};

/// Moves `count` aligned units of 1, 2, 4, 8 or 16 bytes. The GPU's copy kernel knows this layout.
struct StridedCopy {
  struct Axis {
    /// The strides count bytes.
    Index extent, to_stride, from_stride;
  };

  char *to;
  const char *from;
  Index count;
  std::int32_t unit;
  std::int32_t rank;
  /// Innermost first. The units of one element may need an axis of their own.
  Axis axes[abi::max_rank + 1];
};

using Command = std::variant<KernelCall, Copy, Fill, StridedCopy>;

/// A command that owns its kernel's arguments.
class StoredCommand {
public:
  explicit StoredCommand(const Command &command);
  const Command &get() const { return command_; }

private:
  Command command_;
  std::shared_ptr<void> arguments_;
};

/// Counts a queue's operations: ticket n is reached once the first n are done.
using Ticket = std::uint64_t;

class Timestamp {
public:
  virtual ~Timestamp() = default;
  /// Both have been reached, on one device.
  virtual double seconds_since(const Timestamp &earlier) const = 0;
};

/// Commands in the form that their device replays fastest.
class Replayable {
public:
  virtual ~Replayable() = default;
};

/// Whether the owner of a borrowed stream is capturing it into a CUDA graph.
struct OwnersCapture {
  explicit operator bool() const { return is_under_way; }

  bool is_under_way = false;
  /// Never used again in this process.
  std::uint64_t id = 0;
  /// The `CUgraph`; null if the capture has failed.
  void *graph = nullptr;
};

/// Runs operations in order. A queue is never destroyed, so its tickets always mean something.
/// Operations are added under the device's lock; the rest needs none, and neither does the work
/// itself, so it is safe to wait while holding the lock.
class Queue {
public:
  virtual ~Queue() = default;

  // Each of these is one operation.
  virtual void submit(const Command &command) = 0;
  virtual void replay(const Replayable &commands) = 0;
  /// `other` is a queue of the same kind of device.
  virtual void wait_for(Queue &other, Ticket ticket) = 0;
  virtual std::shared_ptr<Timestamp> timestamp() = 0;
  /// Calls `done` on another thread, even if the device fails. It must not block or use a device.
  virtual void notify(std::function<void()> done) = 0;

  /// The `CUstream`; null on the CPU device.
  virtual void *cuda_stream() const { return nullptr; }
  /// Without the lock: calls `work`, whose use of the device comes after the operations so far.
  virtual void lend(Action work) {
    sync(submitted());
    work();
  }
  /// One operation, which stands for whatever `work` has enqueued.
  virtual void count_foreign_work() {}

  /// While there is one, the queue takes no operations, but only untracked work.
  virtual OwnersCapture owners_capture() const { return {}; }
  /// For a command that no storage's history will name, which need not be an operation.
  virtual void submit_untracked(const Command &command) { submit(command); }
  /// Makes the last ticket cover the untracked work too.
  virtual void track_pending_work() {}

  /// Hints that someone will wait for the last ticket, and should not wait for later ones.
  virtual void expect_wait() {}
  /// Whether the ticket is reached, or never will be.
  virtual bool poll(Ticket ticket) = 0;
  /// Blocks until `poll` would be true, unless a capture forbids that.
  virtual void finish(Ticket ticket) noexcept = 0;
  /// After `finish`, throws if the work up to the ticket failed, or could not be waited for.
  virtual void report(Ticket ticket) = 0;

  void sync(Ticket ticket) {
    finish(ticket);
    report(ticket);
  }

  Ticket submitted() const { return submitted_.load(std::memory_order_acquire); }
  /// Whether the host has already seen the ticket's outcome, so that nothing need wait for it.
  bool is_settled(Ticket ticket) const {
    return ticket <= settled_.load(std::memory_order_acquire);
  }

protected:
  /// Call it after adding the operation.
  void count_operation() { submitted_.store(submitted() + 1, std::memory_order_release); }
  void settle(Ticket ticket) {
    Ticket known = settled_.load();
    while (known < ticket && !settled_.compare_exchange_weak(known, ticket)) {
    }
  }

private:
  std::atomic<Ticket> submitted_ = 0, settled_ = 0;
};

enum class Place : std::uint8_t { device, pinned };

inline constexpr std::size_t allocation_alignment = 256;

/// Called under the device's lock.
class Backend {
public:
  virtual ~Backend() = default;

  virtual const DeviceProperties &properties() const = 0;
  /// For a benchmark's report. This and `l2_bytes` need no lock.
  virtual const char *machine() const = 0;
  /// 0 if this is no GPU.
  virtual std::size_t l2_bytes() const { return 0; }
  virtual std::unique_ptr<Queue> new_queue() = 0;
  /// A queue over someone else's CUDA stream; null if this is no GPU.
  virtual std::unique_ptr<Queue> borrow_queue(void *cuda_stream) { return nullptr; }
  /// Null if there is no room.
  virtual char *allocate(Place place, std::size_t bytes) = 0;
  virtual void deallocate(Place place, char *data) noexcept = 0;
  virtual LoadedKernel load(const abi::Kernel &kernel) = 0;
  /// How many blocks of this shape the device can hold at once.
  virtual Index count_resident_blocks(const Form &form, const abi::Shape &shape) = 0;
  virtual std::unique_ptr<Replayable> instantiate(const std::vector<StoredCommand> &commands) = 0;
  /// Precedes a copy from `other`, a device of the same kind.
  virtual void connect(Backend &other) {}
};

/// Refuses a kernel that needs more shared memory than a block can have.
void check_shared_bytes(const abi::Kernel &kernel, const abi::Entry &entry,
                        const DeviceProperties &device);

/// The state behind the word that a descriptor keeps for the runtime, made on first use.
template <class State> State &descriptor_state(void **word) {
  const std::atomic_ref<void *> shared(*word);
  void *state = shared.load(std::memory_order_acquire);
  if (!state) [[unlikely]] {
    auto fresh = std::make_unique<State>();
    if (shared.compare_exchange_strong(state, fresh.get()))
      state = fresh.release();
  }
  return *static_cast<State *>(state);
}

/// Of each kind.
inline constexpr int max_devices = 32;

std::unique_ptr<Backend> make_cpu_backend();
std::unique_ptr<Backend> make_gpu_backend(int ordinal);

struct GpuCensus {
  /// For each GPU, why kernels cannot run on it; empty if they can. No entries if none is usable.
  std::vector<std::string> objections;
  /// If there are none, why.
  std::string reason;
};
const GpuCensus &gpu_census();

} // namespace kc::detail
