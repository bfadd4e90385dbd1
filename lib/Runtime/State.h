// What lies behind a Device and a Stream. Neither is ever destroyed, so that tensors, events and
// graphs may outlive them, static ones included.
#pragma once

#include "Backend.h"
#include "Storage.h"

#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace kc::detail {

struct DeviceState {
  DeviceState(int index, std::string name, std::unique_ptr<Backend> backend);

  /// Among devices of both kinds, below `2 * max_devices`.
  const int index;
  const std::string name;
  const std::unique_ptr<Backend> backend;
  const DeviceProperties &properties;

  /// Held from an operation's checks until it is enqueued, which defines program order among host
  /// threads. It guards the members below, the storages and the streams.
  std::mutex mutex;
  MemoryPool memory;
  std::vector<std::unique_ptr<StreamState>> streams;
  /// Those that no Stream owns.
  std::vector<StreamState *> idle_streams;
  /// By CUDA stream. Every Stream that borrows one shares its state.
  std::map<void *, StreamState *> borrowed_streams;
};

/// The name of the device with that index.
std::string device_name(int index);

/// A storage that an operation uses.
struct Operand {
  Storage *storage;
  bool writes;
};

/// The work of a capture, and the storages that it keeps alive.
struct Recording {
  void add(std::span<const Operand> used, const Command &command);

  std::vector<StoredCommand> commands;
  /// Each storage once.
  std::vector<Operand> operands;
  std::map<const Storage *, std::size_t> positions;
  std::vector<Handle<Storage>> owned;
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
    wait_for_conflicts(operands);
    queue->submit(command);
    note_uses(operands);
  }

  void wait_for_conflicts(std::span<const Operand> operands) {
    for (const Operand &operand : operands)
      operand.storage->for_each_conflict(operand.writes, [&](const Use &use) {
        if (use.queue != queue.get()) [[unlikely]]
          wait_for(use);
      });
  }
  /// Notes that the last operation used these.
  void note_uses(std::span<const Operand> operands) const;
  void wait_for(const Use &use);

  /// `action` completes "cannot ... while it is being captured".
  void refuse_in_capture(const char *action) const;
  /// Takes the lock, and returns the last ticket. Refused in a capture, like `action`.
  Ticket last_ticket(const char *action);

  DeviceState &device;
  const std::unique_ptr<Queue> queue;
  const bool borrowed = false;
  /// Its Stream, and the futures that run on it.
  std::atomic<int> owners = 0;
  /// How far it has already waited for each other queue.
  std::vector<Use> awaited;
  /// Set during a capture.
  Recording *recording = nullptr;
};

/// Refuses an operation on pinned memory that is lent to the host.
void check_host_access(std::span<const Operand> operands);

} // namespace kc::detail
