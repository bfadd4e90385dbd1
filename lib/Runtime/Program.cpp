// Runs lazy operations, blocking or not.

#include "State.h"
#include "Thread.h"

#include <kc/host/program.h>

#include <condition_variable>
#include <deque>
#include <exception>

namespace kc::detail {

void Program::swap(Program &other) noexcept {
  std::swap(first_, other.first_);
  std::swap(last_, other.last_);
  std::swap(current_, other.current_);
  std::swap(drained_, other.drained_);
}

Program::~Program() {
  while (first_)
    delete std::exchange(first_, first_->next_);
}

void Program::append_step(Step *step) {
  (last_ ? last_->next_ : first_) = step;
  last_ = step;
}

void Program::append(Program &&later) {
  append_step(std::exchange(later.first_, nullptr));
  last_ = std::exchange(later.last_, nullptr);
}

void Program::insert(Program &&steps) {
  if (current_ == last_)
    last_ = steps.last_;
  std::exchange(steps.last_, nullptr)->next_ = current_->next_;
  current_->next_ = std::exchange(steps.first_, nullptr);
}

bool Program::advance(Stream &stream) {
  while (Step *step = current_ ? current_->next_ : first_) {
    if (step->needs_sync() && !std::exchange(drained_, true))
      return false;
    drained_ = false;
    current_ = step;
    step->run(stream, *this);
  }
  return true;
}

void Program::sync_on(Stream &stream) {
  while (!advance(stream))
    stream.sync();
  stream.sync();
}

namespace {

/// Continues programs and coroutines. A device's own threads must not, because that work may wait
/// for the device.
class Continuations {
public:
  static Continuations &instance() {
    static Continuations &continuations = *new Continuations;
    return continuations;
  }

  void post(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

private:
  Continuations() {
    start_thread("kernelc-resume", [this] {
      for (;;)
        take()();
    });
  }

  std::function<void()> take() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [&] { return !tasks_.empty(); });
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> tasks_;
};

/// Shared by a future and by the continuation that is pending for it.
class Run : public std::enable_shared_from_this<Run> {
public:
  Run(Program &&program, Stream &stream)
      : stream_(share(stream.state())), program_(std::move(program)) {
    stream_.state()->last_ticket("start a future");
    advance();
  }

  const DeviceMutex &device_mutex() const { return stream_.state()->device.mutex; }

  bool poll() {
    const std::scoped_lock lock(mutex_);
    while (!finished_ && queue().poll(ticket_))
      pass_ticket();
    return finished_;
  }

  void finish() {
    const std::scoped_lock lock(mutex_);
    while (!finished_)
      pass_ticket();
    if (error_)
      std::rethrow_exception(error_);
  }

  void resume_when_finished(std::function<void()> resume) {
    const std::scoped_lock lock(mutex_);
    watch();
    resume_ = std::move(resume);
  }

  void abandon() {
    const std::scoped_lock lock(mutex_);
    resume_ = nullptr;
  }

private:
  Queue &queue() const { return *stream_.state()->queue; }

  void advance() {
    enqueued_ = program_.advance(stream_);
    ticket_ = queue().submitted();
    queue().expect_wait();
  }

  /// Waits for what has been enqueued, then enqueues more or ends the run.
  void pass_ticket() {
    try {
      queue().sync(ticket_);
      finished_ = enqueued_;
      if (!finished_)
        advance();
    } catch (...) {
      fail_run();
    }
  }
  void fail_run() {
    error_ = std::current_exception();
    finished_ = true;
  }

  void watch() {
    Continuations &continuations = Continuations::instance();
    const std::scoped_lock lock(stream_.state()->device.mutex);
    stream_.state()->refuse_in_capture("be awaited");
    // The device's thread must give its reference away: the last owner waits for the stream.
    queue().notify([&continuations, run = shared_from_this()]() mutable {
      continuations.post([run = std::move(run)] { run->proceed(); });
    });
  }

  void proceed() {
    std::unique_lock lock(mutex_);
    if (!resume_)
      return;
    if (!finished_)
      pass_ticket();
    if (!finished_) {
      try {
        return watch();
      } catch (...) {
        fail_run();
      }
    }
    const std::function<void()> resume = std::exchange(resume_, nullptr);
    lock.unlock();
    resume();
  }

  std::mutex mutex_;
  Stream stream_;
  Program program_;
  /// The end of the work enqueued so far.
  Ticket ticket_ = 0;
  bool enqueued_ = false, finished_ = false;
  std::exception_ptr error_;
  std::function<void()> resume_;
};

} // namespace

struct RunState {
  std::shared_ptr<Run> run;
};

namespace {

/// An owner, because the coroutine that holds `handle` may be resumed and end at any moment.
std::shared_ptr<Run> run_of(const Handle<RunState> &handle) {
  if (!handle)
    fail(Errc::moved, "the future was moved from, or its value was already taken");
  handle->run->device_mutex().refuse_if_inherited();
  return handle->run;
}

} // namespace

void release(RunState *state) noexcept {
  if (state->run->device_mutex().is_inherited())
    return;
  state->run->abandon();
  delete state;
}

Handle<RunState> start(Program &&program, Stream &stream) {
  return Handle(new RunState{std::make_shared<Run>(std::move(program), stream)});
}

bool is_finished(const Handle<RunState> &run) { return run_of(run)->poll(); }

void finish(const Handle<RunState> &run) { run_of(run)->finish(); }

void resume_when_finished(const Handle<RunState> &run, void (*resume)(void *), void *coroutine) {
  run_of(run)->resume_when_finished([=] { resume(coroutine); });
}

} // namespace kc::detail
