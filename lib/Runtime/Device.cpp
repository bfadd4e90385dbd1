#include "Gpu/Driver.h"
#include "State.h"
#include "Text.h"

#include <kc/host/stream.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace kc {
namespace detail {
namespace {

Resource needed_by(int index) { return index < max_devices ? Resource::threads : Resource::driver; }

} // namespace

StreamKey stream_key(void *cuda_stream) {
  return {cuda_stream,
          cuda::is_per_thread_stream(cuda_stream) ? std::this_thread::get_id() : std::thread::id()};
}

DeviceState::DeviceState(int index, std::string name, std::unique_ptr<Backend> backend)
    : index(index), name(std::move(name)), backend(std::move(backend)),
      properties(this->backend->properties()), mutex(needed_by(index)),
      memory(*this, properties.memory_bytes) {}

std::string device_name(int index) {
  if (index >= max_devices)
    return text("gpu:%d", index - max_devices);
  return index == 0 ? "cpu" : text("cpu:%d", index);
}

namespace {

/// The CPU devices come first.
Device open_index(int index) {
  static std::mutex mutex;
  static DeviceState *devices[2 * max_devices];
  if (is_lost_in_fork(needed_by(index)))
    fail_after_fork();
  const std::scoped_lock lock(mutex);
  if (!devices[index])
    devices[index] = new DeviceState(index, device_name(index),
                                     index < max_devices ? make_cpu_backend()
                                                         : make_gpu_backend(index - max_devices));
  return Device(devices[index]);
}

Device open_named(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find(':'));
  int ordinal = 0;
  bool valid = kind == "cpu" || kind == "gpu";
  if (valid && kind.size() < name.size()) {
    const char *end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + kind.size() + 1, end, ordinal);
    valid = parsed.ec == std::errc() && parsed.ptr == end;
  }
  if (!valid)
    fail(Errc::device, "KC_DEVICE is '%s', but must be cpu, gpu or gpu:N",
         std::string(name).c_str());
  return kind == "cpu" ? Device::cpu(ordinal) : Device::gpu(ordinal);
}

} // namespace
} // namespace detail

using namespace detail;

Device Device::open() {
  if (const char *name = std::getenv("KC_DEVICE"); name && *name != '\0')
    return open_named(name);
  for (int ordinal = 0; ordinal < gpu_count(); ++ordinal)
    if (gpu_census().objections[ordinal].empty())
      return gpu(ordinal);
  static std::atomic_flag told;
  if (!told.test_and_set())
    std::fprintf(stderr, "kernelc: using the CPU device, as %s\n", gpu_census().reason.c_str());
  return cpu();
}

int Device::gpu_count() { return static_cast<int>(gpu_census().objections.size()); }

Device Device::gpu(int ordinal) {
  if (gpu_count() == 0)
    fail(Errc::device, "cannot open gpu:%d, as %s", ordinal, gpu_census().reason.c_str());
  if (ordinal < 0 || ordinal >= gpu_count())
    fail(Errc::device, "cannot open gpu:%d, as the last GPU is gpu:%d", ordinal, gpu_count() - 1);
  if (const std::string &objection = gpu_census().objections[ordinal]; !objection.empty())
    fail(Errc::device, "cannot open gpu:%d, as %s", ordinal, objection.c_str());
  return open_index(max_devices + ordinal);
}

Device Device::cpu(int ordinal) {
  if (ordinal < 0 || ordinal >= max_devices)
    fail(Errc::device, "cannot open cpu:%d, as the last is cpu:%d", ordinal, max_devices - 1);
  return open_index(ordinal);
}

Stream Device::new_stream() const {
  const std::scoped_lock lock(state_->mutex);
  if (state_->idle_streams.empty()) {
    // With room for all of them, giving a stream back cannot fail.
    state_->idle_streams.reserve(state_->streams.size() + 1);
    return share(state_->streams.emplace_back(std::make_unique<StreamState>(*state_)).get());
  }
  StreamState *stream = state_->idle_streams.back();
  state_->idle_streams.pop_back();
  return share(stream);
}

Stream Device::unsafe_borrow_stream(void *cuda_stream) const {
  const std::scoped_lock lock(state_->mutex);
  StreamState *&stream = state_->borrowed_streams[stream_key(cuda_stream)];
  if (!stream) {
    std::unique_ptr<Queue> queue = state_->backend->borrow_queue(cuda_stream);
    if (!queue)
      fail(Errc::device, "%s cannot borrow a CUDA stream", name());
    stream = state_->streams.emplace_back(std::make_unique<StreamState>(*state_, std::move(queue)))
                 .get();
  }
  return share(stream);
}

void Device::sync() const {
  std::vector<Use> ends;
  {
    const std::scoped_lock lock(state_->mutex);
    for (const auto &stream : state_->streams)
      ends.push_back({stream->queue.get(), stream->queue->submitted()});
  }
  for (const Use &end : ends)
    end.queue->finish(end.ticket);
  for (const Use &end : ends)
    end.queue->report(end.ticket);
}

const char *Device::name() const { return state_->name.c_str(); }

const DeviceProperties &Device::properties() const { return state_->properties; }

MemoryUse Device::memory() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->memory.use();
}

void Device::trim_memory() const {
  const std::scoped_lock lock(state_->mutex);
  state_->memory.trim();
}

void Device::set_memory_limit(std::size_t bytes) const {
  const std::scoped_lock lock(state_->mutex);
  state_->memory.set_limit(std::min(bytes, state_->properties.memory_bytes));
  const MemoryUse use = state_->memory.use();
  if (use.in_use + use.cached > bytes)
    state_->memory.trim();
}

} // namespace kc
