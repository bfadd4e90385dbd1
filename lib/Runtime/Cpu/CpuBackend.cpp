// The CPU device. Each stream is a thread, so work is as asynchronous as on a GPU.

#include "../Backend.h"
#include "../Text.h"
#include "../Thread.h"
#include "Grid.h"

#include <kc/host/error.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <exception>
#include <fstream>
#include <mutex>

#include <unistd.h>

namespace kc::detail {
namespace {

/// As on a GPU, the host can run only so far ahead.
constexpr std::size_t max_queued = 1024;

void execute(const KernelCall &call) { run_grid(call); }

void execute(const Copy &copy) { std::memcpy(copy.to, copy.from, copy.bytes); }

void execute(const Fill &fill) {
  if (fill.width == 1) {
    std::memset(fill.to, static_cast<int>(fill.pattern), fill.bytes);
    return;
  }
  std::memcpy(fill.to, &fill.pattern, fill.width);
  for (std::size_t done = fill.width; done < fill.bytes; done *= 2)
    std::memcpy(fill.to + done, fill.to, std::min(done, fill.bytes - done));
}

void copy_axis(const StridedCopy &copy, int index, char *to, const char *from) {
  const StridedCopy::Axis &axis = copy.axes[index];
  const auto unit = static_cast<std::size_t>(copy.unit);
  if (index == 0 && axis.to_stride == copy.unit && axis.from_stride == copy.unit) {
    std::memcpy(to, from, static_cast<std::size_t>(axis.extent) * unit);
    return;
  }
  for (Index i = 0; i < axis.extent; ++i) {
    if (index == 0)
      std::memcpy(to + i * axis.to_stride, from + i * axis.from_stride, unit);
    else
      copy_axis(copy, index - 1, to + i * axis.to_stride, from + i * axis.from_stride);
  }
}

void execute(const StridedCopy &copy) { copy_axis(copy, copy.rank - 1, copy.to, copy.from); }

void execute(const StoredCommand &command) {
  std::visit([](const auto &alternative) { execute(alternative); }, command.get());
}

struct CpuTimestamp final : Timestamp {
  double seconds_since(const Timestamp &earlier) const override {
    return std::chrono::duration<double>(time - static_cast<const CpuTimestamp &>(earlier).time)
        .count();
  }

  std::chrono::steady_clock::time_point time;
};

struct CpuReplayable final : Replayable {
  /// Shared with the replays in flight.
  std::shared_ptr<const std::vector<StoredCommand>> commands;
};

/// A fault does not stop the queue. It is reported once, at the next synchronisation, and likewise
/// by each queue that has meanwhile waited for the work at fault.
class CpuQueue final : public Queue {
public:
  CpuQueue() {
    start_thread("kernelc-stream", [this] { serve(); });
  }

  void submit(const Command &command) override {
    push([stored = StoredCommand(command)] { execute(stored); });
  }
  void replay(const Replayable &recorded) override {
    push([commands = static_cast<const CpuReplayable &>(recorded).commands] {
      for (const StoredCommand &command : *commands)
        execute(command);
    });
  }
  void wait_for(Queue &other, Ticket ticket) override {
    push([&queue = static_cast<CpuQueue &>(other), ticket] {
      queue.finish(ticket);
      const std::scoped_lock lock(queue.mutex_);
      if (queue.fault_ && queue.fault_ticket_ <= ticket)
        std::rethrow_exception(queue.fault_);
    });
  }
  std::shared_ptr<Timestamp> timestamp() override {
    auto stamp = std::make_shared<CpuTimestamp>();
    push([stamp] { stamp->time = std::chrono::steady_clock::now(); });
    return stamp;
  }
  void notify(std::function<void()> done) override { push(std::move(done)); }

