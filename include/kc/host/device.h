// GPUs and CPU devices.
#pragma once

#include <kc/host/handle.h>
#include <kc/host/shape.h>

#include <cstddef>

namespace kc {

class Stream;

struct DeviceProperties {
  /// The product's name, such as "NVIDIA H200".
  const char *model;
  /// Ten times the compute capability, 90 for sm_90; 0 for a CPU device.
  int arch;
  /// A GPU's multiprocessors, or the host threads of a CPU device.
  int processors;
  Grid max_grid, max_block;
  int max_block_threads;
  int max_shared_bytes;
  std::size_t memory_bytes;
  /// How many operations on `float` it does in the time of one on `double`.
  int floats_per_double = 2;
  /// The peak bandwidth of its memory; 0 if that is unknown.
  double bytes_per_second = 0;
};

struct MemoryUse {
  /// The bytes that live tensors hold.
  std::size_t in_use;
  /// The bytes kept for later tensors.
  std::size_t cached;
};

/// Names a device. Copies are cheap, and a device stays open until the program ends.
class Device {
public:
  /// The first usable GPU, or else the CPU device. `KC_DEVICE=cpu` or `gpu[:N]` insists.
  static Device open();
  static Device gpu(int ordinal = 0);
  /// CPU devices share the cores, but like GPUs each has its own tensors.
  static Device cpu(int ordinal = 0);
  /// 0 if there is no driver, or no GPU is new enough.
  static int gpu_count();

  /// For the host headers.
  explicit Device(detail::DeviceState *state) : state_(state) {}
  detail::DeviceState *state() const { return state_; }

  Stream new_stream() const;
  /// Enqueues on a `CUstream` or `cudaStream_t` of this GPU, which must outlive the result. Null is
  /// CUDA's default stream. `Stream::sync` waits only for the work that kernelc enqueued.
  Stream unsafe_borrow_stream(void *cuda_stream) const;
  /// Waits for all of the device's streams.
  void sync() const;

  /// As in `KC_DEVICE`: "gpu:0", "cpu".
  const char *name() const;
  bool is_gpu() const { return properties().arch != 0; }
  const DeviceProperties &properties() const;

  MemoryUse memory() const;
  /// Waits for the work that still uses cached memory, and returns that memory to the system.
  void trim_memory() const;
  /// Caps the sum of the memory in use and the cached.
  void set_memory_limit(std::size_t bytes) const;

  bool operator==(const Device &other) const = default;

private:
  detail::DeviceState *state_;
};

} // namespace kc
