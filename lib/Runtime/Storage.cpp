#include "Storage.h"

#include "State.h"
#include "Text.h"

#include <kc/host/stream.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace kc::detail {
namespace {

/// Rather than add a block to so many busy ones of its size, wait for the oldest.
constexpr std::size_t max_busy_blocks = 32, max_busy_bytes = std::size_t{64} << 20;
/// How many of the newest blocks to examine for one that needs no wait.
constexpr std::ptrdiff_t search_depth = 16;
/// The cache may always hold this much; beyond it, no more than was ever in use at once.
constexpr std::size_t cache_allowance = std::size_t{256} << 20;

std::size_t round_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) / step * step;
}

/// Eight sizes to each power of two waste at most an eighth. Exact sizes let a memory checker see
/// an access just past a tensor's end.
std::size_t capacity_for(std::size_t bytes) {
  static const bool exact = std::getenv("KC_EXACT_ALLOCATIONS") != nullptr;
  return exact ? bytes : round_up(bytes, std::max(allocation_alignment, std::bit_floor(bytes) / 8));
}

bool needs_no_wait(const Storage &storage, const Queue *queue) {
  bool free = true;
  storage.for_each_conflict(true, [&](const Use &use) {
    free = free && (use.queue == queue || use.queue->is_settled(use.ticket));
  });
  return free;
}

void forget_uses(Storage &storage) {
  storage.writer = {};
  storage.readers.clear();
}

/// Asks the device, and so is slower than `needs_no_wait`.
bool poll_idle(Storage &storage) {
  bool idle = true;
  storage.for_each_conflict(true,
                            [&](const Use &use) { idle = idle && use.queue->poll(use.ticket); });
  if (idle)
    forget_uses(storage);
  return idle;
}

/// Takes over the storage's one owner.
View first_view(Storage &storage, const Layout &layout) {
  View view;
  view.storage = Handle(&storage);
  view.handle = storage.handle;
  view.layout = layout;
  view.layout.data = storage.data;
  return view;
}

} // namespace

Storage &MemoryPool::acquire(Place place, std::size_t bytes, const Queue *queue) {
  device_.owners_graphs.sweep(*this);
  Cache &blocks = cache(place);
  const std::size_t needed = std::max<std::size_t>(bytes, 1), capacity = capacity_for(needed);
  Storage *storage = take_cached(place, capacity, queue);
  if (!storage) {
    if (blocks.cached > std::max(cache_allowance, blocks.peak))
      free_cached(place, Busy::keep);
    storage = allocate(place, capacity);
  }
  if (!storage) {
    free_cached(place, Busy::wait);
    storage = allocate(place, needed);
  }
  if (!storage && place == Place::pinned)
    fail(Errc::out_of_memory, "cannot allocate %s of pinned host memory; %s is in use",
         bytes_text(bytes).c_str(), bytes_text(blocks.in_use).c_str());
  if (!storage)
    fail(Errc::out_of_memory, "cannot allocate %s on %s, where tensors hold %s of %s",
         bytes_text(bytes).c_str(), device_.name.c_str(), bytes_text(blocks.in_use).c_str(),
         bytes_text(limit_).c_str());

  blocks.in_use += storage->capacity;
  blocks.peak = std::max(blocks.peak, blocks.in_use);
  storage->bytes = bytes;
  storage->owners.store(1, std::memory_order_relaxed);
  return *storage;
}

Storage &MemoryPool::borrow(char *data, std::size_t bytes) {
  Storage &storage = vacant_slot();
  vacant_.pop_back();
  storage.data = data;
  storage.bytes = bytes;
  storage.capacity = 0;
  storage.place = Place::device;
  storage.owners.store(1, std::memory_order_relaxed);
  return storage;
}

void MemoryPool::recycle(Storage &storage) {
  storage.handle += std::uint64_t{1} << generation_shift;
  storage.captured.clear();
  storage.guarantee = abi::Guarantee::none;
  if (storage.is_borrowed()) {
    forget_uses(storage);
    storage.bytes = 0;
    vacant_.push_back(&storage);
    return;
  }
  Cache &blocks = cache(storage.place);
  blocks.in_use -= storage.capacity;
  blocks.cached += storage.capacity;
  blocks.by_capacity[storage.capacity].push_back(&storage);
}

MemoryUse MemoryPool::use() {
  device_.owners_graphs.sweep(*this);
  return {cache(Place::device).in_use, cache(Place::device).cached};
}

