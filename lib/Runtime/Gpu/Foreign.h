// What the Python modules need, beyond the host API, to work on other libraries' streams.
#pragma once

#include "../State.h"

namespace kc::detail {

/// Lets a borrowed `stream` be kept for good, though its CUDA stream may be destroyed between
/// uses. The handle then counts as valid only while the stream has another owner too.
void let_outlive_cuda_stream(Stream &stream);

/// Waits for all of a GPU's work, whoever enqueued it, and throws if any failed.
void sync_context(DeviceState &device);

} // namespace kc::detail
