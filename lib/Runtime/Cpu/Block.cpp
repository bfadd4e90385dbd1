#include "Block.h"

#include "../Text.h"

#include <algorithm>
#include <cstring>
#include <ranges>

namespace kc::detail {
namespace {

constexpr std::size_t max_gather_bytes = 256, max_group_gather_bytes = 8;
/// For spills, unoptimised code, the maths library and sanitizers' reports.
constexpr std::size_t stack_allowance = std::size_t{256} << 10;
/// A warp that polls for another's progress must let it run.
constexpr int collectives_per_turn = 64;
constexpr unsigned polls_per_turn = 64;

} // namespace

struct BlockRunner::Memory {
  alignas(1024) char shared[abi::max_shared_bytes];
  /// Two for each warp: one lane may reach the next collective before another has read the last.
  alignas(16) char gathered[abi::max_block_threads / abi::warp_size][2]
                           [abi::warp_size * max_gather_bytes];
  /// The same for each run of lanes, numbered as in a heap.
  alignas(16) char grouped[abi::max_block_threads / abi::warp_size][2 * abi::warp_size][2]
                          [abi::warp_size * max_group_gather_bytes];
  /// Votes at the barrier being filled, and at the one last released.
  std::int32_t votes, result;
};

BlockRunner::BlockRunner() = default;
BlockRunner::~BlockRunner() = default;

char *BlockRunner::shared_memory(int rank) const { return memory_[rank]->shared; }

void BlockRunner::run(const KernelCall &call, Index begin, Index end,
                      const std::atomic_flag *has_failed) {
  call_ = &call;
  precompute(call, precomputed_);
  has_failed_ = has_failed;
  deed_ = nullptr;
  prepare_threads();
  // Kernels have no unwind tables, and nothing between here and them has a destructor.
  if (setjmp(escape_) != 0) {
    stacks_.abandon();
    throw_fault();
  }
  run_blocks(begin, end);
}

void BlockRunner::prepare_threads() {
  const abi::Entry &entry = *call_->form->entry;
  const std::int32_t *block = call_->shape.block;
  const int count = entry.cooperative != 0 ? block[0] * block[1] * block[2] : 1;
  threads_.resize(static_cast<std::size_t>(count) * call_->cluster_blocks);
  while (std::ssize(memory_) < call_->cluster_blocks)
    memory_.push_back(std::make_unique_for_overwrite<Memory>());
  if (entry.cooperative != 0)
    stacks_.reserve(threads_.size(), stack_allowance + 2 * std::size_t{entry.local_bytes});
  for (int in_cluster = 0; Thread &thread : threads_) {
    thread.rank = in_cluster / count;
    const int number = thread.number = in_cluster++ % count;
    thread.shape = call_->shape;
    thread.thread_idx[0] = number % block[0];
    thread.thread_idx[1] = number / block[0] % block[1];
    thread.thread_idx[2] = number / block[0] / block[1];
    thread.shared = shared_memory(thread.rank);
    thread.runner = this;
  }
}

void BlockRunner::run_blocks(Index begin, Index end) {
  const abi::Entry &entry = *call_->form->entry;
  const std::int64_t *grid = call_->shape.grid;
  const int blocks = call_->cluster_blocks;
  for (Index number = begin * blocks; number < end * blocks; number += blocks) {
    for (Thread &thread : threads_) {
      const Index own = number + thread.rank;
      std::ranges::copy(std::array{own % grid[0], own / grid[0] % grid[1], own / grid[0] / grid[1]},
                        thread.block_idx);
    }
    // Reading shared memory before writing it then gives NaN or -1, whichever block ran before.
    for (int rank = 0; rank < blocks; ++rank)
      std::memset(shared_memory(rank), 0xff, entry.shared_bytes + call_->shape.shared_bytes);
    if (entry.cooperative != 0)
      run_interleaved();
    else
      run_in_turn();
  }
}

void BlockRunner::run_in_turn() {
  const auto run_thread = call_->form->entry->run;
  const auto [nx, ny, nz] = call_->shape.block;
  // One stands for all the threads of each block of the cluster.
  for (Thread &thread : threads_)
    for (std::int32_t z = 0; z < nz; ++z)
      for (std::int32_t y = 0; y < ny; ++y)
        for (std::int32_t x = 0; x < nx; ++x) {
          thread.thread_idx[0] = x;
          thread.thread_idx[1] = y;
          thread.thread_idx[2] = z;
          run_thread(call_->arguments, &thread);
        }
}

void BlockRunner::run_interleaved() {
  const bool uses_units = call_->form->entry->tensor_maps.size > 0;
  for (std::size_t stack = 0; Thread &thread : threads_) {
    thread.state = State::ready;
    thread.buffer = 0;
    thread.group_buffers = 0;
    thread.units.copies.clear();
    thread.polls = 0;
    thread.fiber.start(stacks_[stack++], thread_main, &thread);
    if (uses_units)
      thread.units = {};
  }
  for (int rank = 0; rank < call_->cluster_blocks; ++rank)
    memory_[rank]->votes = 0;
  units_ = {};
  const std::span<Thread> cluster(threads_);
  const std::size_t block_threads = cluster.size() / call_->cluster_blocks;
  for (bool running = true; running;) {
    running = false;
    for (std::size_t first = 0; first < cluster.size(); first += block_threads)
      running |= advance_block(cluster.subspan(first, block_threads));
    running = wake_threads() || running || release_together(cluster, State::at_cluster_barrier);
  }
  if (const auto stuck = std::ranges::find(cluster, State::awaiting_change, &Thread::state);
      stuck != cluster.end()) {
    culprit_ = &*stuck;
    deed_ = "waits at a barrier that nothing will complete";
    abandon();
  }
}

/// Returns whether the block could go on without the rest of the cluster.
bool BlockRunner::advance_block(std::span<Thread> block) {
  bool running = false;
  for (std::size_t first = 0; first < block.size(); first += abi::warp_size)
    running |= advance_warp(
        block.subspan(first, std::min<std::size_t>(abi::warp_size, block.size() - first)));
  if (running || !release_together(block, State::at_barrier))
    return running;
  Memory &memory = *memory_[block.front().rank];
  memory.result = std::exchange(memory.votes, 0);
  return true;
}

bool BlockRunner::wake_threads() {
  if (!std::exchange(has_changed_, false))
    return false;
  for (Thread &thread : threads_)
    if (thread.state == State::awaiting_change)
      thread.state = State::ready;
  return true;
}

/// Returns whether the warp could go on without the rest of the block.
bool BlockRunner::advance_warp(std::span<Thread> warp) {
  for (int turn = 0; turn < collectives_per_turn; ++turn) {
    for (Thread &thread : warp) {
      if (thread.state == State::ready)
        scheduler_.switch_to(thread.fiber);
      if (thread.state == State::failed)
        abandon();
    }
    const bool is_polling = std::ranges::find(warp, State::ready, &Thread::state) != warp.end();
    if (release_lanes(warp))
      continue;
    if (is_polling)
      break;
    if (!release_together(warp, State::at_collective))
      return false;
  }
  return true;
}

/// Lets each run of lanes go on whose lanes all wait at a collective for such a run.
bool BlockRunner::release_lanes(std::span<Thread> warp) {
  bool has_released = false;
  for (std::size_t first = 0; first < warp.size(); ++first) {
    const Thread &leader = warp[first];
    if (leader.state != State::at_collective || leader.lanes == abi::warp_size ||
        first % leader.lanes != 0)
      continue;
    const std::span<Thread> run = warp.subspan(first, leader.lanes);
    if (std::ranges::all_of(run, [&](const Thread &thread) {
          return thread.state == State::at_collective && thread.site == leader.site;
        }))
      has_released |= release_together(run, State::at_collective);
  }
  return has_released;
}

/// No thread of `group` is ready. If one waits in the state `awaited`, all must come to, at the
/// same site. Returns whether they have.
bool BlockRunner::release_together(std::span<Thread> group, State awaited) {
  const auto waiter = std::ranges::find(group, awaited, &Thread::state);
  if (waiter == group.end() ||
      std::ranges::find(group, State::awaiting_change, &Thread::state) != group.end())
    return false;
  // A tile kernel's loaders end before its other threads meet their cluster.
  const bool excuses_returned =
      awaited == State::at_cluster_barrier && call_->kernel->track == abi::Track::tile;
  auto present = group | std::views::filter([&](const Thread &thread) {
                   return !excuses_returned || thread.state != State::returned;
                 });
  for (const Thread &thread : present)
    if (thread.state != awaited || thread.site != waiter->site) {
      culprit_ = &*waiter;
      absentee_ = &thread;
      abandon();
    }
  for (Thread &thread : present)
    thread.state = State::ready;
  return true;
}

// The frames that a fiber never leaves must stay off ThreadSanitizer's call stack.
KC_UNSANITIZED void BlockRunner::thread_main(void *erased) {
  Thread &thread = *static_cast<Thread *>(erased);
  const KernelCall &call = *thread.runner->call_;
  call.form->entry->run(call.arguments, &thread);
  thread.state = State::returned;
  thread.fiber.switch_to(thread.runner->scheduler_);
}

void BlockRunner::suspend(Thread &thread, State state, std::uint32_t site) {
  thread.state = state;
  thread.site = site;
  thread.fiber.switch_to(scheduler_);
}

std::int32_t BlockRunner::barrier(abi::Thread &caller, std::uint32_t site, std::int32_t predicate) {
  auto &thread = static_cast<Thread &>(caller);
  BlockRunner &runner = *thread.runner;
  runner.memory_[thread.rank]->votes += predicate != 0 ? 1 : 0;
  runner.suspend(thread, State::at_barrier, site);
  return runner.memory_[thread.rank]->result;
}

void BlockRunner::cluster_barrier(abi::Thread &caller, std::uint32_t site) {
  auto &thread = static_cast<Thread &>(caller);
  thread.runner->suspend(thread, State::at_cluster_barrier, site);
}

void BlockRunner::await_change(Thread &thread, std::uint32_t site) {
  thread.runner->suspend(thread, State::awaiting_change, site);
}

void BlockRunner::refuse(Thread &thread, std::uint32_t site, const char *deed) {
  BlockRunner &runner = *thread.runner;
  runner.culprit_ = &thread;
  runner.deed_ = deed;
  runner.suspend(thread, State::failed, site);
  runner.abandon();
}

void BlockRunner::yield(Thread &thread) { thread.runner->suspend(thread, State::ready, 0); }

const void *BlockRunner::warp_gather(abi::Thread &caller, std::uint32_t site, const void *bytes,
                                     std::uint32_t size) {
  auto &thread = static_cast<Thread &>(caller);
  BlockRunner &runner = *thread.runner;
  char *gathered =
      runner.memory_[thread.rank]->gathered[thread.number / abi::warp_size][thread.buffer];
  thread.buffer ^= 1;
  thread.lanes = abi::warp_size;
  std::copy_n(static_cast<const char *>(bytes), size,
              gathered + static_cast<std::size_t>(thread.number % abi::warp_size) * size);
  runner.suspend(thread, State::at_collective, site);
  return gathered;
}

const void *BlockRunner::group_gather(abi::Thread &caller, std::uint32_t site, const void *bytes,
                                      std::uint32_t size, std::uint32_t lanes) {
  auto &thread = static_cast<Thread &>(caller);
  const std::size_t lane = thread.number % abi::warp_size;
  thread.group_buffers ^= lanes;
  thread.lanes = static_cast<int>(lanes);
  char *gathered = thread.runner->memory_[thread.rank]
                       ->grouped[thread.number / abi::warp_size][(abi::warp_size + lane) / lanes]
                                [(thread.group_buffers & lanes) != 0 ? 1 : 0];
  std::copy_n(static_cast<const char *>(bytes), size, gathered + lane * size);
  thread.runner->suspend(thread, State::at_collective, site);
  return gathered;
}

void BlockRunner::poll(abi::Thread &caller) {
  auto &thread = static_cast<Thread &>(caller);
  if (++thread.polls % polls_per_turn != 0)
    return;
  if (const std::atomic_flag *has_failed = thread.runner->has_failed_;
      has_failed && has_failed->test())
    refuse(thread, 0, "waits in a launch that has failed");
  yield(thread);
}

void BlockRunner::fail_at(abi::Thread &caller, const abi::FaultRecord &fault) {
  auto &thread = static_cast<Thread &>(caller);
  BlockRunner &runner = *thread.runner;
  runner.fault_ = fault;
  runner.culprit_ = &thread;
  runner.absentee_ = nullptr;
  // A jump must not cross stacks, so the scheduler makes it for a fiber.
  if (runner.call_->form->entry->cooperative != 0)
    runner.suspend(thread, State::failed, 0);
  runner.abandon();
}

void BlockRunner::abandon() { std::longjmp(escape_, 1); }

void BlockRunner::throw_fault() const {
  const auto name = [](const Thread &thread) {
    return text("thread [%d, %d, %d]", thread.thread_idx[0], thread.thread_idx[1],
                thread.thread_idx[2]);
  };
  const abi::Module &module = *call_->kernel->module;
  const std::string block = list_text(culprit_->block_idx, 3);
  if (!absentee_ && !deed_) {
    const Error error = fault_error(module, fault_);
    fail(error.code(), "%s, in %s of block %s", error.what(), name(*culprit_).c_str(),
         block.c_str());
  }

  const auto stop = [](const Thread &thread) {
    return thread.state == State::at_collective ? "warp collective" : "barrier";
  };
  const auto place = [&](const Thread &thread) {
    return thread.site < module.sites.size
               ? text("%s:%u", module.sites[thread.site].file, module.sites[thread.site].line)
               : "an unknown line";
  };
  if (deed_)
    fail(Errc::trap, "%s: kernel '%s': %s of block %s %s", place(*culprit_).c_str(),
         call_->kernel->name, name(*culprit_).c_str(), block.c_str(), deed_);
  const std::string elsewhere =
      absentee_->state == State::returned
          ? "has returned"
          : text("waits at the %s at %s", stop(*absentee_), place(*absentee_).c_str());
  fail(Errc::trap, "%s: kernel '%s': %s of block %s waits at this %s, but %s %s",
       place(*culprit_).c_str(), call_->kernel->name, name(*culprit_).c_str(), block.c_str(),
       stop(*culprit_), name(*absentee_).c_str(), elsewhere.c_str());
}

} // namespace kc::detail

