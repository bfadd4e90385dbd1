// The API for devices, contexts, memory, modules and launches.
// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

#include "Model.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include <unistd.h>

using namespace stand_in;

namespace {

constexpr int default_shared_bytes = 48 * 1024, max_block_threads = 1024;

struct Function {
  const Module *module;
  std::string name;
  int max_dynamic_shared_bytes = default_shared_bytes;
};

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  Stream *stream;
};

Context &device_at(Model &model, int device) {
  require(device >= 0 && device < std::ssize(model.contexts), invalid_device);
  return model.contexts[device];
}

void *allocate(Model &model, std::size_t bytes, Context *context) {
  model.refuse_if_unsafe();
  require(bytes > 0, invalid_value);
  require(bytes <= memory_bytes - (context ? context->allocated : 0), out_of_memory);
  void *data = nullptr;
  require(posix_memalign(&data, 256, bytes) == 0, out_of_memory);
  model.allocations.emplace(static_cast<char *>(data), Allocation{bytes, context});
  if (context)
    context->allocated += bytes;
  return data;
}

int deallocate(void *data) {
  return call([&](Model &model) {
    model.current();
    model.refuse_if_unsafe();
    // The documents say only that the driver "may" wait.
    const Allocation &allocation = model.allocation_at(data);
    if (!model.host.covers(allocation.history.writes) ||
        !model.host.covers(allocation.history.reads))
      undefined_behaviour("memory is freed while work may use it");
    if (allocation.context)
      allocation.context->allocated -= allocation.bytes;
    model.allocations.erase(static_cast<char *>(data));
    std::free(data);
  });
}

template <class T> int fill(void *to, T value, std::size_t count, Stream *stream) {
  return call([&](Model &model) {
    require(reinterpret_cast<std::uintptr_t>(to) % sizeof(T) == 0, invalid_value);
    model.enqueue(model.use(stream),
                  {{{to, true}}, [=] { std::fill_n(static_cast<T *>(to), count, value); }});
  });
}

} // namespace

extern "C" {

int cuInit(unsigned) {
  static std::once_flag once;
  std::call_once(once, [] {
    model().process = getpid();
    const char *setting = std::getenv("STAND_IN_GPUS");
    std::istringstream list(setting ? setting : "90");
    for (std::string arch; std::getline(list, arch, ',');)
      model().contexts.push_back({std::stoi(arch)});
  });
  return call([](Model &model) { require(!model.contexts.empty(), no_device); });
}
int cuDriverGetVersion(int *version) {
  *version = 12080;
  return success;
}
int cuGetErrorName(int error, const char **name) {
  thread_local char text[32];
  std::snprintf(text, sizeof text, "CUDA error %d", error);
  *name = text;
  return success;
}
int cuGetErrorString(int, const char **meaning) {
  *meaning = "the stand-in refuses";
  return success;
}

int cuDeviceGetCount(int *count) {
  return call([&](Model &model) { *count = static_cast<int>(model.contexts.size()); });
}
int cuDeviceGet(int *device, int ordinal) {
  return call([&](Model &model) {
    device_at(model, ordinal);
    *device = ordinal;
  });
}
int cuDeviceGetName(char *name, int size, int device) {
  return call([&](Model &) { std::snprintf(name, size, "Stand-in %d", device); });
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return call([&](Model &model) {
    const Context &gpu = device_at(model, device);
    // By CUdevice_attribute: blocks, grids, multiprocessors, memory, L2, capability and shared
    // memory.
    const std::map<int, int> values = {{1, max_block_threads},
                                       {2, 1024},
                                       {3, 1024},
                                       {4, 64},
                                       {5, 0x7fffffff},
                                       {6, 65535},
                                       {7, 65535},
                                       {16, 4},
                                       {36, 1'000'000},
                                       {37, 256},
                                       {38, 1 << 16},
                                       {75, gpu.arch / 10},
                                       {76, gpu.arch % 10},
                                       {87, 2},
                                       {97, gpu.max_shared_bytes()}};
    require(values.contains(attribute), invalid_value);
    *value = values.at(attribute);
  });
}
int cuDeviceTotalMem_v2(std::size_t *bytes, int) {
  return call([&](Model &) { *bytes = memory_bytes; });
}

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  return call([&](Model &model) { *context = &device_at(model, device); });
}
int cuCtxGetCurrent(Context **context) {
  return call([&](Model &) { *context = this_thread().context; });
}
int cuCtxSetCurrent(Context *context) {
  return call([&](Model &) { this_thread().context = context; });
}
int cuCtxEnablePeerAccess(Context *peer, unsigned) {
  return call([&](Model &model) { require(peer != &model.current(), invalid_value); });
}

int cuMemGetInfo_v2(std::size_t *free, std::size_t *total) {
  return call([&](Model &model) {
    *free = memory_bytes - model.current().allocated;
    *total = memory_bytes;
  });
}
int cuMemAlloc_v2(void **data, std::size_t bytes) {
  return call([&](Model &model) { *data = allocate(model, bytes, &model.current()); });
}
int cuMemHostAlloc(void **data, std::size_t bytes, unsigned) {
  return call([&](Model &model) {
    model.current();
    *data = allocate(model, bytes, nullptr);
  });
}
int cuMemFree_v2(void *data) { return deallocate(data); }
int cuMemFreeHost(void *data) { return deallocate(data); }

