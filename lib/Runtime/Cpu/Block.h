// Runs a kernel's blocks on one host thread.
#pragma once

#include "../Backend.h"
#include "../Precompute.h"
#include "Fiber.h"
#include "Hopper.h"

#include <csetjmp>
#include <span>
#include <vector>

namespace kc::detail {

/// Threads that never wait for each other run one after another. Otherwise each is a fiber that
/// runs until its next barrier or collective, so it is plain to see when they can never meet.
class BlockRunner {
public:
  enum class State : std::uint8_t {
    ready,
    at_barrier,
    at_cluster_barrier,
    at_collective,
    awaiting_change,
    returned,
    failed
  };

  struct Thread : abi::Thread {
    BlockRunner *runner;
    /// Its block's position in the cluster, and its own in the block, counted along x first.
    int rank, number;
    State state;
    /// Where it waits.
    std::uint32_t site;
    /// Which of its warp's two buffers the next collective fills.
    int buffer;
    /// How many lanes take part in the collective at which it waits.
    int lanes;
    /// For each size of a run of lanes, a bit like `buffer`.
    unsigned group_buffers;
    unsigned polls;
    Fiber fiber;
    ThreadUnits units;
  };

  BlockRunner();
  BlockRunner(const BlockRunner &) = delete;
  BlockRunner &operator=(const BlockRunner &) = delete;
  ~BlockRunner();

  /// Runs the clusters from `begin` up to `end`, counted along x first. Throws the first fault.
  /// Once `has_failed` is set, it gives up on a thread that polls: what that waits for may never
  /// come.
  void run(const KernelCall &call, Index begin, Index end,
           const std::atomic_flag *has_failed = nullptr);

  // The calls that kernels make; see abi.h.
  static std::int32_t barrier(abi::Thread &thread, std::uint32_t site, std::int32_t predicate);
  static const void *warp_gather(abi::Thread &thread, std::uint32_t site, const void *bytes,
                                 std::uint32_t size);
  static const void *group_gather(abi::Thread &thread, std::uint32_t site, const void *bytes,
                                  std::uint32_t size, std::uint32_t lanes);
  static void poll(abi::Thread &thread);
  [[noreturn]] static void fail_at(abi::Thread &thread, const abi::FaultRecord &fault);
  static void cluster_barrier(abi::Thread &thread, std::uint32_t site);

  // For the models of Hopper's units.
  const KernelCall &call() const { return *call_; }
  const Precomputed &precomputed() const { return precomputed_; }
  char *shared_memory(int rank) const;
  ClusterUnits &units() { return units_; }
  /// Suspends a thread until `note_change`. If that never comes, the launch fails.
  static void await_change(Thread &thread, std::uint32_t site);
  void note_change() { has_changed_ = true; }
  /// Ends the launch, as the hardware would. `deed` follows the thread's name in the message.
  [[noreturn]] static void refuse(Thread &thread, std::uint32_t site, const char *deed);
  /// Lets all other threads have a turn.
  static void yield(Thread &thread);

private:
  struct Memory;

  void prepare_threads();
  void run_blocks(Index begin, Index end);
  void run_in_turn();
  void run_interleaved();
  bool advance_block(std::span<Thread> block);
  bool wake_threads();
  bool advance_warp(std::span<Thread> warp);
  bool release_lanes(std::span<Thread> warp);
  bool release_together(std::span<Thread> group, State awaited);
  void suspend(Thread &thread, State state, std::uint32_t site);
  [[noreturn]] void abandon();
  [[noreturn]] void throw_fault() const;
  static void thread_main(void *thread);

  const KernelCall *call_ = nullptr;
  Precomputed precomputed_ = {};
  const std::atomic_flag *has_failed_ = nullptr;
  /// For each block of a cluster.
  std::vector<std::unique_ptr<Memory>> memory_;
  std::vector<Thread> threads_;
  Stacks stacks_;
  Fiber scheduler_;

  ClusterUnits units_;
  bool has_changed_ = false;

  std::jmp_buf escape_;
  abi::FaultRecord fault_{};
  /// The thread at fault, and for a divergence, one that it waits for in vain.
  const Thread *culprit_ = nullptr, *absentee_ = nullptr;
  /// What the culprit did that Hopper's units do not allow, or null.
  const char *deed_ = nullptr;
};

} // namespace kc::detail
