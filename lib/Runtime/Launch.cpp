// A launch leaves a request for its thread and calls the kernel, whose stub comes back here.

#include "Launch.h"

#include "Arguments.h"
#include "Release.h"
#include "Shapes.h"
#include "State.h"
#include "Workspace.h"
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include <kc/host/launch.h>

#include <exception>

namespace kc::detail {
namespace {

struct KernelState {
  /// Each is guarded by its device's lock.
  std::unique_ptr<LoadedKernel> by_device[2 * max_devices];
  std::atomic<bool> was_called_slow = false;
};

thread_local abi::Form latest_form = abi::Form::general;

void report_if_slow(DeviceState &device, const abi::Kernel &kernel, const CheckedArguments &checked,
                    const Form &chosen, const Form &fastest) {
  std::atomic<bool> &was_called_slow = descriptor_state<KernelState>(kernel.state).was_called_slow;
  if (was_called_slow)
    return;
  const std::string cause =
      checked.explain_slowness(*chosen.entry, *fastest.entry, Device(&device).is_gpu());
  if (!cause.empty() && !was_called_slow.exchange(true))
    std::fprintf(stderr,
                 "kernelc: kernel '%s' takes its general form, which can be several times slower, "
                 "because %s [kc-slow]\n",
                 kernel.name, cause.c_str());
}

const LoadedKernel &load(DeviceState &device, const abi::Kernel &kernel) {
  auto &loaded = descriptor_state<KernelState>(kernel.state).by_device[device.index];
  if (!loaded) [[unlikely]]
    loaded = std::make_unique<LoadedKernel>(device.backend->load(kernel));
  return *loaded;
}

const abi::Kernel &compiled(const abi::Kernel &kernel, DeviceState &device, bool every_form) {
  return kernel.deferred ? *kernel.deferred->compile(&kernel, &device, every_form) : kernel;
}

void prepare_plan(Plan &plan, const abi::Kernel &given) {
  DeviceState &device = *plan.device;
  const abi::Kernel &kernel = compiled(given, device, /*every_form=*/true);
  const std::scoped_lock lock(device.mutex);
  plan.shape = resolve_shape(device, kernel, load(device, kernel), plan.requested);
  plan.kernel = &kernel;
}

/// The memory for a launch's `kc::fresh` arguments, and the arguments with it filled in. One
/// storage serves them all, so that one fill clears them.
class FreshSlices {
public:
  FreshSlices(StreamState &stream, const abi::Kernel &kernel, const void *arguments)
      : arguments_(arguments) {
    if (std::ranges::any_of(kernel.slices, is_fresh)) [[unlikely]]
      allocate(stream, kernel);
  }

  const void *arguments() const { return arguments_; }
  /// Null if there are none.
  Storage *storage() const { return memory_.storage.get(); }

  void clear(StreamState &stream) const {
    const Operand operands[] = {{storage(), true}};
    if (storage() && memory_.layout.bytes() > 0)
      stream.enqueue(operands, Fill{memory_.layout.data,
                                    static_cast<std::size_t>(memory_.layout.bytes()), 0, 4});
  }

private:
  static bool is_fresh(const abi::SliceParam &slice) {
    return slice.guarantee == abi::Guarantee::zeroed;
  }

  void allocate(StreamState &stream, const abi::Kernel &kernel) {
    constexpr Index alignment = allocation_alignment;
    std::vector<std::pair<const abi::SliceParam *, Index>> starts;
    Index bytes = 0;
    for (const abi::SliceParam &slice : kernel.slices) {
      if (!is_fresh(slice))
        continue;
      const Index count = slice_layout(slice, arguments_).extents[0];
      if (count < 0 || count > (abi::max_extent - bytes) / slice.element_size)
        fail(Errc::contract, "kernel '%s': '%s' cannot have %ld fresh elements", kernel.name,
             slice.name, count);
      starts.emplace_back(&slice, bytes);
      bytes += (count * slice.element_size + alignment - 1) / alignment * alignment;
    }
    memory_ =
        allocate_view(stream.device, Place::device, dense_layout<char>(bytes), stream.queue.get());
    copy_ = std::make_unique<Buffer>();
    std::memcpy(copy_->bytes, arguments_, kernel.argument_bytes);
    for (const auto &[slice, start] : starts) {
      const abi::SliceData<1> data{memory_.layout.data + start,
                                   {slice_layout(*slice, arguments_).extents[0]},
                                   {1},
                                   memory_.handle};
      std::memcpy(copy_->bytes + slice->offset, &data, sizeof data);
    }
    arguments_ = copy_->bytes;
  }

  struct Buffer {
    alignas(allocation_alignment) char bytes[abi::max_param_bytes];
  };

