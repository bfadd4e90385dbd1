// Someone else's CUDA stream. Its handle is good only while work is being enqueued: afterwards the
// owner may capture or destroy the stream, and in another thread cudaStreamPerThread means another
// stream. So each operation is marked at once, and every wait is for a mark.
#pragma once

#include "GpuQueue.h"

namespace kc::detail {

class BorrowedQueue final : public GpuQueue {
public:
  using GpuQueue::GpuQueue;

  OwnersCapture owners_capture() const override;
  void submit_untracked(const Command &command) override;
  void track_pending_work() override;
  void finish(Ticket ticket) noexcept override;

  /// During the owner's capture: marks the end of the work captured so far.
  void mark_in_capture();
  /// Makes the work that is captured from now on follow `other`'s mark in the same capture.
  void wait_in_capture(const BorrowedQueue &other);

private:
  Tail find_tail() const override;
  void begin_operation() override;
  void end_operation() override;

  /// Of the stream that took the last operation. Unlike handles, these are never reused.
  std::atomic<unsigned long long> stream_id_ = 0;
  bool has_untracked_work_ = false;
  cuda::Event *mark_in_capture_ = nullptr;
};

} // namespace kc::detail