void MemoryPool::trim() {
  device_.owners_graphs.sweep(*this);
  free_cached(Place::device, Busy::wait);
  free_cached(Place::pinned, Busy::wait);
}

Storage *MemoryPool::take_cached(Place place, std::size_t capacity, const Queue *queue) {
  const auto found = cache(place).by_capacity.find(capacity);
  if (found == cache(place).by_capacity.end() || found->second.empty())
    return nullptr;
  Blocks &blocks = found->second;
  const auto take = [&](const Blocks::iterator &position) {
    Storage *storage = *position;
    blocks.erase(position);
    cache(place).cached -= capacity;
    return storage;
  };

  for (std::ptrdiff_t age = 1; age <= std::min(search_depth, std::ssize(blocks)); ++age)
    if (needs_no_wait(**(blocks.end() - age), queue))
      return take(blocks.end() - age);
  const bool enough = blocks.size() >= max_busy_blocks ||
                      (blocks.size() > 1 && blocks.size() * capacity >= max_busy_bytes);
  return poll_idle(*blocks.front()) || enough ? take(blocks.begin()) : nullptr;
}

Storage *MemoryPool::allocate(Place place, std::size_t capacity) {
  if (place == Place::device && cache(place).in_use + cache(place).cached + capacity > limit_)
    return nullptr;
  Storage &storage = vacant_slot();
  storage.data = device_.backend->allocate(place, capacity);
  if (!storage.data)
    return nullptr;
  vacant_.pop_back();
  storage.place = place;
  storage.capacity = capacity;
  return &storage;
}

Storage &MemoryPool::vacant_slot() {
  if (vacant_.empty()) {
    if (slots_.size() == max_slots)
      fail(Errc::out_of_memory, "%s has reached its limit of %lu tensors", device_.name.c_str(),
           max_slots);
    auto storage = std::make_unique<Storage>();
    storage->device = &device_;
    storage->handle = slots_.size() << slot_shift | static_cast<std::uint64_t>(device_.index + 1);
    storage->readers.reserve(1);
    vacant_.push_back(slots_.emplace_back(std::move(storage)).get());
  }
  return *vacant_.back();
}

void MemoryPool::free_cached(Place place, Busy busy) {
  for (auto &[capacity, blocks] : cache(place).by_capacity)
    std::erase_if(blocks, [&](Storage *storage) {
      if (busy == Busy::wait)
        storage->for_each_conflict(true, [](const Use &use) { use.queue->finish(use.ticket); });
      if (!poll_idle(*storage))
        return false;
      device_.backend->deallocate(place, std::exchange(storage->data, nullptr));
      storage->bytes = 0;
      cache(place).cached -= storage->capacity;
      vacant_.push_back(storage);
      return true;
    });
  std::erase_if(cache(place).by_capacity, [](const auto &entry) { return entry.second.empty(); });
}

View allocate_view(DeviceState &device, Place place, const Layout &layout, const Queue *queue) {
  const std::scoped_lock lock(device.mutex);
  return first_view(device.memory.acquire(place, static_cast<std::size_t>(layout.bytes()), queue),
                    layout);
}

View borrow(StreamState *stream, const void *data, const Layout &layout) {
  const auto bytes = static_cast<std::size_t>(layout.bytes());
  if (!data && bytes > 0)
    fail(Errc::contract, "cannot borrow %s at a null pointer", bytes_text(bytes).c_str());
  const std::scoped_lock lock(stream->device.mutex);
  return first_view(
      stream->device.memory.borrow(static_cast<char *>(const_cast<void *>(data)), bytes), layout);
}

Storage &storage_of(const View &view) {
  if (!view.storage)
    fail(Errc::moved, "the tensor or buffer was moved from, or never had storage");
  return *view.storage.get();
}

void add_owner(Storage &storage) {
  std::int64_t owners = storage.owners.load();
  do {
    if (owners == 0)
      fail(Errc::moved, "a tensor was freed while its launch was being captured");
  } while (!storage.owners.compare_exchange_weak(owners, owners + 1));
}

void release(Storage *storage) noexcept {
  if (storage->owners.fetch_sub(1, std::memory_order_acq_rel) != 1 ||
      storage->device->mutex.is_inherited())
    return;
  const std::scoped_lock lock(storage->device->mutex);
  storage->device->memory.recycle(*storage);
}

} // namespace kc::detail
