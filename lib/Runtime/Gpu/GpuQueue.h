// A CUDA stream. Recording an event after each launch would double its cost, so tickets get events
// only when someone waits. That wait may then cover later work too, in which case the stream marks
// each of its tickets for a while.
#pragma once

#include "Gpu.h"

#include <deque>

namespace kc::detail {

/// For the streams that any thread can use at any time: our own, and CUDA's default stream.
class GpuQueue : public Queue {
public:
  GpuQueue(Gpu &gpu, cuda::Stream *stream) : gpu_(gpu), stream_(stream) {}

  void submit(const Command &command) override;
  void replay(const Replayable &commands) override;
  void wait_for(Queue &other, Ticket ticket) override;
  std::shared_ptr<Timestamp> timestamp() override;
  void notify(std::function<void()> done) override;

  void *cuda_stream() const override { return stream_; }
  void lend(Action work) override;
  void count_foreign_work() override;

  void expect_wait() override;
  bool poll(Ticket ticket) override;
  void finish(Ticket ticket) noexcept override;
  void report(Ticket ticket) override;

protected:
  /// An event that was recorded after `ticket`. It may since have been recorded again, but only in
  /// this queue, so a wait for it is at worst longer than needed.
  struct Mark {
    Ticket ticket = 0;
    cuda::Event *event = nullptr;
  };

  /// Around each operation, with the context current.
  virtual void begin_operation() {}
  virtual void end_operation() { count_operation(); }

  /// Finds the earliest mark that covers `ticket`, or records one.
  cuda::Result find_mark(Ticket ticket, Mark &mark);
  /// Whether `wait` for the ticket's mark has told its outcome.
  bool await(Ticket ticket, cuda::Result (*wait)(cuda::Event *));
  /// Notes the result of a wait, and returns whether that tells the ticket's outcome.
  bool conclude(cuda::Result result, Ticket ticket);

  Gpu &gpu_;
  cuda::Stream *const stream_;

private:
  static constexpr std::size_t max_marks = 64;

  cuda::Result probe_default_stream() const;

  std::atomic<Ticket> mark_each_until_ = 0;
  std::mutex marks_mutex_;
  /// By ticket.
  std::deque<Mark> marks_;
  /// Left over when recording has failed.
  cuda::Event *spare_event_ = nullptr;
};

} // namespace kc::detail
