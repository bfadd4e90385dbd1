// The CPU device's model of Hopper shows each missing wait.

#include "Kernels.h"

#include <cmath>

namespace kc::test {
namespace {

/// A row of 32 floats is one box of 128 bytes, which at offset 0 no swizzle disturbs.
constexpr int width = 32;
constexpr abi::TensorMap maps[] = {{0, {width}}, {1, {width}}};
constexpr std::int32_t origin[] = {0};

struct Arguments {
  abi::SliceData<1> in, out;
  int mode;
};

template <Body Function, bool Sanitized>
void kernel(Slice<float> in, DisjointSlice<float> out, int mode) {
  KC_STUB(.name = "kernel", .params = {"in", "out", "mode"},
          .cpu = {{.symbol = nullptr,
                   .run = Function,
                   .dense = 0,
                   .aligned = 0,
                   .threads = 0,
                   .shared_bytes = 16384,
                   .dynamic_shared_bytes = 0,
                   .local_bytes = 0,
                   .cooperative = 1,
                   .sanitized = Sanitized,
                   .tensor_maps = {maps, 2},
                   .form = abi::Form::tma}},
          .sites = {{"kernel", "k.cpp", "", 10, abi::Fault::divergence}});
  stub(in, out, mode);
}

enum Fault : std::uint8_t {
  none,
  no_wait,
  early_wait,
  too_many_bytes,
  reuse,
  misaligned,
  no_fence
};

struct HopperModel : testing::Test {
  template <Body Function, bool Sanitized = false>
  std::vector<float> run(int threads, Fault fault) {
    auto out = stream.full(-1.0F, width);
    stream.launch<kernel<Function, Sanitized>>(
        Config{{1}, {threads}}, stream.upload(counting<float>(width - 4)), out, fault);
    return stream.download(out);
  }

  Stream stream = Device::cpu().new_stream();
};

void load(const void *erased, abi::Thread *thread) {
  const auto &arguments = *static_cast<const Arguments *>(erased);
  auto *box = static_cast<float *>(thread->shared);
  void *barrier = box + width;
  kc_cpu_mbarrier_init(thread, barrier, 1);
  kc_cpu_mbarrier_arrive(thread, barrier, -1,
                         4 * width + (arguments.mode == too_many_bytes ? 4 : 0));
  kc_cpu_tensor_load(thread, 0, 0, origin, box, barrier, 0);
  if (arguments.mode != no_wait)
    kc_cpu_mbarrier_wait(thread, 0, barrier, arguments.mode == early_wait ? 1 : 0);
  std::copy_n(box, width, static_cast<float *>(arguments.out.data));
}

TEST_F(HopperModel, ALoadArrivesAtItsWait) {
  std::vector<float> padded = counting<float>(width - 4);
  padded.resize(width);
  EXPECT_EQ(run<load>(1, none), padded);
  EXPECT_TRUE(std::isnan(run<load>(1, no_wait)[3]));
  EXPECT_TRUE(std::isnan(run<load>(1, early_wait)[3]));
}

TEST_F(HopperModel, AWaitThatCannotEndIsAnError) {
  EXPECT_ERROR(trap,
               "k.cpp:10: kernel 'kernel': thread [0, 0, 0] of block [0, 0, 0] waits at a "
               "barrier that nothing will complete",
               run<load>(1, too_many_bytes));
}

void store(const void *erased, abi::Thread *thread) {
  const int mode = static_cast<const Arguments *>(erased)->mode;
  auto *box = static_cast<float *>(thread->shared);
  std::fill_n(box, width, 5);
  const std::int32_t start = mode == misaligned ? 2 : 0;
  kc_cpu_tensor_store(thread, 0, 1, &start, box, 1);
  if (mode == reuse)
    std::fill_n(box, width, 6);
  kc_cpu_tensor_wait(thread, mode == early_wait ? 1 : 0);
}

TEST_F(HopperModel, AStoreReadsAtItsWait) {
  EXPECT_EQ(run<store>(1, none), std::vector(width, 5.0F));
  EXPECT_EQ(run<store>(1, reuse), std::vector(width, 6.0F));
  EXPECT_EQ(run<store>(1, early_wait), std::vector(width, -1.0F));
}

void store_watched(const void *erased, abi::Thread *thread) {
  auto *box = static_cast<float *>(thread->shared);
  std::fill_n(box, width, 5);
  kc_cpu_sanitize_access(thread, 0, "box", box, sizeof(float) * width,
                         abi::touch::writes | abi::touch::shared, 0, 0, 0, 0, 0, 0);
  if (static_cast<const Arguments *>(erased)->mode != no_fence)
    kc_cpu_proxy_fence(thread);
  kc_cpu_tensor_store(thread, 0, 1, origin, box, 1);
  kc_cpu_tensor_wait(thread, 0);
}

TEST_F(HopperModel, TheSanitizerWantsAProxyFence) {
  EXPECT_EQ((run<store_watched, true>(1, none)), std::vector(width, 5.0F));
  EXPECT_ERROR(race, "with no proxy fence between", (run<store_watched, true>(1, no_fence)));
}

TEST_F(HopperModel, ACopyMustBeAligned) {
  EXPECT_ERROR(trap, "starts a copy that is not aligned", run<store>(1, misaligned));
}

/// Adds a product of 64x8 twos and 8x8 twos to a sum of ones.
void multiply(const void *erased, abi::Thread *thread) {
  const auto &arguments = *static_cast<const Arguments *>(erased);
  constexpr int floats = 64 * 8;
  auto *operands = static_cast<float *>(thread->shared);
  std::fill_n(operands, floats, 2);
  kc_cpu_barrier(thread, 0, 0);
  // Rows of 32 bytes, in groups that are 256 apart.
  constexpr std::uint64_t descriptor = std::uint64_t{3} << 62 | std::uint64_t{256 / 16} << 32;
  const abi::WarpgroupProduct product{abi::Scalar::f32, abi::Scalar::f32, 0, 0, 1, 4, 1};
  const abi::WarpgroupStep step{descriptor, descriptor, {}};
  std::uint32_t sums[4];
  std::fill_n(sums, 4, __builtin_bit_cast(std::uint32_t, 1.0F));
  kc_cpu_warpgroup_mma(thread, 0, &product, &step, sums);
  if (arguments.mode == reuse)
    std::fill_n(operands, floats, 3);
  if (arguments.mode != no_wait)
    kc_cpu_warpgroup_wait(thread, 0, arguments.mode == early_wait ? 1 : 0, sums, 4);
  if (thread->thread_idx[0] == 0)
    std::memcpy(arguments.out.data, sums, sizeof sums);
}

TEST_F(HopperModel, AProductReadsAndFinishesAtItsWait) {
  EXPECT_EQ(run<multiply>(128, none)[0], 1 + 8 * 2 * 2);
  EXPECT_EQ(run<multiply>(128, reuse)[0], 1 + 8 * 3 * 3);
  EXPECT_TRUE(std::isnan(run<multiply>(128, no_wait)[0]));
  EXPECT_TRUE(std::isnan(run<multiply>(128, early_wait)[0]));
}

} // namespace
} // namespace kc::test
