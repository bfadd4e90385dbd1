// Host and device take turns at pinned memory.

#include "State.h"

#include <kc/host/pinned.h>

#include <algorithm>

namespace kc::detail {
namespace {

std::vector<Use> conflicts_of(const Storage &storage, bool writes) {
  std::vector<Use> uses;
  storage.for_each_conflict(writes, [&](const Use &use) { uses.push_back(use); });
  return uses;
}

void end_access(Storage &storage, bool writes) {
  if (storage.device->mutex.is_inherited())
    return;
  const std::scoped_lock lock(storage.device->mutex);
  --(writes ? storage.host_writers : storage.host_readers);
}

} // namespace

View allocate_idle_pinned(DeviceState &device, const Layout &layout) {
  View view = allocate_view(device, Place::pinned, layout, nullptr);
  // Nobody else knows the storage, so its history needs no lock. Nor does a failure of the last
  // owner's work concern this one.
  Storage &storage = *view.storage.get();
  storage.for_each_conflict(true, [](const Use &use) { use.queue->finish(use.ticket); });
  storage.writer = {};
  storage.readers.clear();
  return view;
}

View allocate_pinned(Device device, const Layout &layout) {
  View view = allocate_idle_pinned(*device.state(), layout);
  std::fill_n(view.layout.data, layout.bytes(), 0);
  return view;
}

HostAccess::HostAccess(const View &pinned, bool writes) : view_(pinned.share()), writes_(writes) {
  Storage &storage = *view_.storage.get();
  std::vector<Use> conflicts;
  {
    const std::scoped_lock lock(storage.device->mutex);
    conflicts = conflicts_of(storage, writes);
    ++(writes ? storage.host_writers : storage.host_readers);
  }
  try {
    for (const Use &use : conflicts)
      use.queue->sync(use.ticket);
  } catch (...) {
    end_access(storage, writes);
    throw;
  }
}

HostAccess::~HostAccess() { end_access(*view_.storage.get(), writes_); }

void check_host_access(std::span<const Operand> operands) {
  for (const auto [storage, writes] : operands)
    if (storage->host_writers > 0 || (writes && storage->host_readers > 0))
      fail(Errc::alias, "a pinned buffer cannot be copied %s while the result of its %s() exists",
           writes ? "to" : "from", storage->host_writers > 0 ? "write" : "read");
}

} // namespace kc::detail
