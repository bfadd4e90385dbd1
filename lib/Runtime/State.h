// What lies behind a Device and a Stream. Neither is ever destroyed, so that tensors, events and
// graphs may outlive them, static ones included.
#pragma once

#include "Backend.h"
#include "Fork.h"
#include "Gpu/OwnersGraphs.h"
#include "Storage.h"

#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace kc::detail {

/// Tells CUDA streams apart as the calling thread sees them: the handle and, if that is
/// cudaStreamPerThread, the thread.
using StreamKey = std::pair<void *, std::thread::id>;
StreamKey stream_key(void *cuda_stream);

struct DeviceState {
  DeviceState(int index, std::string name, std::unique_ptr<Backend> backend);

  /// Among devices of both kinds, below `2 * max_devices`.
  const int index;
  const std::string name;
  const std::unique_ptr<Backend> backend;
  const DeviceProperties &properties;

  /// Held from an operation's checks until it is enqueued, which defines program order among host
  /// threads. It guards the members below, the storages and the streams.
  DeviceMutex mutex;
  MemoryPool memory;
  OwnersGraphs owners_graphs;
  std::vector<std::unique_ptr<StreamState>> streams;
  /// Those that no Stream owns.
  std::vector<StreamState *> idle_streams;
  /// Every Stream that borrows the same CUDA stream shares its state.
  std::map<StreamKey, StreamState *> borrowed_streams;
};

/// The name of the device with that index.
std::string device_name(int index);

/// The work of a capture, and the storages that it keeps alive.
struct Recording {
  void add(std::span<const Operand> used, const Command &command);

  std::vector<StoredCommand> commands;
  /// Each storage once.
  std::vector<Operand> operands;
  std::map<const Storage *, std::size_t> positions;
  std::vector<Handle<Storage>> owned;
  /// The handle of the last launch's workspace, or 0.
  std::uint64_t workspace = 0;
};

/// Except for `last_ticket`, the members need the lock of every device involved.
struct StreamState {
  explicit StreamState(DeviceState &device) : device(device), queue(device.backend->new_queue()) {}
  StreamState(DeviceState &device, std::unique_ptr<Queue> borrowed_queue)
      : device(device), queue(std::move(borrowed_queue)), borrowed(true) {}

  /// Enqueues `command` after all the work that it conflicts with, or records it.
  void enqueue(std::span<const Operand> operands, const Command &command) {
    if (recording) [[unlikely]]
      return recording->add(operands, command);
    const OwnersCapture capture = owners_capture();
    wait_for_conflicts(operands, capture);
    if (capture) [[unlikely]]
      queue->submit_untracked(command);
    else
      queue->submit(command);
    note_uses(operands, capture);
  }

  OwnersCapture owners_capture() const {
    return borrowed ? queue->owners_capture() : OwnersCapture();
  }
  /// Whether a borrowed stream's handle is known to be valid.
  bool is_held() const { return owners > dormant_owners; }

  void wait_for_conflicts(std::span<const Operand> operands, const OwnersCapture &capture) {
    if (capture) [[unlikely]]
      return device.owners_graphs.admit(*this, capture, operands);
    for (const Operand &operand : operands) {
      if (!operand.storage->captured.empty()) [[unlikely]]
        check_captured_uses(*operand.storage, capture);
      operand.storage->for_each_conflict(operand.writes, [&](const Use &use) {
        if (use.queue != queue.get()) [[unlikely]]
          wait_for(use);
      });
    }
  }
  /// Notes that the last work used these.
  void note_uses(std::span<const Operand> operands, const OwnersCapture &capture);
  void wait_for(const Use &use);

  /// In our own capture. `action` completes "cannot ... while it is being captured".
  void refuse_in_recording(const char *action) const;
  /// The same, in the owner's capture too.
  void refuse_in_capture(const char *action) const;
  /// Takes the lock, and returns the last ticket. Refused in a capture, like `action`.
  Ticket last_ticket(const char *action);

  DeviceState &device;
  const std::unique_ptr<Queue> queue;
  const bool borrowed = false;
  /// Its Stream, and the futures that run on it.
  std::atomic<int> owners = 0;
  /// Those of them that may outlive a borrowed CUDA stream.
  std::atomic<int> dormant_owners = 0;
  /// How far it has already waited for each other queue.
  std::vector<Use> awaited;
  /// Set during a capture.
  Recording *recording = nullptr;
  /// The last workspace of a launch in an owner's capture.
  struct {
    std::uint64_t capture = 0, handle = 0;
  } captured_workspace;
};

/// Refuses an operation on pinned memory that is lent to the host.
void check_host_access(std::span<const Operand> operands);

} // namespace kc::detail
