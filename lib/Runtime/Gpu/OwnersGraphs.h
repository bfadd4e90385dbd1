// Work on a borrowed stream whose owner is capturing it into a CUDA graph. That work runs whenever
// the owner launches the graph, so it has no tickets. The graph owns the storages instead.
#pragma once

#include "../Storage.h"

#include <set>
#include <span>

namespace kc::detail {

/// The graphs that own storages of one device, whose lock must be held.
class OwnersGraphs {
public:
  /// Precedes work that `capture` takes from `stream`.
  void admit(StreamState &stream, const OwnersCapture &capture, std::span<const Operand> operands);

  /// Gives the storages of the graphs that are gone back to `pool`.
  void sweep(MemoryPool &pool) {
    if (any_dropped_.load(std::memory_order_relaxed)) [[unlikely]]
      release_dropped(pool);
  }

private:
  struct Holdings {
    explicit Holdings(OwnersGraphs *graphs) : graphs(graphs) {}

    OwnersGraphs *graphs;
    std::set<Storage *> storages;
    /// The graph, its copies and its launches are all gone.
    std::atomic<bool> dropped = false;
  };

  Holdings &holdings_of(DeviceState &device, const OwnersCapture &capture);
  void release_dropped(MemoryPool &pool);

  std::map<std::uint64_t, Holdings> by_capture_;
  std::atomic<bool> any_dropped_ = false;
};

/// Follows work that `capture` has taken from `stream`.
void note_captured_uses(StreamState &stream, const OwnersCapture &capture,
                        std::span<const Operand> operands);

/// Refuses a storage that is written in an unfinished capture other than `own`, as that write has
/// not happened and cannot be waited for. Forgets the uses of the captures that have ended.
void check_captured_uses(Storage &storage, const OwnersCapture &own);

} // namespace kc::detail
