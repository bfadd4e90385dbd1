#include "Backend.h"

#include <kc/host/error.h>

#include <cstring>
#include <new>

namespace kc::detail {

StoredCommand::StoredCommand(const Command &command) : command_(command) {
  auto *call = std::get_if<KernelCall>(&command_);
  if (!call || call->kernel->argument_bytes == 0)
    return;
  static constexpr std::align_val_t alignment{allocation_alignment};
  arguments_.reset(operator new(call->kernel->argument_bytes, alignment),
                   [](void *bytes) { operator delete(bytes, alignment); });
  call->arguments = std::memcpy(arguments_.get(), call->arguments, call->kernel->argument_bytes);
}

void check_shared_bytes(const abi::Kernel &kernel, const abi::Entry &entry,
                        const DeviceProperties &device) {
  if (entry.shared_bytes > static_cast<std::uint32_t>(device.max_shared_bytes))
    fail(Errc::contract, "kernel '%s' needs %u bytes of shared memory, but the limit of %s is %d",
         kernel.name, entry.shared_bytes, device.model, device.max_shared_bytes);
}

} // namespace kc::detail
