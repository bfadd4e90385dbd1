// Blocks of memory, and the pool that they come from.
#pragma once

#include "Backend.h"

#include <kc/host/view.h>

#include <atomic>
#include <deque>
#include <map>
#include <vector>

namespace kc::detail {

/// A point in a queue's work.
struct Use {
  Queue *queue = nullptr;
  Ticket ticket = 0;
};

/// A stream's use of a storage in a graph that the stream's owner captures.
struct CapturedUse {
  StreamState *stream;
  std::uint64_t capture;
  bool writes;
};

/// A block of memory, and the enqueued work that uses it. That history stays with the block in the
/// pool, so the next owner's work waits for the last owner's, and freeing never waits or enqueues.
/// The device's lock guards all but `owners`.
struct Storage {
  DeviceState *device = nullptr;
  char *data = nullptr;
  /// What its owners may use, and what was allocated: nothing, if the memory is borrowed.
  std::size_t bytes = 0, capacity = 0;
  Place place = Place::device;
  /// The generation, the slot and the device; changes when the last owner goes.
  std::uint64_t handle = 0;
  std::atomic<std::int64_t> owners = 0;

  Use writer;
  /// Since the last write, each queue's last read.
  std::vector<Use> readers;
  /// Some of these captures may have ended.
  std::vector<CapturedUse> captured;
  /// The `HostAccess`es to pinned memory.
  int host_readers = 0, host_writers = 0;
  /// What has been checked of its elements, which nothing may then change.
  abi::Guarantee guarantee = abi::Guarantee::none;

  bool is_borrowed() const { return capacity == 0; }

  /// Calls `visit` with each use that a new read, or a new write, must come after.
  template <class Visit> void for_each_conflict(bool writes, Visit visit) const {
    if (writer.queue)
      visit(writer);
    if (writes)
      for (const Use &reader : readers)
        visit(reader);
  }
};

/// A storage that an operation uses.
struct Operand {
  Storage *storage;
  bool writes;
};

/// For a graph. Throws if the last owner is leaving right now, as it may: a slice owns nothing.
void add_owner(Storage &storage);

/// A device's storages. Its lock must be held.
class MemoryPool {
public:
  MemoryPool(DeviceState &device, std::size_t limit) : device_(device), limit_(limit) {}

  /// With one owner. Prefers a block that work on `queue` can use without waiting; null stands for
  /// the host.
  Storage &acquire(Place place, std::size_t bytes, const Queue *queue);
  /// With one owner, in memory that the pool neither counts nor frees.
  Storage &borrow(char *data, std::size_t bytes);
  /// Takes back a storage without owners.
  void recycle(Storage &storage);

  /// Null unless `handle` names a live storage of this device.
  Storage *find(std::uint64_t handle) const {
    const std::uint64_t slot = handle >> slot_shift & (max_slots - 1);
    return slot < slots_.size() && slots_[slot]->handle == handle ? slots_[slot].get() : nullptr;
  }
  /// The `DeviceState::index` in a handle; -1 for none.
  static int device_of(std::uint64_t handle) {
    return static_cast<int>(handle & ((1U << slot_shift) - 1)) - 1;
  }

  MemoryUse use();
  void set_limit(std::size_t bytes) { limit_ = bytes; }
  void trim();

private:
  static constexpr int slot_shift = 8, generation_shift = 32;
  static constexpr std::uint64_t max_slots = std::uint64_t{1} << (generation_shift - slot_shift);

  /// Oldest first.
  using Blocks = std::deque<Storage *>;
  struct Cache {
    std::map<std::size_t, Blocks> by_capacity;
    std::size_t in_use = 0, peak = 0, cached = 0;
  };
  enum class Busy : std::uint8_t { keep, wait };

  Cache &cache(Place place) { return caches_[static_cast<int>(place)]; }
  Storage *take_cached(Place place, std::size_t capacity, const Queue *queue);
  Storage *allocate(Place place, std::size_t capacity);
  Storage &vacant_slot();
  void free_cached(Place place, Busy busy);

  DeviceState &device_;
  std::size_t limit_;
  Cache caches_[2];
  std::vector<std::unique_ptr<Storage>> slots_;
  std::vector<Storage *> vacant_;
};

/// A new storage with the dense `layout`, for work on `queue`. Takes the device's lock.
View allocate_view(DeviceState &device, Place place, const Layout &layout, const Queue *queue);

/// Pinned memory that no work uses any more, so that the host may write to it.
View allocate_idle_pinned(DeviceState &device, const Layout &layout);

/// The view's storage; throws if it has none.
Storage &storage_of(const View &view);

} // namespace kc::detail
