// The untyped core of lazy operations. Not for users.
#pragma once

#include <kc/host/handle.h>
#include <kc/host/stream.h>

#include <utility>

namespace kc::detail {

class Program;

class Step {
public:
  Step() = default;
  Step(const Step &) = delete;
  Step &operator=(const Step &) = delete;
  virtual ~Step() = default;

  /// Whether the stream must drain before `run`.
  virtual bool needs_sync() const { return false; }
  /// Enqueues the step's work.
  virtual void run(Stream &, Program &) {}

private:
  friend Program;

  Step *next_ = nullptr;
};

/// Steps, in the order in which they run. A list rather than a tree, so that neither running nor
/// destroying a long chain recurses.
class Program {
public:
  Program() = default;
  Program(Program &&other) noexcept { swap(other); }
  Program &operator=(Program &&other) noexcept {
    Program(std::move(other)).swap(*this);
    return *this;
  }
  ~Program();

  /// Takes ownership.
  template <class S> S *append(S *step) {
    append_step(step);
    return step;
  }
  void append(Program &&later);
  /// For the running step: makes `steps` run right after it.
  void insert(Program &&steps);

  /// Runs steps until none is left, which gives true, or until the stream must drain.
  bool advance(Stream &stream);
  /// Runs all steps, and waits for their work.
  void sync_on(Stream &stream);

private:
  void append_step(Step *step);
  void swap(Program &other) noexcept;

  Step *first_ = nullptr, *last_ = nullptr;
  /// The step that is running, or that ran last.
  Step *current_ = nullptr;
  bool drained_ = false;
};

/// Runs the program as far as it goes without waiting. The run keeps the stream alive.
Handle<RunState> start(Program &&program, Stream &stream);
bool is_finished(const Handle<RunState> &run);
/// Blocks until the program's work is done, and throws if it failed.
void finish(const Handle<RunState> &run);
/// Calls `resume` on the runtime's thread once `finish` would not block, unless the run has been
/// released by then.
void resume_when_finished(const Handle<RunState> &run, void (*resume)(void *), void *coroutine);

} // namespace kc::detail
