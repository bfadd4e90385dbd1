// The part of the CUDA driver API that the runtime uses. It is loaded at run time, so neither
// building nor starting a program needs CUDA. Under unified addressing, which every supported GPU
// has, device addresses pass as pointers, and a GPU sees pinned memory at its host address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace kc::detail::cuda {

struct Context;
struct Module;
struct Function;
struct Stream;
struct Event;
struct Graph;
struct GraphExec;
struct UserObject;

enum class Result : int {
  success = 0,
  out_of_memory = 2,
  no_device = 100,
  not_found = 500,
  not_ready = 600,
  first_capture_error = 900,
  last_capture_error = 908
};

/// Such an error tells that a capture forbids the call, and nothing about the work or the context.
inline bool is_capture_error(Result result) {
  return result >= Result::first_capture_error && result <= Result::last_capture_error;
}

/// Null or cudaStreamLegacy, which is one stream for all threads, and cannot be captured.
inline bool is_default_stream(const void *stream) {
  return reinterpret_cast<std::uintptr_t>(stream) <= 1;
}
/// cudaStreamPerThread
inline bool is_per_thread_stream(const void *stream) {
  return reinterpret_cast<std::uintptr_t>(stream) == 2;
}

enum class DeviceAttribute : int {
  max_block_threads = 1,
  max_block_x = 2,
  max_block_y = 3,
  max_block_z = 4,
  max_grid_x = 5,
  max_grid_y = 6,
  max_grid_z = 7,
  multiprocessors = 16,
  memory_kilohertz = 36,
  memory_bus_bits = 37,
  l2_cache_bytes = 38,
  capability_major = 75,
  capability_minor = 76,
  floats_per_double = 87,
  max_shared_bytes_opt_in = 97
};

enum class FunctionAttribute : int { max_block_threads = 0, max_dynamic_shared_bytes = 8 };
enum class JitOption : int { error_log = 5, error_log_bytes = 6, line_info = 13 };
enum class CaptureMode : int { global, thread, relaxed };
enum class CaptureStatus : int { none, active, invalidated };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_portable = 1, host_mapped = 2;
inline constexpr unsigned user_object_no_sync = 1, user_object_move = 1;

struct LaunchAttribute {
  static constexpr int cooperative = 2, cluster_extents = 4, early_start = 6;

  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  Stream *stream;
  const LaunchAttribute *attributes;
  unsigned attribute_count;
};

using StreamCallback = void (*)(Stream *, Result, void *);

struct Driver {
#define KC_DRIVER_CALL(member, symbol, ...) Result (*member)(__VA_ARGS__);
#include "Driver.def"
};

/// Filled in by `gpu_census`, if that finds a GPU.
extern Driver driver;

/// "out of memory (CUDA_ERROR_OUT_OF_MEMORY)"
std::string describe(Result result);

/// Makes a context current, and then leaves the thread as it was. CUDA's runtime takes the current
/// context for the program's choice of device, so none may stay behind.
class ContextScope {
public:
  explicit ContextScope(Context *context) : context_(context) {
    driver.context_get(&previous_);
    if (previous_ != context_)
      driver.context_set(context_);
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    if (previous_ != context_)
      driver.context_set(previous_);
  }

private:
  Context *context_, *previous_ = nullptr;
};

/// A `ContextScope` for calls that allocate, free, query or wait. While any thread captures a
/// graph, CUDA would refuse those and ruin the capture, even if they concern other streams.
class RelaxedScope {
public:
  explicit RelaxedScope(Context *context) : scope_(context) {
    driver.capture_exchange_mode(&mode_);
  }
  ~RelaxedScope() { driver.capture_exchange_mode(&mode_); }

private:
  ContextScope scope_;
  CaptureMode mode_ = CaptureMode::relaxed;
};

} // namespace kc::detail::cuda
