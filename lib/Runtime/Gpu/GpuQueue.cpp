// A CUDA stream. Recording an event after each launch would double its cost, so tickets get events
// only when someone waits. That wait may then cover later work too, in which case the stream marks
// each of its tickets for a while.

#include "Gpu.h"

#include <algorithm>
#include <deque>

namespace kc::detail {
namespace {

using namespace cuda;

class GpuTimestamp final : public Timestamp {
public:
  explicit GpuTimestamp(Gpu &gpu) : gpu_(gpu) {
    gpu.check(driver.event_create(&event_, 0), "create an event");
  }
  GpuTimestamp(const GpuTimestamp &) = delete;
  GpuTimestamp &operator=(const GpuTimestamp &) = delete;
  ~GpuTimestamp() override {
    const ContextScope scope(gpu_.context());
    driver.event_destroy(event_);
  }

  cuda::Event *event() const { return event_; }

  double seconds_since(const Timestamp &earlier) const override {
    const ContextScope scope(gpu_.context());
    float milliseconds = 0;
    gpu_.check(driver.event_milliseconds(&milliseconds,
                                         static_cast<const GpuTimestamp &>(earlier).event_, event_),
               "time events");
    return static_cast<double>(milliseconds) / 1000;
  }

private:
  Gpu &gpu_;
  cuda::Event *event_ = nullptr;
};

class GpuQueue final : public Queue {
public:
  explicit GpuQueue(Gpu &gpu) : gpu_(gpu) {
    const ContextScope scope(gpu.context());
    gpu.check(driver.stream_create(&stream_, stream_non_blocking), "create a stream");
  }
  GpuQueue(Gpu &gpu, cuda::Stream *borrowed) : gpu_(gpu), stream_(borrowed) {}

  void submit(const Command &command) override {
    gpu_.issue(command, stream_);
    count_operation();
    if (submitted() <= mark_each_until_.load(std::memory_order_relaxed)) [[unlikely]]
      expect_wait();
  }

  void replay(const Replayable &commands) override {
    const ContextScope scope(gpu_.context());
    gpu_.check(driver.graph_launch(static_cast<const GpuReplayable &>(commands).graph, stream_),
               "replay a graph");
    count_operation();
  }

  void wait_for(Queue &other, Ticket ticket) override {
    auto &awaited = static_cast<GpuQueue &>(other);
    Mark mark;
    awaited.gpu_.check(awaited.find_mark(ticket, mark), "record an event");
    if (mark.ticket > ticket || ticket <= awaited.mark_each_until_)
      awaited.mark_each_until_ = awaited.submitted() + max_marks;
    const ContextScope scope(gpu_.context());
    gpu_.check(driver.stream_wait(stream_, mark.event, 0), "order two streams");
    count_operation();
  }

  std::shared_ptr<Timestamp> timestamp() override {
    const ContextScope scope(gpu_.context());
    auto stamp = std::make_shared<GpuTimestamp>(gpu_);
    gpu_.check(driver.event_record(stamp->event(), stream_), "record an event");
    count_operation();
    return stamp;
  }

  void notify(std::function<void()> done) override {
    using Callback = std::function<void()>;
    const ContextScope scope(gpu_.context());
    auto *callback = new Callback(std::move(done));
    // Unlike cuLaunchHostFunc, this calls back after a fault too.
    const Result result = driver.stream_callback(
        stream_,
        [](cuda::Stream *, Result, void *erased) {
          (*std::unique_ptr<Callback>(static_cast<Callback *>(erased)))();
        },
        callback, 0);
    if (result != Result::success)
      delete callback;
    gpu_.check(result, "enqueue a callback");
    count_operation();
  }

  void *cuda_stream() const override { return stream_; }
  void lend(Action work) override {
    // CUDA's runtime, and so its libraries, take the current context for the current device.
    const ContextScope scope(gpu_.context());
    work();
  }
  void count_foreign_work() override { count_operation(); }

  void expect_wait() override {
    // The work is enqueued by now, so a failure is left for whoever waits.
    Mark mark;
    find_mark(submitted(), mark);
  }

  bool poll(Ticket ticket) override { return await(ticket, driver.event_query); }
  void finish(Ticket ticket) noexcept override {
    if (ticket != submitted() || is_settled(ticket)) {
      await(ticket, driver.event_sync);
      return;
    }
    const ContextScope scope(gpu_.context());
    conclude(driver.stream_sync(stream_), ticket);
  }
  void report(Ticket ticket) override { gpu_.check_context(); }

private:
  /// An event that was recorded after `ticket`. It may since have been recorded again, but only in
  /// this stream, so a wait for it is at worst longer than needed.
  struct Mark {
    Ticket ticket = 0;
    cuda::Event *event = nullptr;
  };
  static constexpr std::size_t max_marks = 64;

  /// Finds the earliest mark that covers `ticket`, or records one.
  Result find_mark(Ticket ticket, Mark &mark) {
    const std::scoped_lock lock(marks_mutex_);
    if (const auto found = std::ranges::lower_bound(marks_, ticket, {}, &Mark::ticket);
        found != marks_.end()) {
      mark = *found;
      return Result::success;
    }
    const ContextScope scope(gpu_.context());
    mark.ticket = submitted();
    if (marks_.size() == max_marks || (!marks_.empty() && is_settled(marks_.front().ticket))) {
      mark.event = marks_.front().event;
      marks_.pop_front();
    } else if (const Result result = driver.event_create(&mark.event, event_without_timing);
               result != Result::success) {
      return result;
    }
    const Result result = driver.event_record(mark.event, stream_);
    if (result == Result::success)
      marks_.push_back(mark);
    return result;
  }

  bool await(Ticket ticket, Result (*wait)(cuda::Event *)) {
    if (is_settled(ticket))
      return true;
    const ContextScope scope(gpu_.context());
    Mark mark;
    const Result found = find_mark(ticket, mark);
    const Result result = found == Result::success ? wait(mark.event) : found;
    if (result == Result::not_ready)
      return false;
    conclude(result, mark.ticket);
    return true;
  }

  void conclude(Result result, Ticket ticket) {
    if (result == Result::success)
      settle(ticket);
    else
      gpu_.lose_context(result);
  }

  Gpu &gpu_;
  cuda::Stream *stream_ = nullptr;
  std::atomic<Ticket> mark_each_until_ = 0;
  std::mutex marks_mutex_;
  /// By ticket.
  std::deque<Mark> marks_;
};

} // namespace

std::unique_ptr<Queue> Gpu::new_queue() { return std::make_unique<GpuQueue>(*this); }

std::unique_ptr<Queue> Gpu::borrow_queue(void *cuda_stream) {
  return std::make_unique<GpuQueue>(*this, static_cast<cuda::Stream *>(cuda_stream));
}

} // namespace kc::detail
