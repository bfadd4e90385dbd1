// One GPU, in its primary context, which it shares with the CUDA runtime and so with libraries.
#pragma once

#include "../Backend.h"
#include "Driver.h"
#include "LaunchChain.h"
#include "TensorMaps.h"

#include <kc/host/error.h>

#include <mutex>
#include <vector>

namespace kc::detail {

class Gpu final : public Backend {
public:
  explicit Gpu(int ordinal);

  const DeviceProperties &properties() const override { return properties_; }
  const char *machine() const override { return machine_.c_str(); }
  std::size_t l2_bytes() const override { return l2_bytes_; }
  std::unique_ptr<Queue> new_queue() override;
  std::unique_ptr<Queue> borrow_queue(void *cuda_stream) override;
  char *allocate(Place place, std::size_t bytes) override;
  void deallocate(Place place, char *data) noexcept override;
  LoadedKernel load(const abi::Kernel &kernel) override;
  std::unique_ptr<Replayable> instantiate(const std::vector<StoredCommand> &commands) override;
  Index count_resident_blocks(const Form &form, const abi::Shape &shape) override;
  void connect(Backend &other) override;

  cuda::Context *context() const { return context_; }
  /// Needs the device's lock, and the context current. `chain` is null unless it has the stream's
  /// latest work.
  void issue(const Command &command, cuda::Stream *stream, LaunchChain *chain);

  /// Throws unless the driver succeeded in `action`, as in "cannot ...". If the cause is a kernel's
  /// failed check, the error describes that.
  void check(cuda::Result result, const char *action) {
    if (result != cuda::Result::success) [[unlikely]]
      throw error_for(result, action);
  }
  /// Notes that waiting for work failed, after which the context is of no more use.
  void lose_context(cuda::Result result) noexcept { lost_.store(result); }
  void check_context() { check(lost_.load(), "finish its work"); }

private:
  struct LoadedModule {
    const abi::Image *image = nullptr;
    cuda::Module *module = nullptr;
  };
  struct FaultSource {
    const abi::Module *module;
    const abi::FaultRecord *record;
  };

  Error error_for(cuda::Result result, const char *action);
  const LoadedModule &load_module(const abi::Kernel &kernel);
  void attach_fault_record(const abi::Module &module, cuda::Module *loaded);
  cuda::Function *copy_kernel();
  cuda::Stream *service_stream();

  cuda::Result issue_call(const KernelCall &call, cuda::Stream *stream, LaunchChain *chain);
  cuda::Result issue_transfer(const Command &command, cuda::Stream *stream);
  cuda::Result try_issue(const Command &command, cuda::Stream *stream, LaunchChain *chain);

  const int ordinal_;
  char model_[256] = {};
  DeviceProperties properties_{};
  std::string machine_;
  std::size_t l2_bytes_ = 0;
  bool can_start_early_ = false;
  cuda::Context *context_ = nullptr;
  cuda::Function *copy_kernel_ = nullptr;
  cuda::Stream *service_stream_ = nullptr;
  std::vector<const Backend *> peers_;
  TensorMaps tensor_maps_;

  std::atomic<cuda::Result> lost_ = cuda::Result::success;
  /// Errors arise without the device's lock.
  std::mutex fault_mutex_;
  std::vector<FaultSource> fault_sources_;
};

struct GpuReplayable final : Replayable {
  GpuReplayable(cuda::Context *context, cuda::GraphExec *graph) : context(context), graph(graph) {}
  GpuReplayable(const GpuReplayable &) = delete;
  GpuReplayable &operator=(const GpuReplayable &) = delete;
  ~GpuReplayable() override;

  cuda::Context *context;
  cuda::GraphExec *graph;
};

} // namespace kc::detail
