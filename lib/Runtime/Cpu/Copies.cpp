#include "Copies.h"

#include "Sanitizer.h"

#include <cstring>

namespace kc::detail {

static void report(BlockRunner::Thread &thread, const RunCopy &copy, std::uint32_t flags) {
  sanitize_copy(thread, copy.site, copy.target, copy.to, copy.size,
                flags | abi::touch::writes | abi::touch::shared);
  if (copy.source)
    sanitize_copy(thread, copy.site, copy.source, copy.from, copy.read, flags | abi::touch::reads);
}

void start_copy(BlockRunner::Thread &thread, const RunCopy &copy) {
  report(thread, copy, abi::touch::pending);
  std::memset(copy.to, 0xff, copy.size);
}

void land_copy(BlockRunner::Thread &thread, const RunCopy &copy) {
  report(thread, copy, 0);
  std::memset(copy.to, 0, copy.size);
  std::memcpy(copy.to, copy.from, copy.read);
}

} // namespace kc::detail

using Thread = kc::detail::BlockRunner::Thread;

void kc_cpu_async_copy(kc::abi::Thread *caller, std::uint32_t site, const char *target, void *to,
                       const char *source, const void *from, std::uint32_t size,
                       std::uint32_t read) {
  auto &thread = static_cast<Thread &>(*caller);
  thread.units.copies.push_back(
      {target, source, to, from, size, read, site, nullptr, thread.units.committed_groups});
  start_copy(thread, thread.units.copies.back());
}

void kc_cpu_async_commit(kc::abi::Thread *thread) {
  ++static_cast<Thread *>(thread)->units.committed_groups;
}

void kc_cpu_async_wait(kc::abi::Thread *caller, std::uint32_t pending) {
  auto &thread = static_cast<Thread &>(*caller);
  std::erase_if(thread.units.copies, [&](const kc::detail::RunCopy &copy) {
    const bool is_due = copy.group + pending < thread.units.committed_groups;
    if (is_due)
      land_copy(thread, copy);
    return is_due;
  });
}
