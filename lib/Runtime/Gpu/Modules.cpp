// Loads kernels onto a GPU.

#include "Gpu.h"

#include "../Text.h"
#include "Images.h"

#include <algorithm>
#include <new>

namespace kc::detail {

using namespace cuda;

namespace {

std::string image_name(const abi::Image &image) {
  if (image.format == abi::Format::cpu)
    return "the CPU device";
  return text("sm_%u%s %s", image.arch, image.arch_specific != 0 ? "a" : "",
              image.format == abi::Format::ptx ? "PTX" : "cubin");
}

/// On failure, adds the reason to `failures`.
Result try_load(const abi::Image &image, Module *&module, std::string &failures) {
  // A copy is aligned as ELF needs, and ends in a NUL as PTX does.
  const std::string code(image.code.begin(), image.code.end());
  char log[2048] = {};
  JitOption options[] = {JitOption::error_log, JitOption::error_log_bytes, JitOption::line_info};
  // The driver takes numbers in place of pointers.
  void *values[] = {log, reinterpret_cast<void *>(sizeof log - 1), reinterpret_cast<void *>(1)};
  const bool has_lines =
      image.format == abi::Format::ptx && code.find("\n\t.loc\t") != std::string::npos;
  const Result result =
      driver.module_load(&module, code.c_str(), has_lines ? 3 : 2, options, values);
  if (result != Result::success)
    failures += text("\n  %s: %s%s%s", image_name(image).c_str(), describe(result).c_str(),
                     *log != '\0' ? ": " : "", log);
  return result;
}

} // namespace

const Gpu::LoadedModule &Gpu::load_module(const abi::Kernel &kernel) {
  struct ModuleState {
    /// Each is guarded by its device's lock.
    LoadedModule by_gpu[max_devices];
  };
  const abi::Module &module = *kernel.module;
  LoadedModule &loaded = descriptor_state<ModuleState>(module.state).by_gpu[ordinal_];
  if (loaded.image)
    return loaded;

  std::string failures;
  for (const abi::Image *image : usable_images(module, properties_.arch)) {
    const Result result = try_load(*image, loaded.module, failures);
    if (result == Result::out_of_memory)
      check(result, "load a kernel");
    if (result == Result::success) {
      attach_fault_record(module, loaded.module);
      loaded.image = image;
      return loaded;
    }
  }
  // An earlier fault makes every load fail.
  check(driver.stream_sync(service_stream()), "load a kernel");
  if (!failures.empty())
    fail(Errc::device, "gpu:%d cannot load kernel '%s':%s", ordinal_, kernel.name,
         failures.c_str());
  std::string targets;
  for (const abi::Image &image : module.images)
    targets += (targets.empty() ? "" : ", ") + image_name(image);
  fail(Errc::device, "kernel '%s' cannot run on %s, which is sm_%d: it was compiled for %s",
       kernel.name, model_, properties_.arch, targets.c_str());
}

/// The record is in host memory, because a trap makes the device's unreadable.
void Gpu::attach_fault_record(const abi::Module &module, Module *loaded) {
  void *global = nullptr;
  std::size_t size = 0;
  const Result found = driver.module_global(&global, &size, loaded, abi::fault_record_symbol);
  if (found == Result::not_found)
    return;
  check(found, "load a kernel");

  void *memory = nullptr;
  check(driver.host_allocate(&memory, sizeof(abi::FaultRecord), host_portable | host_mapped),
        "load a kernel");
  const auto *record = new (memory) abi::FaultRecord{};
  check(driver.copy(global, static_cast<const void *>(&record), sizeof(void *), service_stream()),
        "load a kernel");
  check(driver.stream_sync(service_stream()), "load a kernel");
  const std::scoped_lock lock(fault_mutex_);
  fault_sources_.push_back({&module, record});
}

LoadedKernel Gpu::load(const abi::Kernel &kernel) {
  const RelaxedScope scope(context_);
  const LoadedModule &module = load_module(kernel);
  const abi::Array<abi::Entry> &entries = module.image->entries[kernel.number];
  if (entries.size == 0)
    fail(Errc::device, "kernel '%s' needs another architecture than its %s, which is what %s runs",
         kernel.name, image_name(*module.image).c_str(), model_);
  LoadedKernel loaded{{}, properties_.max_block_threads};
  for (const abi::Entry &entry : entries) {
    // A faster form that does not fit gives way to a plainer one.
    if (&entry + 1 != entries.end() &&
        entry.shared_bytes > static_cast<std::uint32_t>(properties_.max_shared_bytes))
      continue;
    check_shared_bytes(kernel, entry, properties_);
    Function *function = nullptr;
    check(driver.module_function(&function, module.module, entry.symbol), "load a kernel");
    if (entry.dynamic_shared_bytes > 0 || entry.takes_shared != 0)
      check(driver.function_set(function, FunctionAttribute::max_dynamic_shared_bytes,
                                entry.takes_shared != 0
                                    ? properties_.max_shared_bytes
                                    : static_cast<int>(entry.dynamic_shared_bytes)),
            "give a kernel its shared memory");
    int threads = 0;
    check(driver.function_get(&threads, FunctionAttribute::max_block_threads, function),
          "load a kernel");
    loaded.max_block_threads = std::min(loaded.max_block_threads, threads);
    loaded.forms.push_back({&entry, function});
  }
  return loaded;
}

} // namespace kc::detail
