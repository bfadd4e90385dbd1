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
  /// If it `is_private`, others enqueue on it only when it is lent.
  GpuQueue(Gpu &gpu, cuda::Stream *stream, bool is_private = false)
      : gpu_(gpu), stream_(stream), is_private_(is_private) {}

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

  /// Evidence about the stream's last work. If it is the same as just after a launch of ours, that
  /// launch is still the last.
  struct Tail {
    bool operator==(const Tail &) const = default;

    enum class Kind : std::uint8_t { unknown, own, handed_over, captured };
    Kind kind = Kind::unknown;
    /// Of the hand-over or the capture.
    std::uint64_t number = 0;
    /// The graph's node that the next one will follow; null unless there is just one.
    const void *node = nullptr;
  };

  virtual Tail find_tail() const;
  /// Enqueues it, with the context current.
  void issue(const Command &command);
  /// What comes next follows something other than a launch of ours.
  void end_chain() { chain_.end(); }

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

  const bool is_private_;
  /// How many calls of `lend` are under way.
  std::atomic<int> loans_ = 0;
  LaunchChain chain_;
  Tail tail_;

  std::atomic<Ticket> mark_each_until_ = 0;
  std::mutex marks_mutex_;
  /// By ticket.
  std::deque<Mark> marks_;
  /// Left over when recording has failed.
  cuda::Event *spare_event_ = nullptr;
};

} // namespace kc::detail
