// Recorded work.
#pragma once

#include <kc/host/handle.h>

namespace kc {

class Stream;

/// What `Stream::capture` recorded: checked once, and enqueued as one CUDA graph by each replay.
/// It keeps the storage of every tensor that it uses alive.
class Graph {
public:
  Graph() = default;

  /// Enqueues the work on any stream of the device that it was captured on.
  void replay(Stream &stream) const;

private:
  friend Stream;
  explicit Graph(detail::GraphState *state) : state_(state) {}

  detail::Handle<detail::GraphState> state_;
};

} // namespace kc
