// ThreadSanitizer needs no word of a switch: a host thread's fibers never run at once, so to it
// they are rightly one thread. AddressSanitizer must know which stack is current.

#include "Fiber.h"

#include <kc/host/error.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

// Weak, so that one build of the library serves programs with and without the sanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_bottom,
                                                   std::size_t *old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void *address, std::size_t size);
}

#if defined(__x86_64__)
// swapcontext would make a system call each time. The switch pushes the callee-saved registers and
// pops the other fiber's. A new fiber "returns" to kc_fiber_main, whose unwind information ends a
// debugger's backtrace.
extern "C" {
void kc_fiber_switch(void **save, void *resume);
void kc_fiber_main();
}
asm(R"(
  .pushsection .text
  .p2align 4
  .type kc_fiber_switch, @function
kc_fiber_switch:
  .cfi_startproc
  .irp register, rbp, rbx, r12, r13, r14, r15
  pushq %\register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\register, 0
  .endr
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  popq %\register
  .cfi_adjust_cfa_offset -8
  .cfi_restore %\register
  .endr
  ret
  .cfi_endproc
  .size kc_fiber_switch, . - kc_fiber_switch

  .type kc_fiber_main, @function
kc_fiber_main:
  .cfi_startproc
  .cfi_undefined %rip
  movq %r12, %rdi
  callq *%rbx
  ud2
  .cfi_endproc
  .size kc_fiber_main, . - kc_fiber_main
  .popsection
)");
#endif

namespace kc::detail {
namespace {

/// MADV_GUARD_INSTALL, from Linux 6.13. Unlike mprotect it does not split the mapping, and a
/// thousand stacks for each core would exhaust the number of mappings that a process may have.
constexpr int install_guard = 102;
constexpr std::size_t cache_line = 64, colours = 64;

std::size_t page_size() {
  static const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

/// For AddressSanitizer. All the fibers of a thread share its fake stack.
thread_local void *fake_stack = nullptr;
thread_local Fiber *leaving = nullptr;
#if !defined(__x86_64__)
thread_local Fiber *entering = nullptr;
#endif

} // namespace

Stacks::~Stacks() {
  if (base_) {
    abandon();
    munmap(base_, count_ * pitch_);
  }
}

void Stacks::reserve(std::size_t count, std::size_t bytes_each) {
  const std::size_t page = page_size();
  const std::size_t pitch = std::max(pitch_, (bytes_each / page + 3) * page);
  if (count <= count_ && pitch == pitch_)
    return;
  void *base = mmap(nullptr, count * pitch, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (base == MAP_FAILED)
    fail(Errc::out_of_memory, "cannot reserve %zu stacks of %zu bytes for a block's threads", count,
         bytes_each);
  Stacks old;
  old.base_ = std::exchange(base_, static_cast<char *>(base));
  old.count_ = std::exchange(count_, count);
  old.pitch_ = std::exchange(pitch_, pitch);
  madvise(base_, count * pitch, MADV_NOHUGEPAGE);
  for (std::size_t index = 0; index < count; ++index)
    if (madvise(base_ + index * pitch, page, install_guard) != 0)
      break;
}

Stack Stacks::operator[](std::size_t index) const {
  // Staggered, or the tops of all stacks would compete for the same few cache sets.
  return {base_ + index * pitch_ + page_size(),
          pitch_ - page_size() - index % colours * cache_line};
}

void Stacks::abandon() const {
  if (__asan_unpoison_memory_region)
    __asan_unpoison_memory_region(base_, count_ * pitch_);
}

void Fiber::start(Stack stack, void (*main)(void *), void *argument) {
  stack_ = stack;
  main_ = main;
  argument_ = argument;
#if defined(__x86_64__)
  struct Frame {
    void *r15, *r14, *r13;
    Fiber *r12;
    void (*rbx)(Fiber *);
    void *rbp;
    void (*return_address)();
  };
  Frame *frame = reinterpret_cast<Frame *>(stack.bottom + stack.size) - 1;
  *frame = {nullptr, nullptr, nullptr, this, enter, nullptr, kc_fiber_main};
  stack_pointer_ = frame;
#else
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack.bottom;
  context_.uc_stack.ss_size = stack.size;
  context_.uc_link = nullptr;
  makecontext(&context_, [] { enter(entering); }, 0);
#endif
}

KC_UNSANITIZED void Fiber::switch_to(Fiber &next) {
  if (__sanitizer_start_switch_fiber) {
    leaving = this;
    __sanitizer_start_switch_fiber(&fake_stack, next.stack_.bottom, next.stack_.size);
  }
#if defined(__x86_64__)
  kc_fiber_switch(&stack_pointer_, next.stack_pointer_);
#else
  entering = &next;
  swapcontext(&context_, &next.context_);
#endif
  arrive();
}

KC_UNSANITIZED void Fiber::arrive() {
  if (!__sanitizer_finish_switch_fiber)
    return;
  // This is how the host thread's own fiber learns where its stack is.
  const void *bottom = nullptr;
  __sanitizer_finish_switch_fiber(fake_stack, &bottom, &leaving->stack_.size);
  leaving->stack_.bottom = static_cast<char *>(const_cast<void *>(bottom));
}

KC_UNSANITIZED void Fiber::enter(Fiber *fiber) {
  arrive();
  fiber->main_(fiber->argument_);
}

} // namespace kc::detail
