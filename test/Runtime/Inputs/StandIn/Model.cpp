#include "Model.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <unistd.h>

namespace stand_in {
namespace {

void note_access(History &history, const Stream &stream, const Clock &clock, bool writes) {
  if (!clock.covers(history.writes) || (writes && !clock.covers(history.reads)))
    undefined_behaviour("two streams race on an allocation");
  (writes ? history.writes : history.reads).ticks[stream.id] = clock.ticks.at(stream.id);
}

} // namespace

void undefined_behaviour(const char *what) {
  std::fprintf(stderr, "stand-in libcuda: %s\n", what);
  std::abort();
}

void Clock::join(const Clock &other) {
  for (const auto &[stream, tick] : other.ticks)
    ticks[stream] = std::max(ticks[stream], tick);
}

bool Clock::covers(const Clock &other) const {
  return std::ranges::all_of(other.ticks, [&](const auto &entry) {
    const auto found = ticks.find(entry.first);
    return found != ticks.end() && found->second >= entry.second;
  });
}

int Context::max_shared_bytes() const {
  if (arch == 90)
    return 227 * 1024;
  return arch <= 75 ? 64 * 1024 : 99 * 1024;
}

// Neither is destroyed, since static objects of the program may still call the driver.
ThreadState &this_thread() {
  thread_local ThreadState &state = *new ThreadState;
  return state;
}

Model &model() {
  static Model &instance = *new Model;
  return instance;
}

int call(const std::function<void(Model &)> &body) {
  if (this_thread().is_in_callback)
    undefined_behaviour("a callback has called CUDA");
  if (model().process != getpid())
    return not_initialized;
  const std::scoped_lock lock(model().mutex);
  try {
    body(model());
  } catch (const Error error) {
    return error;
  }
  return success;
}

Context &Model::current() const {
  require(this_thread().context, invalid_context);
  require(!this_thread().context->is_lost, launch_failed);
  return *this_thread().context;
}

Stream &Model::new_stream(Context &context, bool is_blocking) {
  return *streams.emplace_back(new Stream{++last_id, &context, is_blocking});
}

Stream &Model::resolve(Stream *handle) {
  constexpr std::uintptr_t per_thread = 2;
  const auto number = reinterpret_cast<std::uintptr_t>(handle);
  if (number <= per_thread) {
    Stream *&stream = (number == per_thread ? this_thread().streams : default_streams)[&current()];
    if (!stream) {
      stream = &new_stream(current(), true);
      stream->is_default = number != per_thread;
    }
    return *stream;
  }
  if (handle->is_destroyed)
    undefined_behaviour("a stream is used after it was destroyed");
  require(!handle->context->is_lost, launch_failed);
  return *handle;
}

std::vector<Capture *> Model::implied_captures(const Stream &stream) {
  std::vector<Capture *> captures;
  for (const auto &other : streams)
    if (stream.is_default && other->context == stream.context && other->is_blocking &&
        other->capture)
      captures.push_back(other->capture.get());
  return captures;
}

Stream &Model::use(Stream *handle) {
  Stream &stream = resolve(handle);
  const std::vector<Capture *> captures = implied_captures(stream);
  for (Capture *capture : captures)
    capture->is_invalid = true;
  require(captures.empty(), capture_implicit);
  require(!stream.capture || !stream.capture->is_invalid, capture_invalidated);
  return stream;
}

void Model::refuse_if_unsafe() {
  const Mode mode = this_thread().mode;
  for (const auto &stream : streams) {
    Capture *capture = stream->capture.get();
    if (!capture || mode == Mode::relaxed || capture->mode == Mode::relaxed)
      continue;
    if (capture->thread == std::this_thread::get_id() ||
        (mode == Mode::global && capture->mode == Mode::global))
      refuse_if_captured(*stream);
  }
}

void Model::refuse_if_captured(const Stream &stream) {
  if (stream.capture)
    stream.capture->is_invalid = true;
  require(!stream.capture, capture_unsupported);
}

Allocation *Model::find_allocation(const void *address) {
  const auto *byte = static_cast<const char *>(address);
  const auto after = allocations.upper_bound(byte);
  if (after == allocations.begin())
    return nullptr;
  auto &[start, allocation] = *std::prev(after);
  return byte < start + allocation.bytes ? &allocation : nullptr;
}

Allocation &Model::allocation_at(const void *address) {
  Allocation *allocation = find_allocation(address);
  if (!allocation)
    undefined_behaviour("work uses memory that is not allocated");
  return *allocation;
}

const Clock &Model::advance(Stream &stream) {
  stream.clock.join(host);
  for (const auto &other : streams)
    if (other->context == stream.context && other->is_blocking && stream.is_blocking &&
        (other->is_default || stream.is_default))
      stream.clock.join(other->clock);
  ++stream.clock.ticks[stream.id];
  return stream.clock;
}

void Model::enqueue(Stream &stream, Work work) {
  if (Capture *capture = stream.capture.get()) {
    ++stream.captured_clock.ticks[stream.id];
    for (const auto [address, writes] : work.accesses)
      note_access(capture->histories[&allocation_at(address)], stream, stream.captured_clock,
                  writes);
    capture->graph->nodes.push_back(std::move(work));
    return;
  }
  const Clock &clock = advance(stream);
  for (const auto [address, writes] : work.accesses)
    note_access(allocation_at(address).history, stream, clock, writes);
  work.run();
}

void Model::wait(Context &context, const Clock &clock) {
  host.join(clock);
  std::erase_if(launches_in_flight, [&](const auto &launch) { return host.covers(launch.first); });
  context.is_lost = context.has_trapped;
  require(!context.is_lost, launch_failed);
}

} // namespace stand_in
