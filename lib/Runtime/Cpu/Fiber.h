// Stacks to run a block's threads on, and the switch between them.
#pragma once

#include <cstddef>

#if !defined(__x86_64__)
#include <ucontext.h>
#endif

/// For functions that run while stacks change, or that never return.
#if defined(__clang__)
#define KC_UNSANITIZED [[clang::disable_sanitizer_instrumentation]]
#else
#define KC_UNSANITIZED [[gnu::no_sanitize("address", "thread")]]
#endif

namespace kc::detail {

struct Stack {
  char *bottom = nullptr;
  std::size_t size = 0;
};

/// Address space for many stacks, of which only the pages in use take memory.
class Stacks {
public:
  Stacks() = default;
  Stacks(const Stacks &) = delete;
  Stacks &operator=(const Stacks &) = delete;
  ~Stacks();

  /// May move the stacks, so none may be in use.
  void reserve(std::size_t count, std::size_t bytes_each);
  Stack operator[](std::size_t index) const;
  /// Makes the stacks fit for reuse after their fibers were abandoned.
  void abandon() const;

private:
  char *base_ = nullptr;
  std::size_t count_ = 0, pitch_ = 0;
};

/// A suspended flow of control. A default one stands for the host thread's own.
class Fiber {
public:
  /// The next switch to this fiber calls `main`, which must not return.
  void start(Stack stack, void (*main)(void *), void *argument);
  /// Suspends this fiber, which is running, and resumes `next`.
  void switch_to(Fiber &next);

private:
  static void enter(Fiber *fiber);
  static void arrive();

#if defined(__x86_64__)
  void *stack_pointer_ = nullptr;
#else
  ucontext_t context_;
#endif
  Stack stack_;
  void (*main_)(void *) = nullptr;
  void *argument_ = nullptr;
};

} // namespace kc::detail