using kc::detail::BlockRunner;

std::int32_t kc_cpu_barrier(kc::abi::Thread *thread, std::uint32_t site, std::int32_t predicate) {
  return BlockRunner::barrier(*thread, site, predicate);
}

const void *kc_cpu_warp_gather(kc::abi::Thread *thread, std::uint32_t site, const void *bytes,
                               std::uint32_t size) {
  return BlockRunner::warp_gather(*thread, site, bytes, size);
}

const void *kc_cpu_group_gather(kc::abi::Thread *thread, std::uint32_t site, const void *bytes,
                                std::uint32_t size, std::uint32_t lanes) {
  return BlockRunner::group_gather(*thread, site, bytes, size, lanes);
}

void *kc_cpu_in_block(kc::abi::Thread *thread, void *address, std::int32_t rank) {
  const auto &own = static_cast<BlockRunner::Thread &>(*thread);
  // With a barrier for the grid, all its clusters run together.
  const auto size = static_cast<int>(own.runner->call().form->entry->cluster_blocks);
  const int first =
      own.runner->call().form->entry->persistent != 0 ? 0 : own.rank - own.rank % size;
  return own.runner->shared_memory(first + rank) +
         (static_cast<char *>(address) - static_cast<char *>(own.shared));
}

void kc_cpu_cluster_barrier(kc::abi::Thread *thread, std::uint32_t site) {
  BlockRunner::cluster_barrier(*thread, site);
}

const kc::abi::Workspace *kc_cpu_workspace(kc::abi::Thread *thread) {
  return &static_cast<BlockRunner::Thread *>(thread)->runner->call().workspace;
}

void kc_cpu_raise_flag(kc::abi::Thread *thread, std::uint64_t *flag) {
  if (thread->thread_idx[0] % kc::abi::warp_size == 0)
    std::atomic_ref(*flag).store(kc_cpu_workspace(thread)->key, std::memory_order_release);
}

void kc_cpu_take_flag(kc::abi::Thread *thread, std::uint64_t *flag) {
  if (thread->thread_idx[0] % kc::abi::warp_size != 0)
    return;
  const std::atomic_ref shared(*flag);
  while (shared.load(std::memory_order_acquire) != kc_cpu_workspace(thread)->key)
    BlockRunner::poll(*thread);
  shared.store(0, std::memory_order_relaxed);
}

void kc_cpu_poll(kc::abi::Thread *thread) { BlockRunner::poll(*thread); }

void kc_cpu_fail(kc::abi::Thread *thread, std::uint32_t site, std::int64_t index,
                 std::int64_t extent) {
  BlockRunner::fail_at(*thread, {std::uint64_t{site} + 1, index, extent});
}
