#include "OwnersGraphs.h"

#include "../State.h"
#include "BorrowedQueue.h"

#include <algorithm>

namespace kc::detail {

using namespace cuda;

namespace {

/// No other kind of queue is ever captured.
BorrowedQueue &queue_of(const StreamState &stream) {
  return static_cast<BorrowedQueue &>(*stream.queue);
}

} // namespace

OwnersGraphs::Holdings &OwnersGraphs::holdings_of(DeviceState &device,
                                                  const OwnersCapture &capture) {
  const auto [position, is_new] = by_capture_.try_emplace(capture.id, this);
  if (!is_new)
    return position->second;

  // The driver calls this on a thread of its own, where it must neither block nor use CUDA.
  const auto drop = [](void *erased) {
    auto &holdings = *static_cast<Holdings *>(erased);
    OwnersGraphs &graphs = *holdings.graphs;
    holdings.dropped = true;
    graphs.any_dropped_ = true;
  };
  Gpu &gpu = static_cast<Gpu &>(*device.backend);
  const RelaxedScope scope(gpu.context());
  UserObject *object = nullptr;
  Result result =
      driver.user_object_create(&object, &position->second, drop, 1, user_object_no_sync);
  if (result == Result::success)
    result =
        driver.graph_retain(static_cast<cuda::Graph *>(capture.graph), object, 1, user_object_move);
  // An object that the graph did not take is never released, so it never calls `drop`.
  if (result != Result::success)
    by_capture_.erase(position);
  gpu.check(result, "tie memory to a graph");
  return position->second;
}

void OwnersGraphs::release_dropped(MemoryPool &pool) {
  any_dropped_ = false;
  std::erase_if(by_capture_, [&](const auto &entry) {
    if (!entry.second.dropped)
      return false;
    for (Storage *storage : entry.second.storages)
      if (--storage->owners == 0)
        pool.recycle(*storage);
    return true;
  });
}

void OwnersGraphs::admit(StreamState &stream, const OwnersCapture &capture,
                         std::span<const Operand> operands) {
  if (!capture.graph)
    fail(Errc::device, "the owner of this stream is capturing a graph, and that has failed");
  for (const auto [storage, writes] : operands) {
    check_captured_uses(*storage, capture);
    // A graph cannot depend on work outside it, and may be launched on any stream.
    storage->for_each_conflict(writes, [](const Use &use) { use.queue->sync(use.ticket); });
    for (const CapturedUse &use : storage->captured)
      if (use.capture == capture.id && use.stream != &stream && (writes || use.writes))
        queue_of(stream).wait_in_capture(queue_of(*use.stream));
    if (storage->is_borrowed())
      continue;
    std::set<Storage *> &owned = holdings_of(stream.device, capture).storages;
    if (!owned.contains(storage)) {
      add_owner(*storage);
      owned.insert(storage);
    }
  }
}

void note_captured_uses(StreamState &stream, const OwnersCapture &capture,
                        std::span<const Operand> operands) {
  queue_of(stream).mark_in_capture();
  for (const auto [storage, writes] : operands) {
    const auto known = std::ranges::find_if(storage->captured, [&](const CapturedUse &use) {
      return use.stream == &stream && use.capture == capture.id;
    });
    if (known == storage->captured.end())
      storage->captured.push_back({&stream, capture.id, writes});
    else
      known->writes |= writes;
  }
}

void check_captured_uses(Storage &storage, const OwnersCapture &own) {
  const auto is_elsewhere = [&](const CapturedUse &use) { return !own || use.capture != own.id; };
  std::erase_if(storage.captured, [&](const CapturedUse &use) {
    if (!is_elsewhere(use))
      return false;
    const OwnersCapture now =
        use.stream->is_held() ? use.stream->owners_capture() : OwnersCapture();
    return !now || now.id != use.capture;
  });
  for (const CapturedUse &use : storage.captured)
    if (use.writes && is_elsewhere(use))
      fail(Errc::contract, "a tensor is written in a CUDA graph that is still being captured, so "
                           "only the streams of that capture can use it");
}

} // namespace kc::detail
