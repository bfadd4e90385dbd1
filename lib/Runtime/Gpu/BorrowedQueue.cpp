#include "BorrowedQueue.h"

#include <limits>

namespace kc::detail {

using namespace cuda;

std::unique_ptr<Queue> Gpu::borrow_queue(void *cuda_stream) {
  auto *stream = static_cast<cuda::Stream *>(cuda_stream);
  if (is_default_stream(stream))
    return std::make_unique<GpuQueue>(*this, stream);
  return std::make_unique<BorrowedQueue>(*this, stream);
}

OwnersCapture BorrowedQueue::owners_capture() const {
  const ContextScope scope(gpu_.context());
  CaptureStatus status{};
  std::uint64_t id = 0;
  cuda::Graph *graph = nullptr;
  // If this fails, so will whatever the caller does next, with a better message.
  if (driver.capture_info(stream_, &status, &id, &graph, nullptr, nullptr) != Result::success ||
      status == CaptureStatus::none)
    return {};
  if (status == CaptureStatus::invalidated)
    return {true, std::numeric_limits<std::uint64_t>::max(), nullptr};
  return {true, id, graph};
}

GpuQueue::Tail BorrowedQueue::find_tail() const {
  CaptureStatus status{};
  Tail tail{Tail::Kind::captured};
  const void *const *nodes = nullptr;
  std::size_t count = 0;
  if (driver.capture_info(stream_, &status, &tail.number, nullptr, &nodes, &count) !=
      Result::success)
    return {};
  if (status == CaptureStatus::none)
    return GpuQueue::find_tail();
  if (status == CaptureStatus::active && count == 1)
    tail.node = *nodes;
  return tail;
}

void BorrowedQueue::submit_untracked(const Command &command) {
  const ContextScope scope(gpu_.context());
  issue(command);
  has_untracked_work_ = true;
}

void BorrowedQueue::track_pending_work() {
  if (has_untracked_work_)
    count_foreign_work();
  has_untracked_work_ = false;
}

void BorrowedQueue::finish(Ticket ticket) noexcept { await(ticket, driver.event_sync); }

/// A queue runs its operations in order, so if the handle has come to mean another stream, that
/// one continues where the last left off.
void BorrowedQueue::begin_operation() {
  const RelaxedScope scope(gpu_.context());
  unsigned long long id = 0;
  gpu_.check(driver.stream_id(stream_, &id), "use a borrowed stream");
  const Ticket last = submitted();
  if (id != stream_id_ && !is_settled(last)) [[unlikely]] {
    gpu_.check_context();
    end_chain();
    Mark mark;
    gpu_.check(find_mark(last, mark), "order two streams");
    gpu_.check(driver.stream_wait(stream_, mark.event, 0), "order two streams");
  }
  stream_id_ = id;
}

void BorrowedQueue::end_operation() {
  // The mark comes first, so that no other thread sees a ticket without one.
  const Ticket ticket = submitted() + 1;
  Mark mark;
  if (find_mark(ticket, mark) != Result::success) [[unlikely]] {
    const RelaxedScope scope(gpu_.context());
    conclude(driver.stream_sync(stream_), ticket);
    // Nothing is left to wait for, and `report` tells of a failure.
    settle(ticket);
  }
  count_operation();
}

void BorrowedQueue::mark_in_capture() {
  const RelaxedScope scope(gpu_.context());
  if (!mark_in_capture_)
    gpu_.check(driver.event_create(&mark_in_capture_, event_without_timing), "create an event");
  gpu_.check(driver.event_record(mark_in_capture_, stream_), "record an event");
}

void BorrowedQueue::wait_in_capture(const BorrowedQueue &other) {
  const ContextScope scope(gpu_.context());
  gpu_.check(driver.stream_wait(stream_, other.mark_in_capture_, 0), "order two streams");
}

} // namespace kc::detail
