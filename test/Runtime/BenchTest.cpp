#include "Kernels.h"

#include <chrono>
#include <thread>

namespace kc::test {
namespace {

TEST(Bench, RunsTheWorkForEachRound) {
  Stream stream = Device::open().new_stream();
  auto a = stream.upload(counting(200), 10, 20), out = stream.zeros<unsigned>(10, 20);
  const std::size_t in_use = stream.device().memory().in_use;
  int calls = 0;
  const auto work = [&] {
    ++calls;
    stream.launch<mix>(cover(200), a, a, out);
  };
  const Timing timing = bench(stream, work, {.rounds = 7, .warm_up = 2});
  EXPECT_EQ(calls, 9);
  EXPECT_EQ(stream.download(out)[199], 4 * 199U);
  EXPECT_EQ(stream.device().memory().in_use, in_use);
  EXPECT_EQ(timing.rounds, 7);
  EXPECT_GT(timing.min, 0);
  EXPECT_LE(timing.min, timing.median);
  EXPECT_EQ(timing.flushed_l2, stream.device().is_gpu());
  EXPECT_TRUE(std::string(timing.machine).starts_with(stream.device().properties().model));
  EXPECT_FALSE(bench(stream, work, {.rounds = 1, .flush_l2 = false}).flushed_l2);
}

// A sleep has a least length on any machine, so these bounds do not depend on its speed.
TEST(Bench, TakesTheMedianOfTheTimedRounds) {
  Stream stream = Device::cpu().new_stream();
  const int milliseconds[] = {0, 0, 0, 20, 2, 20};
  int round = 0;
  const auto work = [&] {
    stream.sync(); // The first event has happened.
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds[round++]));
  };
  const Timing timing = bench(stream, work, {.rounds = 3, .warm_up = 3});
  EXPECT_GE(timing.min, 0.002);
  EXPECT_GE(timing.median, 0.020);
  EXPECT_GT(timing.spread, 0);
}

TEST(Bench, PrintsOneLine) {
  testing::internal::CaptureStdout();
  Timing{12.5e-6, 12e-6, 0.031, 50, true, "a card"}.print("sum");
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "sum: 12.50 us, spread 3.1% (median of 50, L2 flushed; a card)\n");
}

TEST(Bench, RefusesWrongUse) {
  Stream stream = Device::open().new_stream();
  const auto nothing = [] {};
  EXPECT_ERROR(contract, "but has 0 and 10", bench(stream, nothing, {.rounds = 0}));
  EXPECT_ERROR(contract, "but has 100 and -1", bench(stream, nothing, {.warm_up = -1}));
  EXPECT_ERROR(contract, "cannot be timed", stream.capture([&] { bench(stream, nothing); }));
}

} // namespace
} // namespace kc::test
