// Blocks share a piece's loop, by stream-K or in a cluster, and the result is that of one block.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --sanitize %s -o %t
// RUN: env KC_DEVICE=cpu KC_CPU_THREADS=7 %t
// RUN: env KC_DEVICE=cpu KC_CPU_THREADS=25 %t
// RUN: %kernelc build -I%inputs -Werror --emit=ptx --report %s -o %t.ptx | FileCheck %s
#include "Inputs/products.h"

using kc::bf16, kc::Slice, kc::Tile, kc::TileOut;

template <class T, int M, int N>
void multiply(const TileOut<float, M, N> &c, Slice<T, 2> a, Slice<T, 2> b, Tile<float, M, N> sum) {
  const Index steps = kc::ceil_div(a.extent(1), 64);
  Index k = 0;
  for (; k < steps; ++k)
    sum = kc::mma(kc::load<M, 64>(a, c.index(0), k), kc::load<64, N>(b, k, c.index(1)), sum);
  // The counter ends as it would in one block.
  c.store(float(2 + k - steps) * sum);
}

// CHECK-LABEL: kernel 'streamed' for sm_90a
// CHECK: the last wave's loops are dealt out to all blocks
// CHECK: with multicast
[[kc::tile_kernel, kc::split]] void streamed(TileOut<float, 128, 48> c, Slice<bf16, 2> a,
                                             Slice<bf16, 2> b) {
  multiply(c, a, b, c.load());
}

// CHECK-LABEL: kernel 'clustered' for sm_90a
// CHECK: path: wgmma, TMA
// CHECK: a cluster of 3 blocks shares each run's loop
[[kc::tile_kernel, kc::split(3)]] void clustered(TileOut<float, 128, 48> c, Slice<bf16, 2> a,
                                                 Slice<bf16, 2> b) {
  multiply(c, a, b, c.load());
}

template <auto Kernel> static void check_product(Index rows, Index columns, Index depth) {
  const auto a = padded<bf16>(rows, depth), b = padded<bf16>(depth, columns);
  Numbers want = product(a, b);
  for (double &each : want)
    each = 2 * (each + 77);
  Numbers first;
  for (int round = 0; round < 2; ++round)
    check_output<float>(rows, columns, want, 2e-3, [&](auto &c) {
      stream().launch<Kernel>(kc::partition<128, 48>(c), a, b);
      if (round == 0)
        first = numbers(c);
      test::check_near(numbers(c), first, 0);
    });
}

// CHECK-LABEL: kernel 'grouped' for sm_90a
// CHECK: path: wgmma, TMA
// CHECK: a cluster of 2 blocks shares each run's loop
[[kc::tile_kernel, kc::split(2)]] void grouped(kc::RaggedOut<float, 64, 48> c, Slice<bf16, 2> a,
                                               Slice<bf16, 2> b, Index skipped) {
  if (c.group() == skipped)
    return;
  Tile<float, 64, 48> sum;
  // The offsets stay known as aligned.
  for (Index k = 0; k < a.extent(1); k += 64)
    sum = kc::mma(kc::load_at<64, 64>(a, c.offset(0), k), kc::load_at<64, 48>(b, k, c.offset(1)),
                  sum);
  c.store(sum);
}

static void check_groups(Index depth) {
  constexpr Index rows = 200, columns = 56;
  const auto a = padded<bf16>(rows, depth), b = padded<bf16>(depth, columns);
  Numbers want = product(a, b);
  std::fill(want.begin() + 70 * columns, want.begin() + 75 * columns, 77);
  check_output<float>(rows, columns, want, 2e-3, [&](auto &c) {
    const auto offsets = stream().upload(std::vector{0, 70, 70, 75, 200});
    stream().launch<grouped>(kc::partition_ragged<64, 48>(c, offsets), a, b, 2);
  });
}

/// Two sums of different types, a branch, a step, and a grid in place of a partition.
[[kc::tile_kernel, kc::split(4)]] void moments(kc::AtomicSlice<double, 2> out, Slice<int, 2> x,
                                               int begin, int end) {
  Tile<int, 1, 64> odd(1);
  Tile<double, 1, 64> squares;
  for (int i = begin; i < end; i += 3) {
    const auto values = kc::load<1, 64>(x, kc::tile_idx(0), i);
    if (i % 2 != 0)
      odd -= values;
    squares += kc::cast<double>(values * values);
  }
  kc::atomic_add(out, kc::reduce_sum<1>(squares + kc::cast<double>(odd)), kc::tile_idx(0),
                 kc::tile_count(0) - 1);
}

static void check_moments(int begin, int end) {
  const Index rows = 3, columns = 64 * 40;
  const auto x = random_tensor<int>(-9, 9, rows, columns);
  const Numbers values = numbers(x);
  Numbers want(rows * rows);
  for (Index row = 0; row < rows; ++row) {
    double &total = want[row * rows + rows - 1] = 64;
    for (Index i = begin; i < end; i += 3)
      for (Index each = 0; i >= 0 && each < 64; ++each) {
        const double value = values[row * columns + 64 * i + each];
        total += value * value - (i % 2 != 0 ? value : 0);
      }
  }
  auto out = stream().zeros<double>(rows, rows);
  stream().launch<moments>(kc::Grid(rows), out, x, begin, end);
  test::check_near(numbers(out), want, 0);
}

/// Launches of one graph share a workspace, and replays find it as they need it.
static void check_graph() {
  const auto a = padded<bf16>(128, 6000), b = padded<bf16>(6000, 48);
  auto c = stream().zeros<float>(128, 48);
  const kc::Graph graph = stream().capture([&] {
    for (int launch = 0; launch < 2; ++launch)
      stream().launch<streamed>(kc::partition<128, 48>(c), a, b);
  });
  graph.replay(stream());
  graph.replay(stream());
  Numbers want = product(a, b);
  for (double &each : want)
    each *= 2 + 4 + 8 + 16;
  test::check_near(numbers(c), want, 2e-3);
}

int main() {
  // Fewer pieces than blocks, pairs of blocks, a last wave, and loops too short to share.
  for (const auto [rows, columns, depth] :
       {std::array<Index, 3>{100, 40, 9000}, {250, 48, 5000}, {128, 48 * 9, 3000}, {300, 96, 70}}) {
    check_product<streamed>(rows, columns, depth);
    check_product<clustered>(rows, columns, depth);
  }
  // Teams of blocks, of which the last lacks some pieces.
  check_product<streamed>(128, Index{48} * 13, 3000);
  for (const auto [begin, end] : {std::pair(0, 40), {-4, 3}, {5, 5}, {9, 2}})
    check_moments(begin, end);
  check_groups(700);
  check_groups(40);
  check_graph();
  return test::finish();
}
