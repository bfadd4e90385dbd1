#include "GpuQueue.h"

#include <algorithm>
#include <utility>

namespace kc::detail {

using namespace cuda;

namespace {

class GpuTimestamp final : public Timestamp {
public:
  explicit GpuTimestamp(Gpu &gpu) : gpu_(gpu) {
    gpu.check(driver.event_create(&event_, 0), "create an event");
  }
  GpuTimestamp(const GpuTimestamp &) = delete;
  GpuTimestamp &operator=(const GpuTimestamp &) = delete;
  ~GpuTimestamp() override {
    const RelaxedScope scope(gpu_.context());
    driver.event_destroy(event_);
  }

  cuda::Event *event() const { return event_; }

  double seconds_since(const Timestamp &earlier) const override {
    const RelaxedScope scope(gpu_.context());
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

} // namespace

std::unique_ptr<Queue> Gpu::new_queue() {
  const RelaxedScope scope(context_);
  cuda::Stream *stream = nullptr;
  check(driver.stream_create(&stream, stream_non_blocking), "create a stream");
  return std::make_unique<GpuQueue>(*this, stream, /*is_private=*/true);
}

GpuQueue::Tail GpuQueue::find_tail() const {
  if (loans_ > 0)
    return {};
  if (is_private_)
    return {Tail::Kind::own};
  return HandOver::number() != 0 ? Tail{Tail::Kind::handed_over, HandOver::number()} : Tail();
}

void GpuQueue::issue(const Command &command) {
  const Tail tail = find_tail();
  const bool is_captured = tail.kind == Tail::Kind::captured;
  if (tail != std::exchange(tail_, tail) || (is_captured && !tail.node))
    chain_.end();
  gpu_.issue(command, stream_, tail.kind == Tail::Kind::unknown ? nullptr : &chain_);
  if (is_captured)
    tail_ = find_tail();
}

void GpuQueue::submit(const Command &command) {
  const ContextScope scope(gpu_.context());
  begin_operation();
  issue(command);
  end_operation();
  if (submitted() <= mark_each_until_.load(std::memory_order_relaxed)) [[unlikely]]
    expect_wait();
}

void GpuQueue::replay(const Replayable &commands) {
  const RelaxedScope scope(gpu_.context());
  begin_operation();
  end_chain();
  gpu_.check(driver.graph_launch(static_cast<const GpuReplayable &>(commands).graph, stream_),
             "replay a graph");
  end_operation();
}

void GpuQueue::wait_for(Queue &other, Ticket ticket) {
  auto &awaited = static_cast<GpuQueue &>(other);
  Mark mark;
  awaited.gpu_.check(awaited.find_mark(ticket, mark), "record an event");
  if (mark.ticket > ticket || ticket <= awaited.mark_each_until_)
    awaited.mark_each_until_ = awaited.submitted() + max_marks;
  const RelaxedScope scope(gpu_.context());
  begin_operation();
  end_chain();
  gpu_.check(driver.stream_wait(stream_, mark.event, 0), "order two streams");
  end_operation();
}

std::shared_ptr<Timestamp> GpuQueue::timestamp() {
  const RelaxedScope scope(gpu_.context());
  auto stamp = std::make_shared<GpuTimestamp>(gpu_);
  begin_operation();
  gpu_.check(driver.event_record(stamp->event(), stream_), "record an event");
  end_operation();
  return stamp;
}

void GpuQueue::notify(std::function<void()> done) {
  using Callback = std::function<void()>;
  const RelaxedScope scope(gpu_.context());
  begin_operation();
  end_chain();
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
  end_operation();
}

void GpuQueue::lend(Action work) {
  // CUDA's runtime, and so its libraries, take the current context for the current device.
  const ContextScope scope(gpu_.context());
  if (!owners_capture())
    begin_operation();
  ++loans_;
  const struct Return {
    ~Return() { --loans; }
    std::atomic<int> &loans;
  } afterwards{loans_};
  work();
}

void GpuQueue::count_foreign_work() {
  const ContextScope scope(gpu_.context());
  begin_operation();
  end_chain();
  end_operation();
}

void GpuQueue::expect_wait() {
  // The work is enqueued by now, so a failure is left for whoever waits.
  Mark mark;
  if (const Ticket last = submitted(); !is_settled(last))
    find_mark(last, mark);
}

bool GpuQueue::poll(Ticket ticket) { return await(ticket, driver.event_query); }

void GpuQueue::finish(Ticket ticket) noexcept {
  if (ticket != submitted() || is_settled(ticket) || probe_default_stream() != Result::success) {
    await(ticket, driver.event_sync);
    return;
  }
  const RelaxedScope scope(gpu_.context());
  conclude(driver.stream_sync(stream_), ticket);
}

void GpuQueue::report(Ticket ticket) {
  gpu_.check_context();
  if (!is_settled(ticket))
    fail(Errc::contract, "cannot wait for work on a stream that the capture of a CUDA graph has "
                         "made unusable; synchronise it before the capture begins");
}

/// While any blocking stream is being captured, a use of the default stream would ruin that
/// capture. This fails then, and does no harm.
Result GpuQueue::probe_default_stream() const {
  if (!is_default_stream(stream_))
    return Result::success;
  const ContextScope scope(gpu_.context());
  CaptureStatus status{};
  return driver.capture_status(stream_, &status);
}

Result GpuQueue::find_mark(Ticket ticket, Mark &mark) {
  const std::scoped_lock lock(marks_mutex_);
  if (const auto found = std::ranges::lower_bound(marks_, ticket, {}, &Mark::ticket);
      found != marks_.end()) {
    mark = *found;
    return Result::success;
  }
  const RelaxedScope scope(gpu_.context());
  if (const Result result = probe_default_stream(); result != Result::success)
    return result;
  mark.ticket = std::max(ticket, submitted());
  if (!spare_event_ && !marks_.empty() &&
      (marks_.size() == max_marks || is_settled(marks_.front().ticket))) {
    spare_event_ = marks_.front().event;
    marks_.pop_front();
  }
  Result result =
      spare_event_ ? Result::success : driver.event_create(&spare_event_, event_without_timing);
  if (result == Result::success)
    result = driver.event_record(spare_event_, stream_);
  if (result == Result::success) {
    mark.event = std::exchange(spare_event_, nullptr);
    marks_.push_back(mark);
  }
  return result;
}

bool GpuQueue::await(Ticket ticket, Result (*wait)(cuda::Event *)) {
  if (is_settled(ticket))
    return true;
  const RelaxedScope scope(gpu_.context());
  Mark mark;
  const Result found = find_mark(ticket, mark);
  return conclude(found == Result::success ? wait(mark.event) : found, mark.ticket);
}

bool GpuQueue::conclude(Result result, Ticket ticket) {
  if (result == Result::not_ready || is_capture_error(result))
    return false;
  if (result == Result::success)
    settle(ticket);
  else
    gpu_.lose_context(result);
  return true;
}

} // namespace kc::detail
