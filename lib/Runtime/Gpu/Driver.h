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

enum class Result : int {
  success = 0,
  out_of_memory = 2,
  no_device = 100,
  invalid_context = 201,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600
};

enum class DeviceAttribute : int {
  max_block_threads = 1,
  max_block_x = 2,
  max_block_y = 3,
  max_block_z = 4,
  max_grid_x = 5,
  max_grid_y = 6,
  max_grid_z = 7,
  multiprocessors = 16,
  l2_cache_bytes = 38,
  capability_major = 75,
  capability_minor = 76,
  max_shared_bytes_opt_in = 97
};

enum class FunctionAttribute : int { max_block_threads = 0, max_dynamic_shared_bytes = 8 };
enum class JitOption : int { error_log = 5, error_log_bytes = 6, line_info = 13 };
enum class CaptureMode : int { relaxed = 2 };

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned host_portable = 1, host_mapped = 2;

struct LaunchAttribute {
  static constexpr int cluster_extents = 4;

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

/// Makes a context current, and then gives the program its own back, if it had one.
class ContextScope {
public:
  explicit ContextScope(Context *context);
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope();

private:
  Context *previous_ = nullptr;
};

} // namespace kc::detail::cuda