  const void *arguments_;
  View memory_;
  std::unique_ptr<Buffer> copy_;
};

void enqueue_with_workspace(StreamState &stream, std::span<const Operand> own, KernelCall call) {
  const Workspace workspace(stream, static_cast<std::size_t>(call.shape.grid[0]) *
                                        call.form->entry->workspace_bytes);
  call.workspace = workspace.describe();
  const Scratch<Operand, 32> operands(own.size() + 1);
  *std::ranges::copy(own, operands.data()).out = workspace.operand();
  stream.enqueue({operands.data(), own.size() + 1}, call);
}

/// False if none of the kernel's forms takes these arguments, unless it `must` launch.
bool try_launch(StreamState &stream, const Plan &plan, const abi::Kernel &kernel,
                const void *arguments, Ownership ownership, bool must) {
  DeviceState &device = stream.device;
  if (plan.device && plan.device != &device)
    fail(Errc::device, "kernel '%s' was prepared for %s, but the stream is on %s", kernel.name,
         plan.device->name.c_str(), device.name.c_str());

  const FreshSlices fresh(stream, kernel, arguments);
  arguments = fresh.arguments();
  const std::scoped_lock lock(device.mutex);
  const LoadedKernel &loaded = load(device, kernel);
  abi::Shape shape =
      plan.kernel == &kernel ? plan.shape : resolve_shape(device, kernel, loaded, plan.requested);
  const CheckedArguments checked(device, kernel, arguments, ownership);
  const Form *chosen = checked.choose(loaded);
  if (!chosen && must) [[unlikely]]
    fail(Errc::contract, "kernel '%s' has only its fastest form, but %s", kernel.name,
         checked.describe_obstacle(*loaded.forms.back().entry).c_str());
  if (!chosen) [[unlikely]]
    return false;
  const Form &form = *chosen;
  latest_form = form.entry->form;
  if (&form != &loaded.forms.front())
    report_if_slow(device, kernel, checked, form, loaded.forms.front());

  const bool tiled = kernel.track == abi::Track::tile;
  const bool partitioned = tiled && plan.requested.kind == AnyShape::Kind::none;
  if (partitioned)
    shape = partition_grid(device, kernel, arguments);
  if (tiled)
    shape.block[0] = static_cast<std::int32_t>(form.entry->threads);
  if (shape.grid[0] == 0 || shape.grid[1] == 0 || shape.grid[2] == 0)
    return true;
  check_requirements(kernel, arguments, shape);
  if (partitioned)
    arrange_pieces(device, *form.entry, shape);
  KernelCall call{&kernel, &form, shape, arguments};
  if (form.entry->persistent != 0)
    make_persistent(device, call);
  else if (form.entry->waits_for_grid != 0)
    call.cluster_blocks = static_cast<int>(shape.grid[0] * shape.grid[1] * shape.grid[2]);
  else
    call.cluster_blocks = static_cast<int>(form.entry->cluster_blocks);
  if (tiled && form.entry->cluster_blocks > 1)
    give_runs_clusters(device, call);
  fresh.clear(stream);
  if (form.entry->workspace_bytes != 0)
    enqueue_with_workspace(stream, checked.operands(), call);
  else if (ownership == Ownership::foreign && fresh.storage())
    stream.enqueue(std::array{Operand{fresh.storage(), true}}, call);
  else if (ownership == Ownership::foreign && !stream.recording)
    stream.queue->submit_untracked(call);
  else
    stream.enqueue(checked.operands(), call);
  return true;
}

void enqueue_launch(StreamState &stream, const Plan &plan, const abi::Kernel &kernel,
                    const void *arguments, Ownership ownership) {
  for (const bool every_form : {false, true})
    if (try_launch(stream, plan, compiled(kernel, stream.device, every_form), arguments, ownership,
                   every_form))
      return;
}

/// What to do with the next kernel that this thread calls: launch it, or fill in a plan.
class Request {
public:
  Request(StreamState &stream, const Plan &plan) : stream_(&stream), plan_(&plan) {}
  explicit Request(Plan &unprepared) : unprepared_(&unprepared) {}
  Request(const Request &) = delete;
  Request &operator=(const Request &) = delete;
  ~Request() { pending = outer_; }

  void run(Action call) {
    pending = this;
    call();
    if (error_)
      std::rethrow_exception(error_);
    if (pending == this)
      fail(Errc::contract, "the function to launch is not a kernel: it needs [[kc::kernel]] or "
                           "[[kc::tile_kernel]], and to be compiled by kernelc");
  }

  static void kernel_called(const abi::Kernel &kernel, void *arguments) {
    Request *request = std::exchange(pending, nullptr);
    if (!request)
      fail(Errc::contract, "kernel '%s' was called like a function; use stream.launch<%s>(...)",
           kernel.name, kernel.name);
    // The error goes round the stub, whose callers were compiled against the kernel's own body.
    try {
      check_release(kernel.version, "an object with a kernel");
      clear_absent_slices(kernel, arguments);
      if (request->stream_)
        enqueue_launch(*request->stream_, *request->plan_, kernel, arguments, Ownership::tensors);
      else
        prepare_plan(*request->unprepared_, kernel);
    } catch (...) {
      request->error_ = std::current_exception();
    }
  }

private:
  static inline thread_local Request *pending = nullptr;

  /// Converting an argument may launch a kernel of its own.
  Request *outer_ = pending;
  StreamState *stream_ = nullptr;
  const Plan *plan_ = nullptr;
  Plan *unprepared_ = nullptr;
  std::exception_ptr error_;
};

} // namespace

Plan make_plan(Device device, const AnyShape &shape, Action call) {
  Plan plan{shape, nullptr, device.state()};
  Request(plan).run(call);
  return plan;
}

Index count_resident_blocks(const Plan &plan) {
  const std::scoped_lock lock(plan.device->mutex);
  return count_resident_blocks(*plan.device, load(*plan.device, *plan.kernel), plan.shape);
}

void launch(StreamState *stream, const Plan &plan, Action call) {
  Request(*stream, plan).run(call);
}

void launch_on_foreign_memory(StreamState &stream, const AnyShape &shape, const abi::Kernel &kernel,
                              const void *arguments) {
  enqueue_launch(stream, {shape}, kernel, arguments, Ownership::foreign);
}

} // namespace kc::detail

kc::abi::Form kc::last_form() { return detail::latest_form; }

void kc_kernel_called(const kc::abi::Kernel *kernel, void *arguments) {
  kc::detail::Request::kernel_called(*kernel, arguments);
}

void kc_device_code_called(const char *marker) {
  kc::detail::fail(kc::Errc::contract,
                   "host code used '%s', which exists only inside a kernel; was a function "
                   "launched that lacks [[kc::kernel]]?",
                   marker);
}
