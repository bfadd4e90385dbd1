// The API for streams, events and graphs.
// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

#include "Model.h"

#include <algorithm>

using namespace stand_in;

namespace {

struct UserObject {
  std::shared_ptr<void> reference;
};

template <class Callback> void run_as_callback(Callback callback) {
  this_thread().is_in_callback = true;
  callback();
  this_thread().is_in_callback = false;
}

void check_awaitable(Model &model, const Event &event) {
  model.refuse_if_unsafe();
  if (event.capture)
    event.capture->is_invalid = true;
  require(!event.capture, captured_event);
}

int status_of(Model &model, const Stream &stream) {
  require(model.implied_captures(stream).empty(), capture_implicit);
  if (!stream.capture)
    return 0;
  return stream.capture->is_invalid ? 2 : 1;
}

} // namespace

extern "C" {

int cuCtxSynchronize() {
  return call([](Model &model) {
    Clock all;
    for (const auto &stream : model.streams) {
      if (stream->context != &model.current())
        continue;
      model.refuse_if_captured(*stream);
      all.join(stream->clock);
    }
    model.wait(model.current(), all);
  });
}

/// As in CUDA, a new stream may get the handle of one that was destroyed.
int cuStreamCreate(Stream **handle, unsigned flags) {
  return call([&](Model &model) {
    *handle = &model.new_stream(model.current(), flags == 0);
    for (const auto &stream : model.streams) {
      if (!stream->is_destroyed || stream->is_handle_reused)
        continue;
      stream->is_handle_reused = true;
      std::swap(*stream, **handle);
      *handle = stream.get();
      break;
    }
  });
}
int cuStreamDestroy_v2(Stream *stream) {
  return call([&](Model &model) { model.resolve(stream).is_destroyed = true; });
}
int cuStreamGetId(Stream *handle, unsigned long long *id) {
  return call([&](Model &model) {
    model.refuse_if_captured(model.resolve(handle));
    *id = model.resolve(handle).id;
  });
}
int cuStreamSynchronize(Stream *handle) {
  return call([&](Model &model) {
    Stream &stream = model.use(handle);
    model.refuse_if_captured(stream);
    model.refuse_if_unsafe();
    model.wait(*stream.context, model.advance(stream));
  });
}
int cuStreamWaitEvent(Stream *handle, Event *event, unsigned) {
  return call([&](Model &model) {
    Stream &stream = model.use(handle);
    if (stream.capture && stream.capture != event->capture) {
      stream.capture->is_invalid = true;
      throw event->capture ? capture_merge : capture_isolation;
    }
    if (!event->capture)
      return stream.clock.join(event->clock);
    require(!event->capture->has_ended && !stream.is_default, invalid_value);
    stream.capture = event->capture;
    stream.captured_clock.join(event->clock);
  });
}
int cuStreamAddCallback(Stream *handle, void (*callback)(Stream *, int, void *), void *data,
                        unsigned) {
  return call([&](Model &model) {
    model.refuse_if_captured(model.use(handle));
    std::thread([=] { run_as_callback([&] { callback(handle, success, data); }); }).detach();
  });
}

int cuEventCreate(Event **event, unsigned) {
  return call([&](Model &model) { *event = new Event{&model.current()}; });
}
int cuEventDestroy_v2(Event *event) {
  return call([&](Model &) { delete event; });
}
int cuEventRecord(Event *event, Stream *handle) {
  return call([&](Model &model) {
    Stream &stream = model.use(handle);
    require(event->context == stream.context, invalid_handle);
    *event = {stream.context, stream.capture ? stream.captured_clock : model.advance(stream),
              stream.capture, std::chrono::steady_clock::now()};
  });
}
/// Work is still under way at the first query, and over at the second.
int cuEventQuery(Event *event) {
  return call([&](Model &model) {
    check_awaitable(model, *event);
    require(std::exchange(event->was_polled, true) || model.host.covers(event->clock), not_ready);
    model.wait(*event->context, event->clock);
  });
}
int cuEventSynchronize(Event *event) {
  return call([&](Model &model) {
    check_awaitable(model, *event);
    model.wait(*event->context, event->clock);
  });
}
int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
  return call([&](Model &model) {
    require(model.host.covers(start->clock) && model.host.covers(end->clock), not_ready);
    *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  });
}

