// A GPU's memory, commands and errors.

#include "Gpu.h"

#include "../Arguments.h"
#include "../Precompute.h"
#include "../Text.h"
#include "CopyKernel.h"

#include <algorithm>
#include <cstring>

namespace kc::detail {

using namespace cuda;

std::unique_ptr<Backend> make_gpu_backend(int ordinal) { return std::make_unique<Gpu>(ordinal); }

Gpu::Gpu(int ordinal) : ordinal_(ordinal) {
  int device = 0;
  check(driver.device_get(&device, ordinal), "be opened");
  check(driver.context_retain(&context_, device), "be opened");
  check(driver.device_name(model_, sizeof model_ - 1, device), "tell its name");
  std::size_t memory_bytes = 0;
  check(driver.device_memory(&memory_bytes, device), "tell its memory size");
  const auto get = [&](DeviceAttribute attribute) {
    int value = 0;
    check(driver.device_attribute(&value, attribute, device), "tell its limits");
    return value;
  };
  using enum DeviceAttribute;
  properties_ = {.model = model_,
                 .arch = 10 * get(capability_major) + get(capability_minor),
                 .processors = get(multiprocessors),
                 .max_grid = {get(max_grid_x), get(max_grid_y), get(max_grid_z)},
                 .max_block = {get(max_block_x), get(max_block_y), get(max_block_z)},
                 .max_block_threads = get(max_block_threads),
                 .max_shared_bytes = get(max_shared_bytes_opt_in),
                 .memory_bytes = memory_bytes,
                 .floats_per_double = get(floats_per_double),
                 // Each cycle has two transfers.
                 .bytes_per_second = 2e3 * get(memory_kilohertz) * get(memory_bus_bits) / 8};
  l2_bytes_ = static_cast<std::size_t>(get(l2_cache_bytes));
  int version = 0;
  check(driver.version(&version), "tell its driver's version");
  // An older driver cannot capture such a launch in a graph.
  constexpr int first_with_early_starts_in_graphs = 12030;
  can_start_early_ = version >= first_with_early_starts_in_graphs;
  machine_ = text("%s, sm_%d, driver for CUDA %d.%d", model_, properties_.arch, version / 1000,
                  version % 1000 / 10);
}

Error Gpu::error_for(Result result, const char *action) {
  const std::scoped_lock lock(fault_mutex_);
  for (const FaultSource &source : fault_sources_)
    if (source.record->site != 0) {
      const Error error = fault_error(*source.module, *source.record);
      return {error.code(),
              text("%s; gpu:%d is unusable until the program restarts", error.what(), ordinal_)
                  .c_str()};
    }
  return {result == Result::out_of_memory ? Errc::out_of_memory : Errc::device,
          text("gpu:%d cannot %s: %s", ordinal_, action, describe(result).c_str()).c_str()};
}

char *Gpu::allocate(Place place, std::size_t bytes) {
  const RelaxedScope scope(context_);
  void *data = nullptr;
  const Result result = place == Place::device
                            ? driver.memory_allocate(&data, bytes)
                            : driver.host_allocate(&data, bytes, host_portable | host_mapped);
  if (result == Result::out_of_memory)
    return nullptr;
  check(result, "allocate memory");
  return static_cast<char *>(data);
}

void Gpu::deallocate(Place place, char *data) noexcept {
  const RelaxedScope scope(context_);
  (place == Place::device ? driver.memory_free : driver.host_free)(data);
}

void Gpu::connect(Backend &other) {
  if (std::ranges::find(peers_, &other) != peers_.end())
    return;
  peers_.push_back(&other);
  const RelaxedScope scope(context_);
  // If this fails, the driver copies by way of the host.
  driver.context_enable_peer(static_cast<Gpu &>(other).context_, 0);
}

cuda::Stream *Gpu::service_stream() {
  if (!service_stream_)
    check(driver.stream_create(&service_stream_, stream_non_blocking), "create a stream");
  return service_stream_;
}

Function *Gpu::copy_kernel() {
  if (!copy_kernel_) {
    const RelaxedScope scope(context_);
    Module *module = nullptr;
    check(driver.module_load(&module, copy_kernel_ptx, 0, nullptr, nullptr), "load a kernel");
    check(driver.module_function(&copy_kernel_, module, copy_kernel_name), "load a kernel");
  }
  return copy_kernel_;
}

static unsigned dynamic_shared_bytes(const abi::Entry &entry, const abi::Shape &shape) {
  return entry.dynamic_shared_bytes + (entry.takes_shared != 0 ? shape.shared_bytes : 0);
}

Index Gpu::count_resident_blocks(const Form &form, const abi::Shape &shape) {
  const RelaxedScope scope(context_);
  int blocks = 0;
  check(driver.occupancy(&blocks, static_cast<Function *>(form.function),
                         shape.block[0] * shape.block[1] * shape.block[2],
                         dynamic_shared_bytes(*form.entry, shape)),
        "tell how many blocks it holds");
  return Index{blocks} * properties_.processors;
}

Result Gpu::issue_call(const KernelCall &call, cuda::Stream *stream, LaunchChain *chain) {
  const abi::Entry &entry = *call.form->entry;
  std::uint64_t wait_point = 0;
  if (can_start_early_)
    wait_point = chain ? chain->add(call) : first_wait_point(call);
  const Scratch<char, 1024> arguments(call.kernel->argument_bytes);
  std::memcpy(arguments.data(), call.arguments, call.kernel->argument_bytes);
  for (const abi::SliceParam &slice : call.kernel->slices)
    std::memcpy(&arguments[slice.offset + slice_bytes(slice.rank) - sizeof wait_point], &wait_point,
                sizeof wait_point);

  const abi::Array<abi::Param> &params = call.kernel->params;
  const Scratch<void *, 64> pointers(params.size + entry.tensor_maps.size + 2);
  std::size_t count = 0;
  for (const abi::Param &param : params)
    pointers[count++] = arguments.data() + param.offset;
  const Scratch<TensorMaps::Encoded, 8> maps(entry.tensor_maps.size);
  for (std::size_t i = 0; i < entry.tensor_maps.size; ++i) {
    if (const Result result = tensor_maps_.get(call, entry.tensor_maps[i], maps[i]);
        result != Result::success)
      return result;
    pointers[count++] = &maps[i];
  }
  if (entry.takes_grid != 0)
    pointers[count++] = const_cast<std::int32_t *>(call.work);
  else if (entry.workspace_bytes != 0)
    pointers[count++] = const_cast<abi::Workspace *>(&call.workspace);
  Precomputed precomputed;
  precompute(call, precomputed);
  pointers[count] = precomputed;

  LaunchAttribute attributes[3];
  LaunchConfig config{{}, {}, dynamic_shared_bytes(entry, call.shape), stream, attributes, 0};
  for (int axis = 0; axis < 3; ++axis) {
    config.grid[axis] = static_cast<unsigned>(call.shape.grid[axis]);
    config.block[axis] = static_cast<unsigned>(call.shape.block[axis]);
  }
  // A SIMT kernel's image fixes its clusters.
  if (call.kernel->track == abi::Track::tile && call.cluster_blocks > 1)
    attributes[config.attribute_count++] = {LaunchAttribute::cluster_extents,
                                            {static_cast<unsigned>(call.cluster_blocks), 1, 1}};
  if (entry.waits_for_grid != 0)
    attributes[config.attribute_count++] = {LaunchAttribute::cooperative, {1}};
  if (wait_point != 0)
    attributes[config.attribute_count++] = {LaunchAttribute::early_start, {1}};
  return driver.launch_configured(&config, static_cast<Function *>(call.form->function),
                                  pointers.data(), nullptr);
}

Result Gpu::try_issue(const Command &command, cuda::Stream *stream, LaunchChain *chain) {
  const auto *call = std::get_if<KernelCall>(&command);
  const Result result = call ? issue_call(*call, stream, chain) : issue_transfer(command, stream);
  if (chain && (!call || result != Result::success))
    chain->end();
  return result;
}

Result Gpu::issue_transfer(const Command &command, cuda::Stream *stream) {
  if (const auto *copy = std::get_if<Copy>(&command))
    return driver.copy(copy->to, copy->from, copy->bytes, stream);
  if (const auto *fill = std::get_if<Fill>(&command)) {
    const std::size_t count = fill->bytes / fill->width;
    if (fill->width == 1)
      return driver.fill8(fill->to, static_cast<std::uint8_t>(fill->pattern), count, stream);
    if (fill->width == 2)
      return driver.fill16(fill->to, static_cast<std::uint16_t>(fill->pattern), count, stream);
    return driver.fill32(fill->to, fill->pattern, count, stream);
  }
  StridedCopy copy = std::get<StridedCopy>(command);
  void *pointers[] = {&copy};
  constexpr unsigned threads = 256;
  const auto blocks = static_cast<unsigned>(
      std::min<Index>((copy.count + threads - 1) / threads, Index{32} * properties_.processors));
  return driver.launch(copy_kernel(), blocks, 1, 1, threads, 1, 1, 0, stream, pointers, nullptr);
}

void Gpu::issue(const Command &command, cuda::Stream *stream, LaunchChain *chain) {
  check(try_issue(command, stream, chain),
        std::holds_alternative<KernelCall>(command) ? "launch a kernel" : "enqueue work");
}

std::unique_ptr<Replayable> Gpu::instantiate(const std::vector<StoredCommand> &commands) {
  const RelaxedScope scope(context_);
  // A module must not be loaded in the middle of a capture.
  if (std::ranges::any_of(commands, [](const StoredCommand &command) {
        return std::holds_alternative<StridedCopy>(command.get());
      }))
    copy_kernel();

  cuda::Stream *stream = service_stream();
  check(driver.capture_begin(stream, CaptureMode::relaxed), "capture a graph");
  Result issued = Result::success;
  LaunchChain chain;
  for (const StoredCommand &command : commands)
    if (issued == Result::success)
      issued = try_issue(command.get(), stream, &chain);
  cuda::Graph *graph = nullptr;
  const Result ended = driver.capture_end(stream, &graph);
  const std::unique_ptr<cuda::Graph, Result (*)(cuda::Graph *)> owner(graph, driver.graph_destroy);
  check(issued, "capture a graph");
  check(ended, "capture a graph");
  GraphExec *executable = nullptr;
  check(driver.graph_instantiate(&executable, graph, 0), "instantiate a graph");
  return std::make_unique<GpuReplayable>(context_, executable);
}

GpuReplayable::~GpuReplayable() {
  // The driver lets the replays in flight finish first.
  const RelaxedScope scope(context);
  driver.graph_exec_destroy(graph);
}

} // namespace kc::detail
