#include "Kernels.h"

namespace kc::test {
namespace {

unsigned *address_of(const Tensor<unsigned, 2> &tensor) {
  return reinterpret_cast<unsigned *>(detail::Internals::view(tensor).layout.data);
}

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

} // namespace
} // namespace kc::test