int cuThreadExchangeStreamCaptureMode(Mode *mode) {
  return call([&](Model &) { std::swap(*mode, this_thread().mode); });
}
int cuStreamBeginCapture_v2(Stream *handle, Mode mode) {
  return call([&](Model &model) {
    Stream &stream = model.resolve(handle);
    require(!stream.is_default, capture_unsupported);
    require(!stream.capture, illegal_state);
    stream.capture.reset(new Capture{++model.last_id, mode, std::this_thread::get_id(), &stream});
  });
}
int cuStreamEndCapture(Stream *handle, Graph **graph) {
  return call([&](Model &model) {
    Stream &origin = model.resolve(handle);
    require(origin.capture && origin.capture->origin == &origin, illegal_state);
    const std::shared_ptr<Capture> capture = origin.capture;
    const Clock end = origin.captured_clock;
    bool is_joined = true;
    for (const auto &stream : model.streams) {
      if (stream->capture != capture)
        continue;
      is_joined &= end.covers(std::exchange(stream->captured_clock, {}));
      stream->capture = nullptr;
    }
    capture->has_ended = true;
    std::unique_ptr<Graph> captured = std::move(capture->graph);
    *graph = nullptr;
    require(!capture->is_invalid, capture_invalidated);
    require(is_joined, capture_unjoined);
    *graph = captured.release();
  });
}
int cuStreamIsCapturing(Stream *handle, int *status) {
  return call([&](Model &model) { *status = status_of(model, model.resolve(handle)); });
}
int cuStreamGetCaptureInfo_v2(Stream *handle, int *status, std::uint64_t *id, Graph **graph,
                              const void *const **nodes, std::size_t *count) {
  return call([&](Model &model) {
    const Stream &stream = model.resolve(handle);
    *status = status_of(model, stream);
    if (*status == 1) {
      *id = stream.capture->id;
      if (graph)
        *graph = stream.capture->graph.get();
      if (nodes) {
        // A name for the node is all that the caller needs.
        static thread_local const void *last = nullptr;
        last = reinterpret_cast<const void *>(stream.capture->graph->nodes.size());
        *nodes = &last;
        *count = last ? 1 : 0;
      }
    }
  });
}

int cuGraphDestroy(Graph *graph) {
  return call([&](Model &) { delete graph; });
}
int cuGraphInstantiateWithFlags(Graph **executable, Graph *graph, unsigned long long) {
  return call([&](Model &model) {
    model.current();
    *executable = new Graph(*graph);
  });
}
int cuGraphExecDestroy(Graph *executable) { return cuGraphDestroy(executable); }
int cuGraphLaunch(Graph *executable, Stream *handle) {
  return call([&](Model &model) {
    Stream &stream = model.use(handle);
    model.refuse_if_captured(stream);
    for (const Work &node : executable->nodes)
      model.enqueue(stream, node);
    model.launches_in_flight.emplace_back(stream.clock, executable->user_objects);
  });
}

int cuUserObjectCreate(UserObject **object, void *data, void (*destroy)(void *), unsigned count,
                       unsigned flags) {
  return call([&](Model &) {
    require(count == 1 && flags == 1, invalid_value);
    *object = new UserObject{{data, [=](void *) { run_as_callback([&] { destroy(data); }); }}};
  });
}
int cuGraphRetainUserObject(Graph *graph, UserObject *object, unsigned count, unsigned moves) {
  return call([&](Model &) {
    require(count == 1, invalid_value);
    graph->user_objects.push_back(object->reference);
    if (moves != 0)
      delete object;
  });
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
