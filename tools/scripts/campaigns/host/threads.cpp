// The oracle's threads, which are fibers, with its check of divergence.
#include "reference.h"

#include <csetjmp>
#include <span>
#include <utility>
#include <vector>

#include <ucontext.h>

namespace oracle {

Position position;
Run seen;

namespace {

constexpr int max_threads = 256, warp_size = 32;
constexpr int max_thread_iterations = 600, max_iterations = 12000;

enum class State : std::uint8_t { ready, waiting, finished };

// Fibers switch by _longjmp, since swapcontext makes a system call.
struct Thread {
  std::jmp_buf entry, suspended;
  std::vector<char> stack;
  State state;
  bool has_started;
  Meeting meeting;
  int site, lanes, iterations;
  Phase phase;
};

Thread threads[max_threads];
std::int64_t offered[max_threads], gathered[max_threads];
std::jmp_buf scheduler;
const campaign::Kernel *kernel;
const campaign::Arguments *arguments;
int iterations;

void fiber() {
  if (_setjmp(threads[position.thread].entry) != 0) {
    kernel->call(*arguments);
    threads[position.thread].state = State::finished;
  }
  _longjmp(scheduler, 1);
}

void create(Thread &thread) {
  thread.stack.resize(32 << 10);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = thread.stack.data(), .ss_flags = 0, .ss_size = thread.stack.size()};
  makecontext(&context, fiber, 0);
  if (_setjmp(scheduler) == 0)
    setcontext(&context);
}

void resume(Thread &thread) {
  if (thread.stack.empty())
    create(thread);
  if (_setjmp(scheduler) == 0)
    _longjmp(std::exchange(thread.has_started, true) ? thread.suspended : thread.entry, 1);
}

/// Lets these threads go on if they all wait at one place, which is meant for such a group.
bool release(int first, int count, bool is_block) {
  const std::span group(threads + first, count);
  if (!std::ranges::all_of(group, [&](const Thread &thread) {
        return thread.state == State::waiting && thread.site == group[0].site &&
               (thread.meeting == Meeting::barrier) == is_block;
      }))
    return false;
  std::copy_n(offered + first, count, gathered + first);
  for (Thread &thread : group) {
    thread.state = State::ready;
    thread.phase.block += thread.meeting == Meeting::barrier;
    thread.phase.warp += thread.meeting == Meeting::warp_barrier;
  }
  return true;
}

void run_block() {
  reset_shared();
  const std::span block(threads, position.threads);
  for (Thread &thread : block) {
    thread.state = State::ready;
    thread.has_started = false;
    thread.iterations = 0;
    thread.phase = {};
  }
  for (bool moved = true; moved;) {
    for (position.thread = 0; position.thread < position.threads; ++position.thread) {
      if (block[position.thread].state == State::ready)
        resume(block[position.thread]);
      if (seen.fault != Fault::none)
        return;
    }
    moved = release(0, position.threads, true);
    for (int first = 0; first < position.threads / warp_size * warp_size; ++first)
      if (const Thread &leader = block[first];
          leader.state == State::waiting && first % leader.lanes == 0)
        moved |= release(first, leader.lanes, false);
  }
  if (std::ranges::any_of(block, [](const Thread &each) { return each.state != State::finished; }))
    seen.fault = Fault::divergence;
}

} // namespace

Run run(const campaign::Kernel &next, const campaign::Trial &trial) {
  using enum campaign::Tensor;
  const campaign::Arguments bound = {trial,   {{in}},    {{wide}},   {{plane}},
                                     {{out}}, {{table}}, {counters}, {{sink}}};
  kernel = &next;
  arguments = &bound;
  iterations = 0;
  seen = {};
  reset_tensors(trial);
  position = {0, next.block[0] * next.block[1] * next.block[2], next.block, 0, trial.blocks};
  for (; position.block < trial.blocks && seen.fault == Fault::none; ++position.block)
    run_block();
  seen.checksum = checksum();
  return seen;
}

void stop(Fault fault) {
  seen.fault = fault;
  _longjmp(scheduler, 1);
}

bool iterate() {
  if (++iterations > max_iterations ||
      ++threads[position.thread].iterations > max_thread_iterations)
    stop(Fault::endless);
  return true;
}

Phase phase() { return threads[position.thread].phase; }

const std::int64_t *meet(Meeting meeting, int site, std::int64_t value, int lanes) {
  Thread &thread = threads[position.thread];
  thread.state = State::waiting;
  thread.meeting = meeting;
  thread.site = site;
  thread.lanes = lanes;
  offered[position.thread] = value;
  if (_setjmp(thread.suspended) == 0)
    _longjmp(scheduler, 1);
  return gathered + (meeting == Meeting::barrier ? 0 : position.thread / warp_size * warp_size);
}

std::int64_t combine(Update operation, const std::int64_t *values, int count) {
  std::int64_t result = values[0];
  for (const std::int64_t value : std::span(values + 1, count - 1)) {
    if (operation == Update::add)
      result = static_cast<std::int64_t>(static_cast<std::uint64_t>(result) + value);
    else if (operation == Update::bit_or)
      result |= value;
    else
      result = operation == Update::min ? std::min(result, value) : std::max(result, value);
  }
  return result;
}

} // namespace oracle
