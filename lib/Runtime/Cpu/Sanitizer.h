// Finds races, and reads of unwritten shared memory, in a kernel built with --sanitize.
#pragma once

#include "../Backend.h"

namespace kc::detail {

/// Runs the clusters one after another on the calling thread. Throws the first finding.
void run_sanitized(const KernelCall &call);

// For the runtime's own models of hardware. Each does nothing unless the kernel is sanitized.

/// By the TMA unit or the tensor cores, to shared memory.
void sanitize_unit_access(abi::Thread &thread, std::uint32_t site, const void *address,
                          std::size_t bytes, std::uint32_t flags);
/// With `touch::pending` a copy starts, and any access races with it until it lands without.
void sanitize_copy(abi::Thread &thread, std::uint32_t site, const char *array, const void *address,
                   std::size_t bytes, std::uint32_t flags);
/// What the thread has done so far happens before what follows a later acquire of `barrier`.
void sanitize_release(abi::Thread &thread, const void *barrier);
void sanitize_acquire(abi::Thread &thread, const void *barrier);

} // namespace kc::detail
