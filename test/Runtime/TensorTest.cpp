// Views, copies and memory.

#include "Kernels.h"

#include <array>
#include <span>

namespace kc::test {
namespace {

using List = std::vector<unsigned>;

struct Tensors : testing::Test {
  Device device = Device::open();
  Stream stream = device.new_stream();
};

static_assert(!std::is_copy_constructible_v<Tensor<float>>);
static_assert(std::is_convertible_v<Tensor<float> &, DisjointSlice<float>>);
static_assert(std::is_convertible_v<const Tensor<float> &, Slice<float>>);
static_assert(!std::is_convertible_v<const Tensor<float> &, DisjointSlice<float>>);
using ConstView = decltype(std::declval<const Tensor<float> &>().slice(0, 1));
static_assert(std::is_convertible_v<ConstView, const Tensor<float> &>);
static_assert(!std::is_convertible_v<ConstView &, DisjointSlice<float>>);
static_assert(!std::is_constructible_v<Tensor<float>, ConstView>);

TEST_F(Tensors, ViewsSelectElements) {
  auto t = stream.upload(counting(12), 3, 4);
  EXPECT_EQ(stream.download(t.slice(1, 2)), (List{4, 5, 6, 7}));
  EXPECT_EQ(stream.download(t.slice(1, 1, 3)), (List{1, 2, 5, 6, 9, 10}));
  EXPECT_EQ(stream.download(t.permute(1, 0).slice(2, 4)), (List{2, 6, 10, 3, 7, 11}));
  EXPECT_EQ(stream.download(std::as_const(t).step(1, 3).step(0, 2)), (List{0, 3, 8, 11}));
  EXPECT_EQ(stream.download(t.view(2, 3, 1, 2).permute(3, 2, 1, 0)),
            (List{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}));
  EXPECT_EQ(stream.download(t.slice(1, 0, 1).broadcast(1, 2)), (List{0, 0, 4, 4, 8, 8}));
  EXPECT_EQ(stream.download(t.slice(3, 3)), List{});
  EXPECT_FALSE(t.permute(1, 0).is_contiguous());
  EXPECT_EQ(t.permute(1, 0).stride(1), 4);

  const auto last_row = t.slice(2, 3);
  t = stream.zeros<unsigned>(3, 4);
  EXPECT_EQ(stream.download(last_row), (List{8, 9, 10, 11}));
}

TEST_F(Tensors, RefuseBadShapes) {
  auto t = stream.zeros<float>(3, 4);
  EXPECT_ERROR(bounds, "[2, 5) is outside axis 1 of a tensor, whose extent is 4", t.slice(1, 2, 5));
  EXPECT_ERROR(bounds, "[2, 1)", t.slice(2, 1));
  EXPECT_ERROR(bounds, "rank 2 has no axis 2", t.extent(2));
  EXPECT_ERROR(contract, "names axis 1 twice", t.permute(1, 1));
  EXPECT_ERROR(contract, "it has 12 elements, not 10", t.view(5, 2));
  EXPECT_ERROR(contract, "clone it first", t.permute(1, 0).view(12));
  EXPECT_ERROR(contract, "at least 1, not 0", t.step(0, 0));
  EXPECT_ERROR(contract, "only an axis of extent 1", t.broadcast(0, 5));
  EXPECT_ERROR(contract, "extents [2, -1]", stream.zeros<float>(2, -1));
  EXPECT_ERROR(contract, "cannot copy 5 elements", stream.upload(counting(5), 2, 3));
  EXPECT_ERROR(contract, "[3, 4] to one of [4, 3]", stream.copy(t, stream.zeros<float>(4, 3)));
  EXPECT_ERROR(alias, "overlap", stream.copy(t.slice(0, 2), t.slice(1, 3)));
  EXPECT_ERROR(alias, "overlaps itself", stream.fill(t.slice(0, 1).broadcast(0, 2), 1));
  const auto taken = std::move(t);
  EXPECT_FALSE(t.has_storage()); // NOLINT(bugprone-use-after-move)
  EXPECT_ERROR(moved, "moved from", stream.download(t));
  EXPECT_ERROR(moved, "moved from", t.slice(0, 0));
}

template <std::size_t Size> void fill_and_transpose(Stream &stream) {
  using Element = std::array<unsigned char, Size>;
  std::vector<Element> host(35);
  for (std::size_t i = 0; i < 35 * Size; ++i)
    host[i / Size][i % Size] = static_cast<unsigned char>(i * 7);
  auto t = stream.template allocate<Element>(7, 5);
  stream.copy(host, t.permute(1, 0));
  stream.fill(t.slice(1, 2, 3), host[1]);
  stream.fill(t.slice(6, 7), host[2]);
  const auto got = stream.download(t);
  for (std::size_t i = 0; i < 35; ++i)
    ASSERT_EQ(got[i], host[i / 5 == 6 ? 2 : i % 5 == 2 ? 1 : i % 5 * 7 + i / 5]) << Size;
}

TEST_F(Tensors, HoldElementsOfAnySize) {
  [&]<std::size_t... Size>(std::index_sequence<Size...>) {
    (fill_and_transpose<Size>(stream), ...);
  }(std::index_sequence<1, 2, 4, 8, 16, 3, 24>());
  const std::vector<bool> flags{true, false, true};
  EXPECT_EQ(stream.download(stream.upload(flags)), flags);
  EXPECT_EQ(stream.download(stream.upload<unsigned>({3})), List{3});
  const unsigned plain[] = {4, 5};
  EXPECT_EQ(stream.download(stream.upload(std::span(plain))), (List{4, 5}));
}

TEST_F(Tensors, LargeCopiesGoInPieces) {
  const List host = counting(2'500'001);
  const auto t = stream.upload(host);
  EXPECT_TRUE(stream.download(t) == host);
  List into(host.size());
  stream.download(t, into);
  EXPECT_TRUE(into == host);
  EXPECT_ERROR(contract, "[2500001] into 5 elements", stream.download(t, std::span(into).first(5)));
}

TEST_F(Tensors, CopyBetweenDevices) {
  Stream other = Device::cpu(1).new_stream();
  auto here = stream.upload(counting(6), 2, 3);
  auto there = other.clone(here.permute(1, 0));
  EXPECT_EQ(there.device(), Device::cpu(1));
  EXPECT_EQ(other.download(there), (List{0, 3, 1, 4, 2, 5}));
  other.fill(there.slice(0, 1), 9);
  stream.copy(there, here.permute(1, 0));
  other.fill(there, 0);
  EXPECT_EQ(stream.download(here), (List{9, 1, 2, 9, 4, 5}));
  EXPECT_ERROR(device, "belongs to cpu:1", stream.download(there));
  EXPECT_ERROR(device, "belongs to cpu:1", stream.copy(here.permute(1, 0), there));
}

TEST_F(Tensors, MemoryIsPooled) {
  device.trim_memory();
  const std::size_t before = device.memory().in_use;
  for (int round = 0; round < 100; ++round)
    EXPECT_EQ((stream.zeros<char>(1 << 20), device.memory().in_use), before + (1 << 20));
  EXPECT_EQ(device.memory().cached, 1U << 20);
  device.trim_memory();
  EXPECT_EQ(device.memory().cached, 0U);
}

TEST_F(Tensors, RunningOutOfMemoryIsSurvivable) {
  EXPECT_ERROR(out_of_memory, "cannot allocate 4.0 PiB", stream.zeros<float>(Index{1} << 50));
  EXPECT_ERROR(out_of_memory, "overflows", stream.zeros<float>(Index{1} << 40, Index{1} << 40));

  device.set_memory_limit(device.memory().in_use + 1000000);
  auto most = stream.zeros<char>(999999);
  EXPECT_ERROR(out_of_memory, "cannot allocate 1000 bytes", stream.zeros<char>(1000));
  most = {};
  EXPECT_EQ(stream.download(stream.full(7U, 1000)), List(1000, 7));
  device.set_memory_limit(SIZE_MAX);
}

TEST(Devices, NameWhatIsMissing) {
  EXPECT_ERROR(device, "cannot open gpu:31, as", Device::gpu(31));
  EXPECT_ERROR(device, "cannot open cpu:-1", Device::cpu(-1));

  const char *setting = std::getenv("KC_DEVICE");
  const std::string kept = setting ? setting : "";
  setenv("KC_DEVICE", "cpu:2", 1);
  EXPECT_STREQ(Device::open().name(), "cpu:2");
  for (const char *malformed : {"tpu", "gpu:", "gpu:1x"}) {
    setenv("KC_DEVICE", malformed, 1);
    EXPECT_ERROR(device, "must be cpu, gpu or gpu:N", Device::open());
  }
  setenv("KC_DEVICE", kept.c_str(), 1);
}

} // namespace
} // namespace kc::test
