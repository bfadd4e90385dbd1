#include "Kernels.h"

#include <algorithm>

namespace kc::test {
namespace {

struct Launch : testing::Test {
  Stream stream = Device::open().new_stream();
  Tensor<unsigned, 2> a = stream.upload(counting(200), 10, 20);
  Tensor<unsigned, 2> out = stream.zeros<unsigned>(10, 20);
};

TEST_F(Launch, RunsCheckedAndPrepared) {
  stream.launch<mix>(cover(200), a, std::as_const(a), out);
  EXPECT_EQ(stream.download(out)[199], 4 * 199U);
  auto next = stream.zeros<unsigned>(10, 20);
  const auto prepared = prepare<mix>(stream.device(), cover(200));
  stream.launch(prepared, out, a, next);
  EXPECT_EQ(stream.download(next)[199], 13 * 199U);
  stream.launch<mix>(Config{.grid = {4}, .block = {64}}, a, next, out);
  EXPECT_EQ(stream.download(out)[199], 16 * 199U);
}

TEST_F(Launch, RefusesShapesAndChangesNothing) {
  const auto with = [&](auto shape) { stream.launch<mix>(shape, a, a, out); };
  EXPECT_ERROR(contract, "grid.y is 2, but must be 1 in a kernel of domain 1", with(Grid{4, 2}));
  EXPECT_ERROR(contract, "grid.x is -1", with(cover(-1)));
  EXPECT_ERROR(contract, "grid.x is 2147483648, but the limit of", with(Grid{Index{1} << 31}));
  EXPECT_ERROR(contract, "is 2147483647", with(cover(INT64_MAX)));
  EXPECT_ERROR(contract, "the block is [32, 1, 1], but its kc::block is [64, 1, 1]",
               with(Config{{7}, {32}}));
  EXPECT_ERROR(contract, "needs a launch shape", stream.launch<mix>(a, a, out));
  EXPECT_ERROR(contract, "grid.z is 3", prepare<mix>(stream.device(), Grid{1, 1, 3}));
  with(cover(0));
  EXPECT_EQ(stream.download(out), std::vector<unsigned>(200));
}

TEST_F(Launch, ReportsAFailedRequirement) {
  EXPECT_ERROR(contract,
               "mix.cpp:7: kernel 'mix': the requirement 'same_extents(a, b, out)' does not hold, "
               "given a of extents [10, 20], b of extents [20, 10], out of extents [10, 20], "
               "a grid of [4, 1, 1] and blocks of [64, 1, 1]",
               stream.launch<mix>(cover(200), a, a.permute(1, 0), out));
}

TEST_F(Launch, RefusesExactlyTheOutputsThatOverlap) {
  EXPECT_ERROR(alias, "the output 'out' (elements [80, 180)) overlaps 'a' (elements [0, 100))",
               stream.launch<mix>(cover(100), a.slice(0, 5), a.slice(0, 5), a.slice(4, 9)));
  const auto left = a.slice(1, 0, 10);
  EXPECT_ERROR(alias, "'out' (extents [10, 10] with strides [20, 1] from element 9) overlaps",
               stream.launch<mix>(cover(100), left, left, a.slice(1, 9, 19)));
  EXPECT_ERROR(alias, "overlaps itself",
               stream.launch<mix>(cover(200), a, a, out.slice(0, 1).broadcast(0, 10)));
  stream.launch<mix>(cover(100), left, left, a.slice(1, 10, 20).permute(1, 0));
  EXPECT_EQ(stream.download(a)[3 * 20 + 10 + 7], 4U * (7 * 20 + 3));
}

TEST_F(Launch, RefusesTensorsThatAreGoneOrElsewhere) {
  const Slice<unsigned, 2> stale = stream.zeros<unsigned>(10, 20);
  const auto same_memory = stream.zeros<unsigned>(10, 20);
  EXPECT_ERROR(moved, "the tensor that 'b' was made from has been freed",
               stream.launch<mix>(cover(200), a, stale, out));

  Stream other = Device::cpu(1).new_stream();
  const auto foreign = other.zeros<unsigned>(10, 20);
  EXPECT_ERROR(device, "the tensor for 'a' is on cpu:1",
               stream.launch<mix>(cover(200), foreign, a, out));
  EXPECT_ERROR(device, "was prepared for cpu:1",
               stream.launch(prepare<mix>(other.device(), cover(200)), a, a, out));

  auto forged = detail::Internals::view(a).slice_data<2>();
  forged.strides[0] += 1;
  EXPECT_ERROR(bounds, "'a' does not lie inside its tensor's storage",
               stream.launch<mix>(cover(200), Slice<unsigned, 2>(forged), a, out));

  const auto taken = std::move(a);
  EXPECT_ERROR(moved, "the tensor for 'a' was moved from",
               stream.launch<mix>(cover(200), a, taken, out));
}

void plain_function(Slice<unsigned, 2>) {}

TEST_F(Launch, TellsKernelsFromFunctions) {
  EXPECT_ERROR(contract, "is not a kernel", stream.launch<plain_function>(cover(1), a));
  EXPECT_ERROR(contract, "kernel 'mix' was called like a function", mix(a, a, out));
}

// The kernels below run on the CPU device alone, and report how they were launched.

struct Seen {
  abi::Shape shape;
  int form;
};

template <int Form> void note_launch(const void *arguments, abi::Thread *thread) {
  const auto is_zero = [](auto index) { return index == 0; };
  if (std::ranges::all_of(thread->block_idx, is_zero) &&
      std::ranges::all_of(thread->thread_idx, is_zero))
    at<Seen>(*static_cast<const abi::SliceData<1> *>(arguments), 0) = {thread->shape, Form};
}

struct Shapes : testing::Test {
  template <auto K, class... A> Seen launch(auto shape, A &&...arguments) {
    stream.launch<K>(shape, seen, std::forward<A>(arguments)...);
    return stream.download(seen)[0];
  }

