// Points in a stream's work.
#pragma once

#include <kc/host/handle.h>

namespace kc {

/// Happens when its stream has done everything enqueued before `Stream::record`.
class Event {
public:
  bool has_happened() const;
  /// Blocks the calling thread until it happens.
  void sync() const;
  /// The device's time between two of its events. Waits for both.
  double seconds_since(const Event &earlier) const;

private:
  friend class Stream;
  explicit Event(detail::EventState *state) : state_(state) {}

  detail::Handle<detail::EventState> state_;
};

} // namespace kc
