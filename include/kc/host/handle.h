// Ownership of the runtime's objects, whose definitions stay in the library. Not for users.
#pragma once

#include <utility>

namespace kc::detail {

struct DeviceState;
struct StreamState;
struct EventState;
struct GraphState;
struct RunState;
struct Storage;

void release(StreamState *stream) noexcept;
void release(EventState *event) noexcept;
void release(GraphState *graph) noexcept;
void release(RunState *run) noexcept;
void release(Storage *storage) noexcept;

/// Leaves `place` empty. Each type of std::exchange would cost every file a millisecond.
template <class T> T take(T &place) noexcept {
  const T value = place;
  place = T();
  return value;
}

/// The part of std::unique_ptr that the headers need, at a fraction of its compile time.
template <class T> class Handle {
public:
  Handle() = default;
  explicit Handle(T *object) : object_(object) {}
  Handle(Handle &&other) noexcept : object_(take(other.object_)) {}
  Handle &operator=(Handle &&other) noexcept {
    T *const taken = take(other.object_);
    const Handle old(object_);
    object_ = taken;
    return *this;
  }
  ~Handle() {
    if (object_)
      release(object_);
  }

  T *get() const { return object_; }
  T *operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

private:
  T *object_ = nullptr;
};

/// A borrowed callable without arguments.
class Action {
public:
  template <class F>
  explicit Action(F &function)
      : function_(&function), call_([](void *erased) { (*static_cast<F *>(erased))(); }) {}

  void operator()() const { call_(function_); }

private:
  void *function_;
  void (*call_)(void *);
};

/// A value of all zero bytes, also of a type that has no default constructor.
template <class T> T zeroed() {
  alignas(T) unsigned char bytes[sizeof(T)] = {};
  return std::move(*__builtin_launder(reinterpret_cast<T *>(bytes)));
}

} // namespace kc::detail
