#include "Workspace.h"

#include <random>

namespace kc::detail {

/// A graph keeps all the memory that it uses. A stream's launches in it run in order, and so can
/// use the same. This gives the handle of that, or null outside a capture.
static std::uint64_t *find_handle_in_capture(StreamState &stream) {
  if (stream.recording)
    return &stream.recording->workspace;
  const OwnersCapture capture = stream.owners_capture();
  if (!capture)
    return nullptr;
  if (stream.captured_workspace.capture != capture.id)
    stream.captured_workspace = {capture.id, 0};
  return &stream.captured_workspace.handle;
}

Workspace::Workspace(StreamState &stream, std::size_t bytes) {
  MemoryPool &pool = stream.device.memory;
  std::uint64_t *handle = find_handle_in_capture(stream);
  storage_ = handle ? pool.find(*handle) : nullptr;
  if (storage_ && storage_->bytes >= bytes)
    add_owner(*storage_);
  else
    storage_ = &pool.acquire(Place::device, bytes, stream.queue.get());
  if (handle)
    *handle = storage_->handle;
}

Workspace::~Workspace() {
  if (--storage_->owners == 0)
    storage_->device->memory.recycle(*storage_);
}

abi::Workspace Workspace::describe() const {
  static const std::uint64_t key = [] {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>(1)(source);
  }();
  return {storage_->data, key};
}

} // namespace kc::detail
