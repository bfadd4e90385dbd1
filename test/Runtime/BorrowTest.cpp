#include "Kernels.h"

namespace kc::test {
namespace {

TEST(Borrow, UsesTheOwnersMemoryAndLeavesItAlone) {
  Stream stream = Device::open().new_stream();
  auto a = stream.upload(counting(200), 10, 20), out = stream.zeros<unsigned>(10, 20);
  const MemoryUse before = stream.device().memory();
  {
    const unsigned *input = address_of(a);
    auto borrowed = stream.unsafe_borrow(address_of(out), 10, 20);
    stream.launch<mix>(cover(200), stream.unsafe_borrow(input, 10, 20), a, borrowed);
    EXPECT_ERROR(alias, "overlaps", stream.launch<mix>(cover(200), out, a, borrowed));
  }
  EXPECT_EQ(stream.device().memory().in_use, before.in_use);
  EXPECT_EQ(stream.device().memory().cached, before.cached);
  stream.device().trim_memory();
  auto later = stream.zeros<unsigned>(10, 20);
  EXPECT_EQ(stream.download(out)[199], 4 * 199U);
  EXPECT_ERROR(contract, "at a null pointer", stream.unsafe_borrow<int>(nullptr, 1));
}

TEST(Borrow, RunsOnCudasDefaultStream) {
  const Device device = Device::open();
  if (!device.is_gpu()) {
    EXPECT_ERROR(device, "cannot borrow a CUDA stream", device.unsafe_borrow_stream(nullptr));
    return;
  }
  Stream own = device.new_stream();
  auto a = own.upload(counting(200), 10, 20), out = own.zeros<unsigned>(10, 20);
  Stream borrowed = device.unsafe_borrow_stream(nullptr);
  borrowed.launch<mix>(cover(200), a, a, out);
  EXPECT_EQ(own.download(out)[199], 4 * 199U);
}

TEST(Lend, GivesAddressesAndOrdersTheWork) {
  const Device device = Device::open();
  Stream producer = device.new_stream(), lent = device.new_stream(), consumer = device.new_stream();
  constexpr Index rows = 1000, columns = 2000;
  auto a = producer.upload(counting(rows * columns), rows, columns);
  auto mixed = producer.zeros<unsigned>(rows, columns), out = lent.zeros<unsigned>(rows, columns);
  producer.launch<mix>(cover(rows * columns), a, a, mixed);

  // Borrowed tensors have no history, so only the loan orders this copy.
  lent.unsafe_lend(
      [&](CUstream_st *cuda_stream, auto *from, auto *to) {
        static_assert(std::is_same_v<decltype(from), const unsigned *>);
        static_assert(std::is_same_v<decltype(to), unsigned *>);
        EXPECT_EQ(from, address_of(mixed) + columns);
        EXPECT_EQ(cuda_stream != nullptr, device.is_gpu());
        Stream other = cuda_stream ? device.unsafe_borrow_stream(cuda_stream) : device.new_stream();
        const Index count = (rows - 1) * columns;
        other.copy(other.unsafe_borrow(from, count), other.unsafe_borrow(to, count));
      },
      std::as_const(mixed).slice(1, rows), out);
  producer.fill(mixed, 0);
  const std::vector<unsigned> got = consumer.download(out);
  EXPECT_EQ(got[0], 4 * columns);
  EXPECT_EQ(got[(rows - 1) * columns - 1], 4 * (rows * columns - 1));
}

TEST(Lend, RefusesWhatALaunchWould) {
  Stream stream = Device::open().new_stream();
  const auto never = [](auto...) { ADD_FAILURE(); };
  EXPECT_ERROR(moved, "moved from", stream.unsafe_lend(never, Tensor<int>()));
  EXPECT_ERROR(device, "cannot lend a tensor of cpu:1",
               stream.unsafe_lend(never, Device::cpu(1).new_stream().zeros<int>(1)));
  EXPECT_ERROR(contract, "cannot be lent", stream.capture([&] { stream.unsafe_lend(never); }));

  auto t = stream.full(7, 1);
  EXPECT_THROW(stream.unsafe_lend([](auto...) { throw std::bad_alloc(); }, t), std::bad_alloc);
  EXPECT_EQ(stream.download(t)[0], 7);
}

} // namespace
} // namespace kc::test
