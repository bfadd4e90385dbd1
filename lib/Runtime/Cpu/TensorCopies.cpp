// The TMA unit, and the barriers at which threads wait for it and for each other.
//
// A load spoils its box at once and fills it only when a thread waits at its barrier. A store reads
// its box only when its thread waits for it. So a missing or early wait gives wrong results.

#include "../Arguments.h"
#include "Block.h"
#include "Copies.h"
#include "Formats.h"
#include "Sanitizer.h"

#include <kc/device/half.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace kc::detail {
namespace {

using Thread = BlockRunner::Thread;

struct MBarrier {
  std::uint32_t parity : 1, count : 15, missing : 16;
  /// May fall below zero, as another block's multicast can come before the bytes are expected.
  std::int32_t bytes;

  void update(Thread &thread) {
    if (missing != 0 || bytes != 0)
      return;
    parity ^= 1;
    missing = count;
    thread.runner->note_change();
  }
};
static_assert(sizeof(MBarrier) == 8);

BoxCopy make_copy(Thread &thread, std::uint32_t site, std::uint32_t map, const std::int32_t *start,
                  void *box) {
  const KernelCall &call = thread.runner->call();
  BoxCopy copy{};
  copy.map = &call.form->entry->tensor_maps[map];
  std::copy_n(start, call.kernel->slices[copy.map->slice].rank, copy.start.begin());
  copy.shared = static_cast<char *>(thread.shared);
  copy.offset = static_cast<std::size_t>(static_cast<char *>(box) - copy.shared);
  copy.site = site;
  const abi::SliceParam &slice = call.kernel->slices[copy.map->slice];
  constexpr std::size_t box_alignment = 128;
  if (Index{start[slice.rank - 1]} * slice.element_size % abi::vector_bytes != 0 ||
      copy.offset % box_alignment != 0)
    BlockRunner::refuse(thread, site, "starts a copy that is not aligned as the TMA unit needs");
  if (slice.access != abi::Access::read && slice.access != abi::Access::tile &&
      std::ranges::min(copy.start) < 0)
    BlockRunner::refuse(thread, site, "has the TMA unit write from a negative coordinate on");
  return copy;
}

std::size_t count_bytes(const KernelCall &call, const abi::TensorMap &map) {
  const Layout layout = slice_layout(call.kernel->slices[map.slice], call.arguments);
  auto bytes = static_cast<std::size_t>(layout.element_size);
  for (int axis = 0; axis < layout.rank; ++axis)
    bytes *= static_cast<std::size_t>(map.box_along(axis, layout.rank, layout.extents[axis]));
  return bytes;
}

/// Calls `visit(in_box, in_slice, bytes)` for each element, with null for one outside the slice.
template <class Visit>
void for_each_element(const KernelCall &call, const BoxCopy &copy, Visit visit) {
  Layout layout = slice_layout(call.kernel->slices[copy.map->slice], call.arguments);
  // Like the hardware, a store cuts a row off only after a whole 16 bytes.
  if (const Index piece = abi::vector_bytes / layout.element_size; !copy.barrier)
    layout.extents[layout.rank - 1] = (layout.extents[layout.rank - 1] + piece - 1) / piece * piece;
  const auto size = static_cast<std::size_t>(layout.element_size);
  const std::size_t row_bytes = size * static_cast<std::size_t>(copy.map->box[layout.rank - 1]);
  const std::size_t bytes = count_bytes(call, *copy.map);
  std::array<Index, abi::max_tile_rank> box{};
  for (int axis = 0; axis < layout.rank; ++axis)
    box[axis] = copy.map->box_along(axis, layout.rank, layout.extents[axis]);
  for (std::size_t at = 0; at < bytes; at += size) {
    auto rest = static_cast<Index>(at / size);
    Index element = 0;
    bool inside = true;
    for (int axis = layout.rank - 1; axis >= 0; --axis) {
      const Index index = copy.start[axis] + rest % box[axis];
      rest /= box[axis];
      inside = inside && index >= 0 && index < layout.extents[axis];
      element += inside ? index * layout.strides[axis] : 0;
    }
    visit(copy.shared + swizzle(copy.offset + at, row_bytes),
          inside ? layout.data + element * layout.element_size : nullptr, size);
  }
}

void deliver_loads(Thread &thread, MBarrier &barrier) {
  const KernelCall &call = thread.runner->call();
  std::erase_if(thread.runner->units().bulk_copies, [&](const RunCopy &copy) {
    // Until all its threads have arrived, the phase cannot end.
    if (copy.barrier != &barrier || barrier.missing != 0)
      return false;
    sanitize_acquire(thread, &barrier);
    land_copy(thread, copy);
    sanitize_release(thread, &barrier);
    barrier.bytes -= static_cast<std::int32_t>(copy.size);
    barrier.update(thread);
    return true;
  });
  std::erase_if(thread.runner->units().loads, [&](const BoxCopy &copy) {
    if (copy.barrier != &barrier)
      return false;
    for_each_element(call, copy, [](char *to, const char *from, std::size_t size) {
      from ? std::memcpy(to, from, size) : std::memset(to, 0, size);
    });
    barrier.bytes -= static_cast<std::int32_t>(count_bytes(call, *copy.map));
    barrier.update(thread);
    return true;
  });
}

template <class T> void add_atomically(char *to, const char *from) {
  T addend;
  std::memcpy(&addend, from, sizeof addend);
  std::atomic_ref total(*reinterpret_cast<T *>(to));
  for (T old = total.load(); !total.compare_exchange_weak(old, old + addend);)
    ;
}

void add_atomically(char *to, const char *from, abi::Scalar type) {
  if (type == abi::Scalar::f16)
    add_atomically<f16>(to, from);
  else if (type == abi::Scalar::bf16)
    add_atomically<bf16>(to, from);
  else if (type == abi::Scalar::f32)
    add_atomically<float>(to, from);
  else
    add_atomically<std::uint32_t>(to, from);
}

void carry_out_store(Thread &thread, const BoxCopy &copy) {
  const KernelCall &call = thread.runner->call();
  const bool adds = copy.map->summed != abi::Scalar::other;
  sanitize_unit_access(thread, copy.site, copy.shared + copy.offset, count_bytes(call, *copy.map),
                       abi::touch::reads);
  for_each_element(call, copy, [&](const char *from, char *to, std::size_t size) {
    if (!to)
      return;
    if (call.form->entry->sanitized != 0)
      kc_cpu_sanitize_access(&thread, copy.site, call.kernel->slices[copy.map->slice].name, to,
                             static_cast<std::uint32_t>(size),
                             abi::touch::writes | (adds ? abi::touch::atomic : 0), -1, -1, -1, -1,
                             -1, -1);
    if (adds)
      add_atomically(to, from, copy.map->summed);
    else
      std::memcpy(to, from, size);
  });
}

} // namespace
} // namespace kc::detail

