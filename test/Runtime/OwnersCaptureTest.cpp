// Borrowed streams that their owner captures into CUDA graphs.

#include "Owner.h"

#include <chrono>
#include <optional>
#include <thread>

namespace kc::test {
namespace {

using Matrix = Tensor<unsigned, 2>;
using Values = std::vector<unsigned>;

constexpr Index rows = 64, columns = 256, size = rows * columns;

/// out = 13 * in, by way of a tensor that is gone on return.
void with_scratch(Stream &stream, const Matrix &in, Matrix &out) {
  auto scratch = stream.allocate<unsigned>(in.extent(0), in.extent(1));
  stream.launch<mix>(cover(in.size()), in, in, scratch);
  stream.launch<mix>(cover(in.size()), scratch, in, out);
}

class OwnersCapture : public OnGpu {
protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (IsSkipped())
      return;
    own.emplace(Device::gpu().new_stream());
    in = own->full(1U, rows, columns);
    out = own->zeros<unsigned>(rows, columns);
  }

  static std::size_t in_use() { return Device::gpu().memory().in_use; }
  /// The driver tells of a graph's end in its own time.
  static bool returns_to(std::size_t bytes) {
    for (int tries = 0; tries < 5000 && in_use() != bytes; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return in_use() == bytes;
  }

  std::optional<Stream> own;
  Matrix in, out;
};

TEST_F(OwnersCapture, SurvivesTheBorrowedStreamsEnd) {
  for (const auto kind : {CudaStream::blocking, CudaStream::non_blocking}) {
    const CudaStream cuda_stream(kind);
    own->fill(out, 0);
    own->sync();
    const auto as_in_the_manual = [&] {
      Stream stream = cuda_stream.borrow();
      const auto input = stream.unsafe_borrow(address_of(in), rows, columns);
      stream.launch<mix>(cover(size), input, input,
                         stream.unsafe_borrow(address_of(out), rows, columns));
    };
    const CudaGraph graph(cuda_stream.handle(), as_in_the_manual);
    EXPECT_EQ(own->download(out), Values(size, 0));
    graph.run(cuda_stream.handle());
    EXPECT_EQ(own->download(out), Values(size, 4));
    own->fill(in, 2);
    own->sync();
    as_in_the_manual();
    EXPECT_EQ(own->download(out), Values(size, 8));
    own->fill(in, 1);
  }
}

TEST_F(OwnersCapture, ComesAfterEarlierWorkOnAnyStream) {
  const CudaStream cuda_stream, elsewhere;
  std::optional<Stream> stream = cuda_stream.borrow();
  auto middle = own->allocate<unsigned>(rows, columns);
  with_scratch(*stream, in, middle);
  own->fill(in, 2);
  const CudaGraph graph(cuda_stream.handle(), [&] {
    stream->launch<mix>(cover(size), middle, in, out);
    stream.reset();
  });
  graph.run(elsewhere.handle());
  EXPECT_EQ(own->download(out), Values(size, 3 * 13 + 2));
}

TEST_F(OwnersCapture, LeavesOtherStreamsFree) {
  const CudaStream cuda_stream;
  Stream stream = cuda_stream.borrow();
  auto earlier = own->allocate<unsigned>(rows, columns);
  with_scratch(stream, in, earlier);
  const auto go_on = [&] {
    Stream other = Device::gpu().new_stream();
    EXPECT_EQ(other.download(earlier.permute(1, 0)), Values(size, 13));
    const Event start = other.record();
    other.capture([&] { other.fill(earlier, 13); }).replay(other);
    EXPECT_GE(other.record().seconds_since(start), 0);
    Device::gpu().sync();
    Device::gpu().trim_memory();
  };
  const CudaGraph graph(cuda_stream.handle(), [&] {
    with_scratch(stream, in, out);
    go_on();
    std::thread([&] { EXPECT_NO_THROW(go_on()); }).join();
  });
  graph.run(cuda_stream.handle());
  EXPECT_EQ(own->download(out), Values(size, 13));
}

TEST_F(OwnersCapture, RefusesWhatWouldRuinIt) {
  const CudaStream cuda_stream;
  Stream stream = cuda_stream.borrow();
  const Event event = own->record();
  const CudaGraph graph(cuda_stream.handle(), [&] {
    with_scratch(stream, in, out);
    const char *reason = "while its owner is capturing";
    EXPECT_ERROR(contract, reason, stream.sync());
    EXPECT_ERROR(contract, reason, stream.download(in));
    EXPECT_ERROR(contract, reason, stream.record());
    EXPECT_ERROR(contract, reason, stream.wait(event));
    EXPECT_ERROR(contract, reason, lazy(1).async_on(stream));
    EXPECT_ERROR(contract, "still being captured", own->download(out));
  });
  graph.launch(cuda_stream.handle());
  EXPECT_EQ(stream.download(out), Values(size, 13));
}

TEST_F(OwnersCapture, LeavesTheDefaultStreamAlone) {
  const CudaStream cuda_stream(CudaStream::blocking);
  Stream stream = cuda_stream.borrow(), legacy = Device::gpu().unsafe_borrow_stream(nullptr);
  auto earlier = own->allocate<unsigned>(rows, columns);
  with_scratch(legacy, in, earlier);
  const CudaGraph graph(cuda_stream.handle(), [&] {
    with_scratch(stream, in, out);
    EXPECT_ERROR(contract, "before the capture begins", with_scratch(stream, earlier, out));
  });
  graph.run(cuda_stream.handle());
  EXPECT_EQ(own->download(out), Values(size, 13));
  EXPECT_EQ(own->download(earlier), Values(size, 13));
}

TEST_F(OwnersCapture, OrdersItsBranches) {
  const CudaStream trunk, branch;
  const CudaGraph graph(trunk.handle(), [&] {
    branch.wait_for(trunk);
    Stream first = trunk.borrow(), second = branch.borrow();
    auto middle = first.allocate<unsigned>(rows, columns);
    with_scratch(first, in, middle);
    with_scratch(second, middle, out);
    first.fill(middle, 0);
    trunk.wait_for(branch);
  });
  graph.run(trunk.handle());
  EXPECT_EQ(own->download(out), Values(size, 13 * 13));
}

TEST_F(OwnersCapture, TakesUploadsLoansAndOurGraphs) {
  const CudaStream cuda_stream;
  Stream stream = cuda_stream.borrow();
  std::optional<Graph> ours = own->capture([&] { with_scratch(*own, in, out); });
  auto lent = own->zeros<unsigned>(rows, columns);
  const CudaGraph graph(cuda_stream.handle(), [&] {
    stream.copy(Values(size, 5), in);
    ours->replay(stream);
    stream.unsafe_lend(
        [&](CUstream_st *handle, const unsigned *from, unsigned *to) {
          call_driver("cuMemcpyAsync", to, from, size * sizeof(unsigned), handle);
        },
        std::as_const(out), lent);
  });
  // These would get the upload's pinned buffer and our graph's scratch, if they were free.
  ours.reset();
  const auto other = own->upload(Values(size, 7));
  own->sync();
  graph.run(cuda_stream.handle());
  EXPECT_EQ(own->download(lent), Values(size, 5 * 13));
  EXPECT_EQ(own->download(other), Values(size, 7));
}

TEST_F(OwnersCapture, OwnsItsTensorsUntilItsLastLaunchIsOver) {
  const CudaStream cuda_stream;
  Stream stream = cuda_stream.borrow();
  const std::size_t before = in_use(), bytes = size * sizeof(unsigned);
  {
    auto older = own->full(2U, rows, columns);
    const CudaGraph graph(cuda_stream.handle(), [&] { with_scratch(stream, older, out); });
    older = {};
    EXPECT_EQ(in_use(), before + 2 * bytes);
    Device::gpu().trim_memory();
    graph.launch(cuda_stream.handle());
  }
  const auto later = own->full(9U, rows, columns);
  EXPECT_EQ(stream.download(out), Values(size, 26));
  EXPECT_EQ(own->download(later), Values(size, 9));
  cuda_stream.sync();
  EXPECT_TRUE(returns_to(before + bytes));
}

TEST_F(OwnersCapture, AThousandDroppedGraphsLeaveMemoryFlat) {
  const CudaStream cuda_stream;
  const std::size_t before = in_use(), scratch_bytes = 1 << 20;
  std::size_t most = 0;
  for (unsigned round = 0; round < 1000; ++round) {
    {
      const CudaGraph graph(cuda_stream.handle(), [&] {
        Stream stream = cuda_stream.borrow();
        auto scratch = stream.allocate<unsigned>(scratch_bytes / sizeof(unsigned)).slice(0, size);
        stream.fill(scratch, round);
        stream.copy(scratch.view(rows, columns), out);
      });
      graph.run(cuda_stream.handle());
    }
    if (round == 0)
      Device::gpu().trim_memory();
    const MemoryUse use = Device::gpu().memory();
    most = std::max(most, use.in_use + use.cached - before);
  }
  std::printf("the graphs held at most %zu MiB, of 1000 MiB allocated\n", most >> 20);
  EXPECT_LT(most, 100 * scratch_bytes);
  EXPECT_EQ(own->download(out), Values(size, 999));
  EXPECT_TRUE(returns_to(before));
}

TEST_F(OwnersCapture, WorksOnThePerThreadStream) {
  const CudaGraph graph(per_thread_stream, [&] {
    Stream stream = Device::gpu().unsafe_borrow_stream(per_thread_stream);
    with_scratch(stream, in, out);
  });
  graph.run(per_thread_stream);
  EXPECT_EQ(own->download(out), Values(size, 13));
}

} // namespace
} // namespace kc::test
