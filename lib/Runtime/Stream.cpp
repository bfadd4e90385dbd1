// Order among streams, and events.

#include "State.h"

#include <kc/host/stream.h>

#include <algorithm>

namespace kc {
namespace detail {

struct EventState {
  DeviceState *device;
  Use point;
  std::shared_ptr<Timestamp> time;
};

namespace {

const EventState &state_of(const Handle<EventState> &event) {
  if (!event)
    fail(Errc::moved, "the event was moved from");
  event->device->mutex.refuse_if_inherited();
  return *event.get();
}

/// The entry for `queue`, which is added if there is none.
Use &entry_for(std::vector<Use> &uses, Queue *queue) {
  for (Use &use : uses)
    if (use.queue == queue)
      return use;
  return uses.emplace_back(Use{queue, 0});
}

} // namespace

void StreamState::note_uses(std::span<const Operand> operands, const OwnersCapture &capture) {
  if (capture) [[unlikely]]
    return note_captured_uses(*this, capture, operands);
  const Use use{queue.get(), queue->submitted()};
  for (const auto [storage, writes] : operands) {
    if (writes) {
      storage->writer = use;
      storage->readers.clear();
    } else {
      entry_for(storage->readers, use.queue) = use;
    }
  }
}

void StreamState::wait_for(const Use &use) {
  if (use.queue->is_settled(use.ticket))
    return;
  Use &known = entry_for(awaited, use.queue);
  if (known.ticket >= use.ticket)
    return;
  queue->wait_for(*use.queue, use.ticket);
  known = use;
}

void StreamState::refuse_in_recording(const char *action) const {
  if (recording)
    fail(Errc::contract, "a stream cannot %s while it is being captured", action);
}

void StreamState::refuse_in_capture(const char *action) const {
  refuse_in_recording(action);
  if (owners_capture())
    fail(Errc::contract, "a stream cannot %s while its owner is capturing a CUDA graph", action);
}

Ticket StreamState::last_ticket(const char *action) {
  const std::scoped_lock lock(device.mutex);
  refuse_in_capture(action);
  queue->track_pending_work();
  return queue->submitted();
}

Stream share(StreamState *stream) {
  ++stream->owners;
  return Stream(stream);
}

void release(StreamState *stream) noexcept {
  if (--stream->owners > 0 || stream->device.mutex.is_inherited())
    return;
  try {
    stream->queue->sync(stream->queue->submitted());
  } catch (const Error &) {
    // Nobody is left to tell.
  }
  const std::scoped_lock lock(stream->device.mutex);
  if (!stream->borrowed)
    stream->device.idle_streams.push_back(stream);
}

void release(EventState *event) noexcept {
  if (!event->device->mutex.is_inherited())
    delete event;
}

} // namespace detail

using namespace detail;

Device Stream::device() const { return Device(&state()->device); }

void Stream::sync() { state()->queue->sync(state()->last_ticket("synchronise")); }

Event Stream::record() {
  StreamState &stream = *state();
  const std::scoped_lock lock(stream.device.mutex);
  stream.refuse_in_capture("record an event");
  std::shared_ptr<Timestamp> time = stream.queue->timestamp();
  stream.queue->expect_wait();
  return Event(new EventState{
      &stream.device, {stream.queue.get(), stream.queue->submitted()}, std::move(time)});
}

void Stream::wait(const Event &event) {
  StreamState &stream = *state();
  const EventState &awaited = state_of(event.state_);
  // A GPU and a CPU device cannot wait for each other, so the host does it for them.
  if (Device(awaited.device).is_gpu() != device().is_gpu())
    event.sync();
  const std::scoped_lock lock(stream.device.mutex);
  stream.refuse_in_capture("wait for an event");
  if (awaited.point.queue != stream.queue.get())
    stream.wait_for(awaited.point);
}

bool Event::has_happened() const {
  const Use &point = state_of(state_).point;
  return point.queue->poll(point.ticket);
}

void Event::sync() const {
  const Use &point = state_of(state_).point;
  point.queue->sync(point.ticket);
}

double Event::seconds_since(const Event &earlier) const {
  const EventState &start = state_of(earlier.state_), &end = state_of(state_);
  if (start.device != end.device)
    fail(Errc::device, "cannot time an event of %s against one of %s", end.device->name.c_str(),
         start.device->name.c_str());
  earlier.sync();
  sync();
  return end.time->seconds_since(*start.time);
}

} // namespace kc