int cuMemcpyAsync(void *to, const void *from, std::size_t bytes, Stream *stream) {
  return call([&](Model &model) {
    // Pageable memory is no allocation of the driver's.
    std::vector<Access> accesses;
    for (const Access access : {Access{from, false}, Access{to, true}})
      if (model.find_allocation(access.address))
        accesses.push_back(access);
    model.enqueue(model.use(stream), {accesses, [=] { std::memcpy(to, from, bytes); }});
  });
}
int cuMemsetD8Async(void *to, std::uint8_t value, std::size_t count, Stream *stream) {
  return fill(to, value, count, stream);
}
int cuMemsetD16Async(void *to, std::uint16_t value, std::size_t count, Stream *stream) {
  return fill(to, value, count, stream);
}
int cuMemsetD32Async(void *to, std::uint32_t value, std::size_t count, Stream *stream) {
  return fill(to, value, count, stream);
}

/// Takes only PTX.
int cuModuleLoadDataEx(Module **module, const char *image, unsigned, int *, void **) {
  return call([&](Model &model) {
    Context &context = model.current();
    model.refuse_if_unsafe();
    const char *target = std::strstr(image, ".target sm_");
    require(target, invalid_image);
    char *suffix = nullptr;
    const long arch = std::strtol(target + std::strlen(".target sm_"), &suffix, 10);
    require(*suffix == 'a' ? arch == context.arch : arch <= context.arch, no_binary_for_gpu);
    *module = new Module{&context, image};
  });
}
int cuModuleGetFunction(Function **function, Module *module, const char *name) {
  return call([&](Model &) {
    require(module->text.find(".entry " + std::string(name) + "(") != std::string::npos, not_found);
    *function = new Function{module, name};
  });
}
int cuModuleGetGlobal_v2(void **address, std::size_t *bytes, Module *module, const char *name) {
  return call([&](Model &model) {
    require(module->text.find(name) != std::string::npos, not_found);
    *bytes = sizeof(void *);
    *address = allocate(model, *bytes, module->context);
    module->fault_record = static_cast<void **>(*address);
  });
}
int cuFuncGetAttribute(int *value, int attribute, Function *) {
  return call([&](Model &) {
    require(attribute == 0, invalid_value);
    *value = max_block_threads;
  });
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Function *, int threads, std::size_t) {
  return call([&](Model &) {
    require(threads > 0, invalid_value);
    *blocks = max_block_threads / threads;
  });
}
int cuFuncSetAttribute(Function *function, int attribute, int value) {
  return call([&](Model &) {
    require(attribute == 8 && value <= function->module->context->max_shared_bytes(),
            invalid_value);
    function->max_dynamic_shared_bytes = value;
  });
}

int cuLaunchKernelEx(const LaunchConfig *config, Function *function, void **parameters, void **) {
  return call([&](Model &model) {
    const Context &context = model.current();
    Stream &stream = model.use(config->stream);
    require(function->module->context == &context && stream.context == &context, invalid_handle);
    const std::size_t block = std::size_t{config->block[0]} * config->block[1] * config->block[2];
    const std::size_t threads = block * config->grid[0] * config->grid[1] * config->grid[2];
    require(threads > 0 && block <= max_block_threads &&
                static_cast<int>(config->shared_bytes) <= function->max_dynamic_shared_bytes,
            invalid_value);
    Work work = kernel_work(*function->module, function->name, threads, parameters);
    for (const Access &access : work.accesses)
      if (const Context *home = model.allocation_at(access.address).context;
          home && home != &context)
        undefined_behaviour("a kernel uses another GPU's memory");
    model.enqueue(stream, std::move(work));
  });
}
int cuLaunchKernel(Function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   Stream *stream, void **parameters, void **extra) {
  const LaunchConfig config{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}

int cuTensorMapEncodeTiled(void *map, int type, std::uint32_t rank, void *data,
                           const std::uint64_t *extents, const std::uint64_t *strides,
                           const std::uint32_t *box, const std::uint32_t *, int, int swizzle, int,
                           int) {
  return call([&](Model &model) {
    model.current();
    // By CUtensorMapDataType.
    constexpr unsigned element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    require(type >= 0 && type < std::ssize(element_bytes) && rank >= 1 && rank <= 5, invalid_value);
    const unsigned row_bytes = box[0] * element_bytes[type];
    require(reinterpret_cast<std::uintptr_t>(map) % 64 == 0 &&
                reinterpret_cast<std::uintptr_t>(data) % 16 == 0 && row_bytes % 16 == 0 &&
                swizzle <= 3 && (swizzle == 0 || row_bytes <= 16U << swizzle),
            invalid_value);
    for (std::uint32_t axis = 0; axis < rank; ++axis)
      require(extents[axis] - 1 < 1ULL << 32 && box[axis] - 1 < 256 &&
                  (axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < 1ULL << 40)),
              invalid_value);
  });
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
