// Barriers, warps and faults on the CPU device.

#include "Kernels.h"

namespace kc::test {
namespace {

struct Arguments {
  abi::SliceData<1> out;
  int mode;
};

template <Body Function, bool Cooperative = true> void kernel(DisjointSlice<int> out, int mode) {
  KC_STUB(.name = "kernel", .params = {"out", "mode"},
          .cpu = {{nullptr, Function, 0, 0, 0, 4096, 0, 0, Cooperative}},
          .sites = {{"kernel", "k.cpp", "", 10, abi::Fault::divergence},
                    {"kernel", "k.cpp", "", 11, abi::Fault::divergence},
                    {"kernel", "k.cpp", "'in'", 12, abi::Fault::index},
                    {"kernel", "k.cpp", "assertion 'n > 0' failed", 13, abi::Fault::trap},
                    {"kernel", "k.cpp", "the lanes disagree", 14, abi::Fault::claim}},
          .domain = 3);
  stub(out, mode);
}

struct CpuDevice : testing::Test {
  template <auto K> std::vector<int> run(Config shape, int mode = 0) {
    stream.launch<K>(shape, out, mode);
    return stream.download(out);
  }

  Stream stream = Device::cpu().new_stream();
  Tensor<int> out = stream.zeros<int>(4096);
};

void count_positions(const void *arguments, abi::Thread *thread) {
  Index position = 0;
  for (int axis = 0; axis < 3; ++axis)
    position = (position * thread->shape.grid[axis] + thread->block_idx[axis]) *
                   thread->shape.block[axis] +
               thread->thread_idx[axis];
  ++at<int>(static_cast<const Arguments *>(arguments)->out, position);
}

TEST_F(CpuDevice, RunsEveryThreadOnce) {
  const Config shape{{4, 8, 2}, {2, 8, 4}};
  EXPECT_EQ((run<kernel<count_positions, false>>(shape)), std::vector(4096, 1));
  EXPECT_EQ((run<kernel<count_positions, true>>(shape)), std::vector(4096, 2));
}

void tree_sum(const void *arguments, abi::Thread *thread) {
  auto *shared = static_cast<int *>(thread->shared);
  const int t = thread->thread_idx[0];
  shared[t] = static_cast<int>(index_1d(*thread));
  int odd = kc_cpu_barrier(thread, 0, t % 2);
  for (int half = thread->shape.block[0] / 2; half > 0; half /= 2) {
    if (t < half)
      shared[t] += shared[t + half];
    odd += kc_cpu_barrier(thread, 1, 0);
  }
  at<int>(static_cast<const Arguments *>(arguments)->out, index_1d(*thread)) = shared[0] + odd;
}

TEST_F(CpuDevice, BarriersOrderSharedMemoryAndCountVotes) {
  const auto sums = run<kernel<tree_sum>>({{4}, {1024}});
  for (int i = 0; i < 4096; ++i)
    ASSERT_EQ(sums[i], i / 1024 * 1024 * 1024 + 1023 * 512 + 512) << i;
}

void butterflies(const void *arguments, abi::Thread *thread) {
  const int t = thread->thread_idx[0];
  int sum = 0;
  // Warps take different numbers of turns.
  for (int round = 0; round < 1 + t / 32 * 20; ++round) {
    sum = t;
    for (int mask = 16; mask > 0; mask /= 2)
      sum += static_cast<const int *>(kc_cpu_warp_gather(thread, 0, &sum, 4))[t % 32 ^ mask];
  }
  kc_cpu_barrier(thread, 1, 0);
  at<int>(static_cast<const Arguments *>(arguments)->out, t) = sum;
}

TEST_F(CpuDevice, WarpsGather) {
  const auto sums = run<kernel<butterflies>>({{1}, {96}});
  for (int t = 0; t < 96; ++t)
    ASSERT_EQ(sums[t], t / 32 * 32 * 32 + 31 * 16) << t;
}

void first_warp_polls(const void *arguments, abi::Thread *thread) {
  int &flag = at<int>(static_cast<const Arguments *>(arguments)->out, 0);
  if (thread->thread_idx[0] >= 32)
    flag = 1;
  else
    while (*static_cast<const int *>(kc_cpu_warp_gather(thread, 0, &flag, 4)) == 0) {
    }
}

TEST_F(CpuDevice, AWarpThatPollsLetsOthersRun) {
  EXPECT_EQ(run<kernel<first_warp_polls>>({{1}, {64}})[0], 1);
}

enum Mode : std::uint8_t { returns, other_barrier, half_a_warp, bad_index, assertion, claim };

void misbehave(const void *arguments, abi::Thread *thread) {
  const int mode = static_cast<const Arguments *>(arguments)->mode;
  const bool odd_one = thread->block_idx[0] == 5 && thread->thread_idx[0] == 40;
  if (odd_one && mode >= bad_index)
    kc_cpu_fail(thread, 2 + mode - bad_index, 10, 7);
  if (mode == half_a_warp && !odd_one)
    kc_cpu_warp_gather(thread, 1, &mode, 4);
  if (mode < bad_index && !(odd_one && mode == returns))
    kc_cpu_barrier(thread, odd_one && mode == other_barrier ? 1 : 0, 0);
}

TEST_F(CpuDevice, ReportsFaultsAndGoesOn) {
  const Config shape{{9}, {64}};
  EXPECT_ERROR(trap,
               "k.cpp:10: kernel 'kernel': thread [0, 0, 0] of block [5, 0, 0] waits at this "
               "barrier, but thread [40, 0, 0] has returned",
               run<kernel<misbehave>>(shape, returns));
  EXPECT_ERROR(trap, "thread [40, 0, 0] waits at the barrier at k.cpp:11",
               run<kernel<misbehave>>(shape, other_barrier));
  EXPECT_ERROR(trap, "waits at this warp collective, but thread [40, 0, 0] waits at the barrier",
               run<kernel<misbehave>>(shape, half_a_warp));
  const char *outside = "k.cpp:12: kernel 'kernel': index 10 is outside 'in', whose extent is 7, "
                        "in thread [40, 0, 0] of block [5, 0, 0]";
  EXPECT_ERROR(bounds, outside, run<kernel<misbehave, true>>(shape, bad_index));
  EXPECT_ERROR(bounds, outside, run<kernel<misbehave, false>>(shape, bad_index));
  EXPECT_ERROR(trap, "k.cpp:13: kernel 'kernel': assertion 'n > 0' failed",
               run<kernel<misbehave>>(shape, assertion));
  EXPECT_ERROR(
      trap,
      "k.cpp:14: kernel 'kernel': the lanes disagree; kernelc is at fault; please report this",
      run<kernel<misbehave>>(shape, claim));
  EXPECT_EQ(run<kernel<tree_sum>>({{1}, {4}})[0], 6 + 2);
}

TEST_F(CpuDevice, AFaultReachesTheStreamsThatDependOnIt) {
  Stream reader = stream.device().new_stream(), unrelated = stream.device().new_stream();
  stream.launch<kernel<misbehave>>(Config{{9}, {64}}, out, bad_index);
  unrelated.sync();
  EXPECT_ERROR(bounds, "index 10", reader.download(out));
  EXPECT_ERROR(bounds, "index 10", stream.device().sync());
  stream.sync();
}

TEST_F(CpuDevice, AnUnreportedFaultDiesWithItsStream) {
  stream.device().new_stream().launch<kernel<misbehave>>(Config{{9}, {64}}, out, bad_index);
  EXPECT_NO_THROW(stream.device().new_stream().sync());
}

} // namespace
} // namespace kc::test
