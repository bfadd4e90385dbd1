#include "Grid.h"

#include "../Thread.h"
#include "Block.h"
#include "Sanitizer.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>

#include <sched.h>

namespace kc::detail {
namespace {

/// Enough batches for each thread to even out blocks of unequal cost.
constexpr Index batches_per_thread = 8;

class Job {
public:
  explicit Job(const KernelCall &call)
      : call_(call),
        blocks_(call.shape.grid[0] * call.shape.grid[1] * call.shape.grid[2] / call.cluster_blocks),
        batch_(std::clamp<Index>(blocks_ / (cpu_thread_count() * batches_per_thread), 1, 1024)) {}

  bool is_worth_sharing() const { return blocks_ > 1 && cpu_thread_count() > 1; }
  bool has_blocks_left() const { return next_.load(std::memory_order_relaxed) < blocks_; }

  void work() noexcept {
    try {
      thread_local BlockRunner runner;
      while (has_blocks_left()) {
        const Index begin = next_.fetch_add(batch_, std::memory_order_relaxed);
        if (begin < blocks_)
          runner.run(call_, begin, std::min(begin + batch_, blocks_), &failed_);
      }
    } catch (...) {
      next_.store(blocks_, std::memory_order_relaxed);
      if (!failed_.test_and_set())
        error_ = std::current_exception();
    }
  }
  void rethrow() const {
    if (error_)
      std::rethrow_exception(error_);
  }

  /// How many helpers are in `work`; guarded by their lock.
  int helpers = 0;

private:
  const KernelCall &call_;
  const Index blocks_, batch_;
  std::atomic<Index> next_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr error_;
};

/// Threads that all the streams of all CPU devices share.
class Helpers {
public:
  Helpers() {
    for (int count = 1; count < cpu_thread_count(); ++count)
      start_thread("kernelc-helper", [this] { help(); });
  }

  void run(Job &job) {
    std::unique_lock lock(mutex_);
    jobs_.push_back(&job);
    lock.unlock();
    posted_.notify_all();
    job.work();
    lock.lock();
    std::erase(jobs_, &job);
    left_.wait(lock, [&] { return job.helpers == 0; });
  }

private:
  [[noreturn]] void help() {
    std::unique_lock lock(mutex_);
    for (;;) {
      const auto open = std::ranges::find_if(jobs_, &Job::has_blocks_left);
      if (open == jobs_.end()) {
        posted_.wait(lock);
        continue;
      }
      Job &job = **open;
      ++job.helpers;
      lock.unlock();
      job.work();
      lock.lock();
      if (--job.helpers == 0)
        left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::vector<Job *> jobs_;
};

int count_threads() {
  if (const char *setting = std::getenv("KC_CPU_THREADS"))
    if (const long count = std::strtol(setting, nullptr, 10); count > 0)
      return static_cast<int>(std::min<long>(count, CPU_SETSIZE));
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

} // namespace

int cpu_thread_count() {
  static const int count = count_threads();
  return count;
}

void run_grid(const KernelCall &call) {
  // Unlike a GPU, this device goes on after a launch that failed with flags raised.
  if (call.workspace.data)
    std::memset(call.workspace.data, 0xff,
                static_cast<std::size_t>(call.shape.grid[0]) * call.form->entry->workspace_bytes);
  if (call.form->entry->sanitized != 0)
    return run_sanitized(call);
  Job job(call);
  if (job.is_worth_sharing()) {
    static Helpers &helpers = *new Helpers;
    helpers.run(job);
  } else {
    job.work();
  }
  job.rethrow();
}

} // namespace kc::detail
