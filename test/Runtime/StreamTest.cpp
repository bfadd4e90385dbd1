// Order among streams, events, pinned buffers and graphs. A gate holds one stream back, so that
// what must wait for it, and what must not, is certain.

#include "Kernels.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace kc::test {
namespace {

using List = std::vector<unsigned>;

/// Whether the stream is still busy after ample time for its work.
bool is_held(Stream &stream) {
  const Event end = stream.record();
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return !end.has_happened();
}

struct Order : testing::Test {
  Order() { slow.sync(); }

  Stream slow = Device::cpu().new_stream(), fast = Device::cpu().new_stream();
  Tensor<unsigned, 2> x = slow.full(1U, 1, 4), y = slow.zeros<unsigned>(1, 4),
                      z = slow.zeros<unsigned>(1, 4);
};

TEST_F(Order, ReadersOverlap) {
  const Gate gate(slow);
  slow.launch<mix>(cover(4), x, x, y);
  fast.launch<mix>(cover(4), x, x, z);
  EXPECT_EQ(fast.download(z), List(4, 4));
}

TEST_F(Order, AReaderWaitsForTheWriter) {
  const Gate gate(slow);
  slow.launch<mix>(cover(4), x, x, y);
  fast.launch<mix>(cover(4), y, x, z);
  EXPECT_TRUE(is_held(fast));
  gate.open();
  EXPECT_EQ(fast.download(z), List(4, 13));
}

TEST_F(Order, AWriterWaitsForTheReaders) {
  const Gate gate(slow);
  slow.launch<mix>(cover(4), x, x, y);
  fast.fill(x, 100);
  EXPECT_TRUE(is_held(fast));
  gate.open();
  EXPECT_EQ(fast.download(y), List(4, 4));
}

TEST_F(Order, FreedMemoryOutlivesItsWork) {
  const Gate gate(slow);
  slow.launch<mix>(cover(4), x, slow.upload(List{1, 2, 3, 4}, 1, 4), y);
  x = {};
  std::vector<Tensor<unsigned, 2>> others;
  for (int i = 0; i < 100; ++i)
    others.push_back(fast.full(9U, 1, 4));
  gate.open();
  EXPECT_EQ(slow.download(y), (List{4, 5, 6, 7}));
}

TEST_F(Order, AStreamWaitsForAnEventOfAnyDevice) {
  Stream other = Device::cpu(1).new_stream();
  const Gate gate(slow);
  const Event event = slow.record();
  other.wait(event);
  EXPECT_TRUE(is_held(other));
  EXPECT_FALSE(event.has_happened());
  gate.open();
  other.sync();
  EXPECT_TRUE(event.has_happened());
  EXPECT_ERROR(device, "cannot time an event of cpu:1", other.record().seconds_since(event));
}

TEST_F(Order, TheHostWaitsForCopiesOfPinnedMemory) {
  Pinned<unsigned> source(slow.device(), 4), result(slow.device(), 4);
  std::ranges::fill(source.write(), 5);
  const Gate gate(slow);
  slow.copy(source, x);
  slow.copy(x, result);
  EXPECT_EQ(source.read()[3], 5U);
  const std::jthread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    gate.open();
  });
  source.write()[3] = 6;
  EXPECT_EQ(result.read()[3], 5U);
}

struct Streams : testing::Test {
  Device device = Device::open();
  Stream stream = device.new_stream(), second = device.new_stream();
  Tensor<unsigned, 2> x = stream.upload(counting(6), 2, 3), y = stream.zeros<unsigned>(2, 3);
};

TEST_F(Streams, EventsMeasureTime) {
  const Event start = stream.record();
  start.sync();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  second.wait(start);
  const double seconds = second.record().seconds_since(start);
  EXPECT_TRUE(seconds > 0.019 && seconds < 10) << seconds;
}

TEST_F(Streams, PinnedMemoryIsNotCopiedWhileLent) {
  Pinned<unsigned> buffer(device, 6);
  {
    const auto lent = buffer.write();
    EXPECT_ERROR(alias, "copied from while the result of its write() exists",
                 stream.upload(buffer));
    EXPECT_ERROR(bounds, "index 6", lent[6]);
  }
  {
    const auto lent = buffer.read();
    EXPECT_EQ(stream.download(stream.upload(buffer)), List(6, 0));
    EXPECT_ERROR(alias, "copied to while the result of its read() exists", stream.copy(x, buffer));
  }
  stream.copy(x.permute(1, 0), buffer);
  second.copy(buffer, y);
  buffer = {};
  EXPECT_EQ(stream.download(y), (List{0, 3, 1, 4, 2, 5}));
}

TEST_F(Streams, GraphsReplayOnAnyStream) {
  const Graph graph = stream.capture([&] {
    auto ones = stream.upload(List(6, 1), 2, 3);
    stream.launch<mix>(cover(6), x, ones, y);
    stream.copy(y.permute(1, 0), x.view(3, 2));
  });
  EXPECT_EQ(stream.download(y), List(6, 0));
  // These would take the memory of `ones` if the graph did not keep it.
  const auto scribble = stream.upload(List(6, 77));
  graph.replay(second);
  EXPECT_EQ(stream.download(x), (List{1, 10, 4, 13, 7, 16}));
  stream.fill(x, 2);
  x = {};
  graph.replay(second);
  graph.replay(stream);
  EXPECT_EQ(second.download(y), List(6, 22));
  stream.capture([] {}).replay(stream);
  stream.sync();
}

TEST_F(Streams, ACaptureRefusesWhatItCannotRecord) {
  const auto capture = [&](auto work) { stream.capture(work); };
  EXPECT_ERROR(contract, "cannot synchronise while", capture([&] { stream.sync(); }));
  EXPECT_ERROR(contract, "cannot download while", capture([&] { stream.download(x); }));
  EXPECT_ERROR(contract, "cannot begin another", capture([&] { capture([] {}); }));
  EXPECT_ERROR(alias, "overlaps", capture([&] { stream.launch<mix>(cover(6), x, x, x); }));
  EXPECT_EQ(stream.download(x), counting(6));

  Pinned<unsigned> buffer(device, 6);
  const Graph graph = stream.capture([&] { stream.copy(x, buffer); });
  Stream other = Device::cpu(1).new_stream();
  EXPECT_ERROR(device, "cannot be replayed on cpu:1", graph.replay(other));
  EXPECT_ERROR(alias, "read() exists", buffer.read(), graph.replay(stream));
  graph.replay(stream);
  EXPECT_EQ(buffer.read()[5], 5U);
}

} // namespace
} // namespace kc::test
