#include "Foreign.h"

#include "Gpu.h"

#include <kc/host/stream.h>

namespace kc::detail {

void let_outlive_cuda_stream(Stream &stream) { ++stream.state()->dormant_owners; }

void sync_context(DeviceState &device) {
  device.mutex.refuse_if_inherited();
  Gpu &gpu = static_cast<Gpu &>(*device.backend);
  const cuda::ContextScope scope(gpu.context());
  gpu.check(cuda::driver.context_sync(), "finish its work");
}

} // namespace kc::detail
