// What only a GPU's backend does: contexts, special streams, peers, forms and faults.

#include "Gpu/Foreign.h"
#include "Owner.h"

#include <latch>
#include <set>
#include <thread>

namespace kc::test {
namespace {

using Gpu = OnGpu;
using Values = std::vector<unsigned>;

/// Sets `out` to `13 * value`, by way of scratch that is freed while its work may be under way.
void enqueue_with_scratch(Stream &stream, unsigned value, Tensor<unsigned, 2> &out) {
  const auto first = stream.full(value, out.extent(0), out.extent(1));
  auto second = stream.allocate<unsigned>(out.extent(0), out.extent(1));
  stream.launch<mix>(cover(out.size()), first, first, second);
  stream.launch<mix>(cover(out.size()), second, first, out);
}

cuda::Context *current_context() {
  cuda::Context *context = nullptr;
  EXPECT_EQ(cuda::driver.context_get(&context), cuda::Result::success);
  return context;
}

void use_everything(Device device) {
  Stream stream = device.new_stream(), legacy = device.unsafe_borrow_stream(nullptr),
         per_thread = device.unsafe_borrow_stream(per_thread_stream);
  auto out = stream.allocate<unsigned>(8, 8);
  for (Stream *each : {&stream, &legacy, &per_thread}) {
    each->capture([&] { enqueue_with_scratch(*each, 1, out); }).replay(*each);
    enqueue_with_scratch(*each, 2, out);
    each->record().sync();
    each->unsafe_lend([](CUstream_st *) { EXPECT_NE(current_context(), nullptr); });
    EXPECT_EQ(stream.download(out.permute(1, 0)), Values(64, 26));
  }
  device.trim_memory();
}

TEST_F(Gpu, LeavesTheThreadsContextAsItWas) {
  std::thread([] {
    use_everything(Device::gpu(Device::gpu_count() - 1));
    EXPECT_EQ(current_context(), nullptr);
    cuda::Context *chosen = nullptr;
    ASSERT_EQ(cuda::driver.context_retain(&chosen, 0), cuda::Result::success);
    ASSERT_EQ(cuda::driver.context_set(chosen), cuda::Result::success);
    use_everything(Device::gpu(Device::gpu_count() - 1));
    EXPECT_EQ(current_context(), chosen);
  }).join();
}

TEST_F(Gpu, FourThreadsKeepTheirScratchOnPerThreadStreams) {
  constexpr unsigned threads = 4, rounds = 25;
  // A real GPU must be kept busy for the threads' work to overlap.
  const Index columns = Device::gpu().properties().processors * 8, rows = columns;
  std::latch started(threads), finished(threads);
  std::set<const void *> states;
  std::mutex mutex;
  std::vector<std::jthread> workers;
  for (unsigned thread = 0; thread < threads; ++thread)
    workers.emplace_back([&, thread] {
      Stream stream = Device::gpu().unsafe_borrow_stream(per_thread_stream);
      std::vector<Tensor<unsigned, 2>> results;
      for (unsigned round = 0; round < rounds; ++round)
        results.push_back(stream.allocate<unsigned>(rows, columns));
      started.arrive_and_wait();
      for (unsigned round = 0; round < rounds; ++round) {
        enqueue_with_scratch(stream, thread * rounds + round, results[round]);
        std::this_thread::yield();
      }
      finished.arrive_and_wait();
      for (unsigned round = 0; round < rounds; ++round)
        EXPECT_TRUE(stream.download(results[round]) ==
                    Values(rows * columns, 13 * (thread * rounds + round)));
      const std::scoped_lock lock(mutex);
      states.insert(stream.state());
    });
  workers.clear();
  EXPECT_EQ(states.size(), threads) << "the threads should not take turns";
}

TEST_F(Gpu, AnyThreadMayUseAStreamThatBorrowsThePerThreadStream) {
  Stream stream = Device::gpu().unsafe_borrow_stream(per_thread_stream);
  auto out = stream.allocate<unsigned>(200, 200);
  for (unsigned value = 1; value <= 4; ++value)
    std::thread([&] { enqueue_with_scratch(stream, value, out); }).join();
  EXPECT_EQ(Device::gpu().new_stream().download(out), Values(out.size(), 13 * 4));
}

/// As with the streams of Python's libraries. The driver may give each the same handle.
TEST_F(Gpu, WorkOutlivesItsCudaStream) {
  Stream own = Device::gpu().new_stream();
  auto out = own.allocate<unsigned>(200, 200);
  std::vector<Stream> kept;
  for (unsigned value = 1; value <= 4; ++value) {
    const CudaStream cuda_stream;
    detail::let_outlive_cuda_stream(kept.emplace_back(cuda_stream.borrow()));
    enqueue_with_scratch(kept.back(), value, out);
  }
  EXPECT_EQ(own.download(out), Values(out.size(), 13 * 4));
  Device::gpu().sync();
  for (const Stream &stream : kept)
    --stream.state()->dormant_owners;
}

TEST_F(Gpu, CopiesAndWaitsBetweenTwoGpus) {
  if (Device::gpu_count() < 2)
    GTEST_SKIP() << "needs two GPUs";
  Stream first = Device::gpu(0).new_stream(), second = Device::gpu(1).new_stream();
  const auto a = first.upload(counting(200), 10, 20);
  auto there = first.allocate<unsigned>(10, 20), here = second.allocate<unsigned>(20, 10);
  first.launch<mix>(cover(200), a, a, there);
  const auto transposed = second.clone(there.permute(1, 0)), whole = second.clone(there);
  first.fill(there, 0);
  second.wait(first.record());
  second.launch<mix>(cover(200), transposed, whole.permute(1, 0), here);
  EXPECT_EQ(second.download(here)[1], 16 * 20U);
  EXPECT_ERROR(device, "gpu:0", second.launch<mix>(cover(200), a, a, there));
}

// Each entry stores its number in the first element.
#define STORE(number, more)                                                                        \
  ".visible .entry store_" #number "(.param .align 8 .b8 out[48]" more ") {\n"                     \
  ".reg .u64 %out; ld.param.u64 %out, [out]; st.global.u32 [%out], " #number "; ret; }\n"
#define HEADER ".version 7.0\n.target sm_75\n.address_size 64\n"

constexpr std::uint32_t much_shared = 200 * 1024;

abi::Entry gpu_entry(const char *symbol, std::uint32_t shared_bytes) {
  return {symbol, nullptr, 0, 0, 0, shared_bytes, shared_bytes, 0, 0};
}

void with_fallback(DisjointSlice<unsigned, 2> out) {
  KC_STUB(.name = "with_fallback", .params = {"out"}, .ptx = HEADER STORE(1, "") STORE(2, ""),
          .gpu = {gpu_entry("store_1", much_shared), gpu_entry("store_2", 60 * 1024)});
  stub(out);
}

void without_fallback(DisjointSlice<unsigned, 2> out) {
  KC_STUB(.name = "without_fallback", .params = {"out"}, .ptx = HEADER STORE(1, ""),
          .gpu = {gpu_entry("store_1", much_shared)});
  stub(out);
}

TEST_F(Gpu, TakesTheFormThatFitsInSharedMemory) {
  for (int ordinal = 0; ordinal < Device::gpu_count(); ++ordinal) {
    Stream stream = Device::gpu(ordinal).new_stream();
    const bool fits = stream.device().properties().max_shared_bytes >= int{much_shared};
    auto out = stream.zeros<unsigned>(1, 1);
    stream.launch<with_fallback>(cover(1), out);
    EXPECT_EQ(stream.download(out)[0], fits ? 1U : 2U);
    if (fits)
      stream.launch<without_fallback>(cover(1), out);
    else
      EXPECT_ERROR(contract, "needs 204800 bytes of shared memory",
                   stream.launch<without_fallback>(cover(1), out));
  }
}

void with_map(DisjointSlice<unsigned, 2> out) {
  static constexpr abi::TensorMap map{0, {8, 32}};
  static const abi::Entry mapped = [] {
    abi::Entry entry = gpu_entry("store_1", 0);
    entry.dense = entry.aligned = 1;
    entry.tensor_maps = {&map, 1};
    return entry;
  }();
  KC_STUB(.name = "with_map", .params = {"out"},
          .ptx = HEADER STORE(1, ", .param .align 64 .b8 map[128]") STORE(2, ""),
          .gpu = {mapped, gpu_entry("store_2", 0)});
  stub(out);
}

TEST_F(Gpu, MakesOnlyTensorMapsThatTheDriverTakes) {
  if (Device::gpu().properties().arch < 90)
    GTEST_SKIP() << "needs TMA";
  Stream stream = Device::gpu().new_stream();
  const auto form_for = [&](Tensor<unsigned, 2> out) {
    stream.launch<with_map>(cover(1), out);
    return stream.download(out)[0];
  };
  EXPECT_EQ(form_for(stream.zeros<unsigned>(16, 64)), 1U);
  EXPECT_EQ(form_for(stream.zeros<unsigned>(1, 7).slice(1, 0, 4)), 1U);
  EXPECT_EQ(form_for(stream.zeros<unsigned>(16, 63)), 2U);
  EXPECT_EQ(form_for(stream.zeros<unsigned>(16, 64).slice(1, 1, 33)), 2U);
}

void fail_check() {
  KC_STUB(.name = "fail_check", .ptx = HEADER R"(
.visible .global .u64 kc_fault_record;
.visible .entry fail_check() {
  .reg .u64 %record;
  ld.global.u64 %record, [kc_fault_record];
  st.u64 [%record], 1;  st.u64 [%record + 8], 12;  st.u64 [%record + 16], 10;
  membar.sys;
  trap;
})",
          .sites = {{"fail_check", "faulty.cpp", "'in'", 7, abi::Fault::index}});
  stub();
}

/// Exits with 0 if each of several waits describes the fault.
[[noreturn]] void fault_on_a_borrowed_stream() {
  Stream own = Device::gpu().new_stream(),
         stream = Device::gpu().unsafe_borrow_stream(per_thread_stream);
  const char *message = "faulty.cpp:7: kernel 'fail_check': index 12 is outside 'in'";
  stream.launch<fail_check>(Grid{1});
  std::_Exit(throws(Errc::bounds, message, [&] { stream.sync(); }) &&
                     throws(Errc::bounds, message, [&] { own.sync(); })
                 ? 0
                 : 1);
}

TEST_F(Gpu, AFaultIsDescribedFromThenOn) {
  // It ruins the context, so it gets a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fault_on_a_borrowed_stream(), testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace kc::test
