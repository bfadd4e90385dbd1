// Capture and replay. A capture records checked commands; only then does the device see them.

#include "State.h"

#include <kc/host/stream.h>

namespace kc {
namespace detail {

struct GraphState {
  DeviceState *device;
  Recording recording;
  std::unique_ptr<Replayable> commands;
};

namespace {

/// Diverts a stream's work for as long as it exists.
class Capture {
public:
  Capture(StreamState &stream, Recording &recording) : stream_(stream) {
    const std::scoped_lock lock(stream.device.mutex);
    stream.refuse_in_recording("begin another capture");
    stream.recording = &recording;
  }
  Capture(const Capture &) = delete;
  Capture &operator=(const Capture &) = delete;
  ~Capture() {
    if (stream_.device.mutex.is_inherited())
      return;
    const std::scoped_lock lock(stream_.device.mutex);
    stream_.recording = nullptr;
  }

private:
  StreamState &stream_;
};

} // namespace

void Recording::add(std::span<const Operand> used, const Command &command) {
  for (const Operand &operand : used) {
    if (const auto known = positions.find(operand.storage); known != positions.end()) {
      operands[known->second].writes |= operand.writes;
      continue;
    }
    add_owner(*operand.storage);
    owned.emplace_back(operand.storage);
    positions.emplace(operand.storage, operands.size());
    operands.push_back(operand);
  }
  commands.emplace_back(command);
}

void release(GraphState *graph) noexcept {
  if (!graph->device->mutex.is_inherited())
    delete graph;
}

} // namespace detail

using namespace detail;

Graph Stream::capture_action(Action work) {
  StreamState &stream = *state();
  Graph graph(new GraphState{&stream.device, {}, {}});
  Recording &recording = graph.state_->recording;
  {
    const Capture capture(stream, recording);
    work();
  }
  const std::scoped_lock lock(stream.device.mutex);
  graph.state_->commands = stream.device.backend->instantiate(recording.commands);
  return graph;
}

void Graph::replay(Stream &stream) const {
  if (!state_)
    fail(Errc::moved, "the graph was moved from, or never captured");
  StreamState &target = *stream.state();
  if (&target.device != state_->device)
    fail(Errc::device, "a graph captured on %s cannot be replayed on %s",
         state_->device->name.c_str(), target.device.name.c_str());

  const std::vector<Operand> &operands = state_->recording.operands;
  const std::scoped_lock lock(target.device.mutex);
  target.refuse_in_recording("replay a graph");
  check_host_access(operands);
  const OwnersCapture capture = target.owners_capture();
  target.wait_for_conflicts(operands, capture);
  // CUDA cannot capture the launch of a graph.
  if (capture)
    for (const StoredCommand &command : state_->recording.commands)
      target.queue->submit_untracked(command.get());
  else
    target.queue->replay(*state_->commands);
  target.note_uses(operands, capture);
}

} // namespace kc
