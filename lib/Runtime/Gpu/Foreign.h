// Living with the owners of borrowed streams, who may capture them into graphs or destroy them.
#pragma once

#include "../State.h"

namespace kc::detail {

/// While someone else captures a graph, CUDA refuses to allocate or to wait, even on other streams.
/// This lets the calling thread do so.
class DespiteCapture {
public:
  DespiteCapture();
  DespiteCapture(const DespiteCapture &) = delete;
  DespiteCapture &operator=(const DespiteCapture &) = delete;
  ~DespiteCapture();

private:
  int mode_;
};

/// Whether the stream is borrowed, and its owner is capturing it.
bool is_captured_by_owner(const StreamState &stream);

/// The graph will use the memory at times that the pool cannot know, so it is never reused.
View allocate_for_owners_graph(StreamState &stream, const Layout &layout);

/// Makes sure that pooled memory can wait for a borrowed stream's work even once the stream is
/// gone.
void outlive_stream(StreamState &stream);

/// Waits for all of a GPU's work, whoever enqueued it, and throws if any failed.
void sync_context(DeviceState &device);

} // namespace kc::detail