using namespace kc::detail;

void kc_cpu_mbarrier_init(kc::abi::Thread *, void *barrier, std::int32_t count) {
  const auto arrivals = static_cast<std::uint32_t>(count);
  new (barrier) MBarrier{0, arrivals, arrivals, 0};
}

void kc_cpu_mbarrier_arrive(kc::abi::Thread *caller, void *address, std::int32_t rank,
                            std::int32_t bytes) {
  auto &thread = static_cast<Thread &>(*caller);
  auto &barrier =
      *static_cast<MBarrier *>(rank < 0 ? address : kc_cpu_in_block(&thread, address, rank));
  sanitize_release(thread, &barrier);
  barrier.bytes += bytes;
  if (--barrier.missing == 0)
    thread.runner->note_change();
  barrier.update(thread);
  // Whoever waited for this goes first, and so spoils a slot that was released too early.
  if (bytes == 0)
    BlockRunner::yield(thread);
}

void kc_cpu_mbarrier_wait(kc::abi::Thread *caller, std::uint32_t site, void *address,
                          std::int32_t parity) {
  auto &thread = static_cast<Thread &>(*caller);
  auto &barrier = *static_cast<MBarrier *>(address);
  const auto is_waiting = [&] { return barrier.parity == static_cast<std::uint32_t>(parity); };
  while (is_waiting()) {
    deliver_loads(thread, barrier);
    if (is_waiting())
      BlockRunner::await_change(thread, site);
  }
  sanitize_acquire(thread, address);
}