  bool poll(Ticket ticket) override {
    const std::scoped_lock lock(mutex_);
    return reached_ >= ticket;
  }
  void finish(Ticket ticket) noexcept override {
    std::unique_lock lock(mutex_);
    progressed_.wait(lock, [&] { return reached_ >= ticket; });
  }
  void report(Ticket ticket) override {
    const std::scoped_lock lock(mutex_);
    settle(ticket);
    if (fault_ && fault_ticket_ <= ticket)
      std::rethrow_exception(std::exchange(fault_, nullptr));
  }

private:
  void push(std::function<void()> task) {
    {
      std::unique_lock lock(mutex_);
      progressed_.wait(lock, [&] { return tasks_.size() < max_queued; });
      tasks_.push_back(std::move(task));
      count_operation();
    }
    posted_.notify_one();
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      posted_.wait(lock, [&] { return !tasks_.empty(); });
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      std::exception_ptr fault;
      try {
        task();
      } catch (...) {
        fault = std::current_exception();
      }
      task = nullptr;
      lock.lock();
      ++reached_;
      if (fault && !fault_) {
        fault_ = std::move(fault);
        fault_ticket_ = reached_;
      }
      progressed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, progressed_;
  std::deque<std::function<void()>> tasks_;
  Ticket reached_ = 0;
  /// The first fault that has not been reported.
  std::exception_ptr fault_;
  Ticket fault_ticket_ = 0;
};

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);)
    if (const std::size_t colon = line.find(": ");
        line.starts_with("model name") && colon != std::string::npos)
      return line.substr(colon + 2);
  return "an unknown processor";
}

class CpuBackend final : public Backend {
public:
  const DeviceProperties &properties() const override { return properties_; }

  const char *machine() const override {
    static const auto &name = *new std::string(
        text("the CPU device, %d threads of %s", properties_.processors, processor_name().c_str()));
    return name.c_str();
  }

  std::unique_ptr<Queue> new_queue() override { return std::make_unique<CpuQueue>(); }

  char *allocate(Place place, std::size_t bytes) override {
    void *data = nullptr;
    if (bytes > properties_.memory_bytes || posix_memalign(&data, allocation_alignment, bytes) != 0)
      return nullptr;
    return static_cast<char *>(data);
  }
  void deallocate(Place place, char *data) noexcept override { std::free(data); }

  LoadedKernel load(const abi::Kernel &kernel) override {
    for (const abi::Image &image : kernel.module->images) {
      if (image.format != abi::Format::cpu)
        continue;
      if (image.entries[kernel.number].size == 0)
        fail(Errc::device,
             "kernel '%s' has inline PTX, something from kc::unsafe or kc::hopper_only, which the "
             "CPU device cannot run",
             kernel.name);
      LoadedKernel loaded{{}, abi::max_block_threads};
      for (const abi::Entry &entry : image.entries[kernel.number]) {
        check_shared_bytes(kernel, entry, properties_);
        loaded.forms.push_back({&entry, nullptr});
      }
      return loaded;
    }
    fail(Errc::device, "kernel '%s' was not compiled for the CPU device", kernel.name);
  }

  /// Each thread is a fiber. There is room for a block on each multiprocessor of an H100, at least.
  Index count_resident_blocks(const Form &, const abi::Shape &shape) override {
    constexpr Index fibers = 32768, least = 132, most = 528;
    return std::clamp(fibers / (Index{shape.block[0]} * shape.block[1] * shape.block[2]), least,
                      most);
  }

  std::unique_ptr<Replayable> instantiate(const std::vector<StoredCommand> &commands) override {
    auto recorded = std::make_unique<CpuReplayable>();
    recorded->commands = std::make_shared<std::vector<StoredCommand>>(commands);
    return recorded;
  }

private:
  /// Hopper's limits, so that what launches here launches there.
  const DeviceProperties properties_{
      .model = "the CPU device",
      .arch = 0,
      .processors = cpu_thread_count(),
      .max_grid = {(Index{1} << 31) - 1, 65535, 65535},
      .max_block = {1024, 1024, 64},
      .max_block_threads = abi::max_block_threads,
      .max_shared_bytes = abi::max_shared_bytes,
      .memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
};

} // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

} // namespace kc::detail