  Stream stream = Device::cpu().new_stream();
  Tensor<Seen> seen = stream.zeros<Seen>(1);
};

std::vector<Index> flat(const abi::Shape &shape) {
  return {shape.grid[0],  shape.grid[1],  shape.grid[2],
          shape.block[0], shape.block[1], shape.block[2]};
}

template <int Domain, int MaxThreads = 0, bool Warps = false>
void any_block(ScatterSlice<Seen> seen) {
  KC_STUB(.name = "any_block", .params = {"seen"}, .cpu = {cpu_entry(note_launch<0>)},
          .domain = Domain, .max_threads = MaxThreads, .whole_warps = Warps);
  stub(seen);
}

TEST_F(Shapes, ChoosesABlock) {
  using List = std::vector<Index>;
  EXPECT_EQ(flat(launch<any_block<1>>(cover(257)).shape), (List{2, 1, 1, 256, 1, 1}));
  EXPECT_EQ(flat(launch<any_block<2>>(cover(33, 17)).shape), (List{2, 3, 1, 32, 8, 1}));
  EXPECT_EQ(flat(launch<any_block<1, 100>>(Grid{3}).shape), (List{3, 1, 1, 96, 1, 1}));
  EXPECT_EQ(flat(launch<any_block<3>>(Config{{1, 2, 3}, {4, 5, 6}}).shape),
            (List{1, 2, 3, 4, 5, 6}));
}

TEST_F(Shapes, HoldsBlocksToTheLimits) {
  EXPECT_ERROR(contract, "block.x is 0", launch<any_block<1>>(Config{{1}, {0}}));
  EXPECT_ERROR(contract, "block.z is 65, but the limit of cpu is 64",
               launch<any_block<3>>(Config{{1}, {1, 1, 65}}));
  EXPECT_ERROR(contract, "2048 threads, but the limit of cpu is 1024",
               launch<any_block<2>>(Config{{1}, {64, 32}}));
  EXPECT_ERROR(contract, "grid.y is 65536, but the limit of cpu is 65535",
               launch<any_block<2>>(Grid{1, 65536}));
  EXPECT_ERROR(contract, "128 threads, but its kc::launch_bounds is 100",
               launch<any_block<1, 100>>(Config{{1}, {128}}));
  EXPECT_ERROR(contract, "48 threads, but warp collectives need a multiple of 32",
               launch<any_block<1, 0, true>>(Config{{1}, {48}}));
}

template <class T, int Rank> void three_forms(ScatterSlice<Seen> seen, Slice<T, Rank> in) {
  KC_STUB(.name = "three_forms", .params = {"seen", "in"},
          .cpu = {{nullptr, note_launch<0>, 2, 2, 0, 0, 0, 0, 0},
                  {nullptr, note_launch<1>, 2, 0, 0, 0, 0, 0, 0},
                  cpu_entry(note_launch<2>)});
  stub(seen, in);
}

TEST_F(Shapes, DeducesAndPicksTheFastestFormThatFits) {
  const auto form = [&](const auto &in) {
    return launch<KC_DEDUCE(three_forms)>(Grid{1}, in).form;
  };
  auto matrix = stream.zeros<float>(4, 8), ragged = stream.zeros<float>(4, 7);
  EXPECT_EQ(form(matrix), 0);
  EXPECT_EQ(form(matrix.slice(1, 4, 7)), 0);
  EXPECT_EQ(form(matrix.slice(1, 1, 7)), 1);
  EXPECT_EQ(form(ragged), 1);
  EXPECT_EQ(form(ragged.slice(0, 1)), 0);
  EXPECT_EQ(form(matrix.permute(1, 0)), 2);
  EXPECT_EQ(form(matrix.view(32).step(0, 2)), 2);
  EXPECT_EQ(launch<KC_DEDUCE(three_forms)>(Grid{1}, matrix).form, 0);
}

abi::Shape checked_shape;

KernelSpec tile_spec(std::vector<const char *> params) {
  return {.name = "tiled",
          .params = std::move(params),
          .cpu = {{nullptr, note_launch<0>, 0, 0, 96, 0, 0, 0, 0}},
          .check =
              [](const void *, const abi::Shape *shape, abi::FaultRecord *) {
                checked_shape = *shape;
                return true;
              },
          .track = abi::Track::tile};
}

template <int... E> void one_output(ScatterSlice<Seen> seen, TileOut<float, E...> out) {
  KC_STUB(tile_spec({"seen", "out"}));
  stub(seen, out);
}
void two_outputs(ScatterSlice<Seen> seen, TileOut<float, 4, whole> rows, TileOut<int, 2> sums) {
  KC_STUB(tile_spec({"seen", "rows", "sums"}));
  stub(seen, rows, sums);
}
void no_output(ScatterSlice<Seen> seen) {
  KC_STUB(tile_spec({"seen"}));
  stub(seen);
}

TEST_F(Shapes, PartitionsFixTheGrid) {
  using List = std::vector<Index>;
  auto big = stream.zeros<float>(3, 5, 7, 9);
  stream.launch<KC_DEDUCE(one_output)>(seen, big.partition<2, 2, 2, 2>());
  EXPECT_EQ(flat(checked_shape), (List{2, 3, 20, 96, 1, 1}));
  EXPECT_EQ(flat(stream.download(seen)[0].shape), (List{20, 3, 2, 96, 1, 1}));

  auto rows = stream.zeros<float>(9, 100);
  auto sums = stream.zeros<int>(7);
  const auto prepared = prepare<two_outputs>(stream.device());
  stream.launch(prepared, seen, partition<4, whole>(rows), sums.slice(0, 6).partition<2>());
  EXPECT_EQ(flat(stream.download(seen)[0].shape), (List{3, 1, 1, 96, 1, 1}));
  EXPECT_ERROR(contract, "'rows' has [3, 1] tiles, but 'sums' has [4]",
               stream.launch(prepared, seen, rows.partition<4, whole>(), sums.partition<2>()));
  EXPECT_ERROR(contract, "its partitions fix the grid",
               launch<one_output<4, 4>>(Grid{1}, rows.partition<4, 4>()));

  EXPECT_EQ(flat(launch<no_output>(Grid{2, 3, 4}).shape), (List{2, 3, 4, 96, 1, 1}));
  EXPECT_ERROR(contract, "needs a kc::Grid", stream.launch<no_output>(seen));
}

} // namespace
} // namespace kc::test