void kc_cpu_bulk_copy(kc::abi::Thread *caller, std::uint32_t site, const char *target, void *to,
                      const void *from, std::uint32_t size, void *barrier) {
  auto &thread = static_cast<Thread &>(*caller);
  const RunCopy copy{target, nullptr, to, from, size, size, site, barrier, 0};
  start_copy(thread, copy);
  static_cast<MBarrier *>(barrier)->bytes += static_cast<std::int32_t>(size);
  thread.runner->units().bulk_copies.push_back(copy);
}

void kc_cpu_async_arrive(kc::abi::Thread *caller, void *address) {
  auto &thread = static_cast<Thread &>(*caller);
  auto &barrier = *static_cast<MBarrier *>(address);
  for (RunCopy &copy : thread.units.copies) {
    copy.barrier = address;
    barrier.bytes += static_cast<std::int32_t>(copy.size);
    thread.runner->units().bulk_copies.push_back(copy);
  }
  thread.units.copies.clear();
  kc_cpu_mbarrier_arrive(caller, address, /*rank=*/-1, /*bytes=*/0);
}

void kc_cpu_tensor_load(kc::abi::Thread *caller, std::uint32_t site, std::uint32_t map,
                        const std::int32_t *start, void *box, void *barrier,
                        std::uint32_t multicast) {
  auto &thread = static_cast<Thread &>(*caller);
  BlockRunner &runner = *thread.runner;
  BoxCopy copy = make_copy(thread, site, map, start, box);
  const std::size_t bytes = count_bytes(runner.call(), *copy.map);
  sanitize_unit_access(thread, site, box, bytes, kc::abi::touch::writes);
  sanitize_release(thread, barrier);
  for (int rank = 0; rank < runner.call().cluster_blocks; ++rank) {
    if (multicast == 0 && rank != thread.rank)
      continue;
    copy.shared = runner.shared_memory(rank);
    copy.barrier = kc_cpu_in_block(&thread, barrier, rank);
    std::memset(copy.shared + copy.offset, 0xff, bytes);
    runner.units().loads.push_back(copy);
  }
  runner.note_change();
}

void kc_cpu_tensor_store(kc::abi::Thread *caller, std::uint32_t site, std::uint32_t map,
                         const std::int32_t *start, void *box, std::uint32_t commit) {
  auto &thread = static_cast<Thread &>(*caller);
  thread.units.stores.push_back(make_copy(thread, site, map, start, box));
  thread.units.stores.back().commits = commit != 0;
}

void kc_cpu_tensor_wait(kc::abi::Thread *caller, std::uint32_t pending) {
  auto &thread = static_cast<Thread &>(*caller);
  std::list<BoxCopy> &stores = thread.units.stores;
  for (; std::ranges::count(stores, true, &BoxCopy::commits) > pending; stores.pop_front())
    carry_out_store(thread, stores.front());
}

void kc_cpu_named_barrier(kc::abi::Thread *caller, std::uint32_t site, std::int32_t id,
                          std::int32_t threads, std::uint32_t arrive) {
  auto &thread = static_cast<Thread &>(*caller);
  NamedBarrier &barrier = thread.runner->units().named_barriers[thread.rank][id];
  const std::uint32_t generation = barrier.generation;
  sanitize_release(thread, &barrier);
  if (++barrier.arrived == threads) {
    barrier = {0, generation + 1};
    thread.runner->note_change();
  }
  if (arrive != 0)
    return;
  while (barrier.generation == generation)
    BlockRunner::await_change(thread, site);
  sanitize_acquire(thread, &barrier);
}

const std::uint64_t *kc_cpu_precomputed(kc::abi::Thread *thread) {
  return static_cast<Thread *>(thread)->runner->precomputed();
}

std::int32_t kc_cpu_work_dim(kc::abi::Thread *thread, std::int32_t axis) {
  return static_cast<Thread *>(thread)->runner->call().work[axis];
}

std::int32_t kc_cpu_cluster_size(kc::abi::Thread *thread) {
  return static_cast<Thread *>(thread)->runner->call().cluster_blocks;
}
