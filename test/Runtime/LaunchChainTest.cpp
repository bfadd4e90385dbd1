// Where a launch waits for the one before it, by what is known of the work in flight.

#include "Gpu/LaunchChain.h"
#include "Owner.h"

#include <algorithm>
#include <optional>

namespace kc::test {
namespace {

using Matrix = Tensor<unsigned, 2>;
using Points = std::vector<unsigned>;

/// It reads `first`, then `second`, and then stores.
constexpr std::uint64_t wait_points[] = {0, 2, 4};
constexpr unsigned not_early = 0, before_first = 1, before_second = 2, before_store = 3;

/// Stores the number of the wait point that the launch chose.
void tell_point(DisjointSlice<unsigned, 2> out, Slice<unsigned, 2> first,
                Slice<unsigned, 2> second) {
  KC_STUB(.name = "tell_point", .params = {"out", "first", "second"}, .ptx = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry tell_point(.param .align 8 .b8 out[48], .param .align 8 .b8 first[48],
                           .param .align 8 .b8 second[48]) {
  .reg .u64 %out;
  .reg .u32 %point;
  ld.param.u64 %out, [out];
  ld.param.u32 %point, [out + 40];
  st.global.u32 [%out], %point;
  ret;
})",
          .gpu = {[] {
            abi::Entry entry{"tell_point", nullptr, 0, 0, 0, 0, 0, 0, 0};
            entry.wait_points = {wait_points, std::size(wait_points)};
            return entry;
          }()},
          .block = {1, 1, 1});
  stub(out, first, second);
}

class LaunchChain : public OnGpu {
protected:
  /// Each row has its own cache line.
  static constexpr Index rows = 200, columns = 32, weights = rows - 1;

  void SetUp() override {
    OnGpu::SetUp();
    if (IsSkipped())
      return;
    own.emplace(Device::gpu().new_stream());
    memory = own->full(9U, rows, columns);
    own->sync();
  }

  /// Its arguments are rows of `memory`. Each is borrowed anew, as from Python.
  void launch(Stream &stream, Index out, Index first = weights, Index second = weights,
              Index blocks = 1) const {
    auto row = [&](Index i) {
      return stream.unsafe_borrow(address_of(memory) + i * columns, 1, 1);
    };
    stream.launch<tell_point>(Grid{blocks}, row(out), row(first), row(second));
  }

  /// Those in the first rows.
  Points points(Index count) {
    call_driver("cuCtxSynchronize");
    return own->download(memory.slice(0, 0, count).slice(1, 0, 1));
  }

  std::optional<Stream> own;
  Matrix memory;
};

TEST_F(LaunchChain, WaitsAheadOfWhatAnyLaunchInItWrites) {
  launch(*own, 0);
  launch(*own, 1);
  launch(*own, 2, weights, 1);
  launch(*own, 3, 2, weights);
  launch(*own, 4, weights, 0);
  EXPECT_EQ(points(5),
            (Points{not_early, before_store, before_second, before_first, before_second}));
}

TEST_F(LaunchChain, CountsTheRestOfACacheLineAsWritten) {
  launch(*own, 0);
  own->launch<tell_point>(Grid{1}, memory.slice(0, 1, 2), memory.slice(0, 2, 3),
                          memory.slice(0, 0, 1).slice(1, columns - 1, columns));
  EXPECT_EQ(points(2), (Points{not_early, before_second}));
}

TEST_F(LaunchChain, EndsAtOtherWork) {
  launch(*own, 0);
  own->fill(memory.slice(0, weights, rows), 1);
  launch(*own, 1);
  own->unsafe_lend([](void *) {});
  launch(*own, 2);
  launch(*own, 3, weights, weights, /*blocks=*/5000);
  launch(*own, 4, 2);
  EXPECT_EQ(points(5), (Points{not_early, not_early, not_early, not_early, before_store}));
}

TEST_F(LaunchChain, StartsAnewWhenItCannotRememberAnOutput) {
  constexpr Index launches = 90;
  for (Index i = 0; i < launches; ++i)
    launch(*own, 2 * i, weights, i > 0 ? 2 * (i - 1) : weights);
  const Points all = points(2 * launches);
  EXPECT_EQ(std::ranges::count(all, not_early), 2);
  EXPECT_EQ(std::ranges::count(all, before_second), launches - 2);
}

TEST_F(LaunchChain, KnowsABorrowedStreamOnlyWithinOneHandOver) {
  const CudaStream cuda_stream;
  Stream stream = cuda_stream.borrow();
  launch(stream, 0);
  launch(stream, 1);
  for (const Index first : {2, 4}) {
    const detail::HandOver scope;
    launch(stream, first);
    launch(stream, first + 1);
  }
  launch(stream, 6);
  EXPECT_EQ(points(7), (Points{before_first, before_first, not_early, before_store, not_early,
                               before_store, before_first}));
}

TEST_F(LaunchChain, SeesTheOwnersWorkInItsCapture) {
  const CudaStream cuda_stream;
  Stream stream = cuda_stream.borrow();
  const CudaGraph graph(cuda_stream.handle(), [&] {
    launch(stream, 0);
    launch(stream, 1);
    call_driver("cuMemsetD32Async", address_of(memory) + weights * columns, 1U, std::size_t{1},
                cuda_stream.handle());
    launch(stream, 2);
    launch(stream, 3, weights, 2);
  });
  graph.run(cuda_stream.handle());
  EXPECT_EQ(points(4), (Points{not_early, before_store, not_early, before_second}));
}

TEST_F(LaunchChain, RunsThroughOurOwnGraph) {
  const Graph graph = own->capture([&] {
    launch(*own, 0);
    launch(*own, 1, weights, 0);
  });
  launch(*own, 2);
  graph.replay(*own);
  launch(*own, 3, weights, 1);
  EXPECT_EQ(points(4), (Points{not_early, before_second, not_early, not_early}));
}

} // namespace
} // namespace kc::test
