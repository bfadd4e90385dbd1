#include "Foreign.h"

#include "../Text.h"
#include "Gpu.h"

#include <kc/host/stream.h>

#include <algorithm>

namespace kc::detail {

using namespace cuda;

namespace {

Gpu &gpu_of(const DeviceState &device) { return static_cast<Gpu &>(*device.backend); }

} // namespace

DespiteCapture::DespiteCapture() : mode_(static_cast<int>(CaptureMode::relaxed)) {
  driver.capture_exchange_mode(&mode_);
}

DespiteCapture::~DespiteCapture() { driver.capture_exchange_mode(&mode_); }

bool is_captured_by_owner(const StreamState &stream) {
  // CUDA's default stream cannot be captured.
  auto *borrowed =
      stream.borrowed ? static_cast<cuda::Stream *>(stream.queue->cuda_stream()) : nullptr;
  if (!borrowed)
    return false;
  const ContextScope scope(gpu_of(stream.device).context());
  int status = 0;
  return driver.capture_status(borrowed, &status) == Result::success && status != 0;
}

View allocate_for_owners_graph(StreamState &stream, const Layout &layout) {
  const auto bytes = static_cast<std::size_t>(std::max<Index>(layout.bytes(), 1));
  char *data = nullptr;
  {
    const std::scoped_lock lock(stream.device.mutex);
    data = stream.device.backend->allocate(Place::device, bytes);
  }
  if (!data)
    fail(Errc::out_of_memory, "cannot allocate %s on %s", bytes_text(bytes).c_str(),
         stream.device.name.c_str());
  return borrow(&stream, data, layout);
}

void outlive_stream(StreamState &stream) {
  if (stream.borrowed && stream.queue->cuda_stream() &&
      Device(&stream.device).memory().cached > 0 && !is_captured_by_owner(stream))
    stream.queue->expect_wait();
}

void sync_context(DeviceState &device) {
  Gpu &gpu = gpu_of(device);
  const ContextScope scope(gpu.context());
  gpu.check(driver.context_sync(), "finish its work");
}

} // namespace kc::detail
