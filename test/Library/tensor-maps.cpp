// Copies through tensor maps that the host replaces, at one address, between launches.
// RUN: %run %s
#include "check.h"

#include <dlfcn.h>

namespace tma = kc::unsafe::tma;

constexpr int box_rows = 8, box_columns = 32, rows = 64, columns = 128;

/// `from` and `to` are what the maps describe, and order the launch with other work on them.
[[kc::kernel, kc::block(1), kc::domain(2)]]
void move_boxes(kc::Slice<tma::TensorMap> maps, kc::Slice<float, 2> from,
                kc::ScatterSlice<float, 2> to) {
  struct alignas(128) Box {
    float values[box_rows * box_columns];
  };
  kc::Shared<Box, 1> box;
  kc::Shared<std::uint64_t, 1> state;
  const kc::unsafe::Mbarrier arrived(state[0]);
  const int row = kc::block_idx().y * box_rows, column = kc::block_idx().x * box_columns;
  arrived.init(1);
  arrived.arrive_and_expect(sizeof(Box));
  tma::load_box(&box[0], maps[0], row, column, arrived);
  arrived.wait(0);
  tma::store_box(tma::FencedMap(maps[1]), row, column, &box[0]);
  tma::wait_for_stores();
}

static tma::TensorMap map_of(kc::Stream &stream, kc::Tensor<float, 2> &tensor) {
  using Encode = int(void *, int, unsigned, void *, const std::uint64_t *, const std::uint64_t *,
                     const unsigned *, const unsigned *, int, int, int, int);
  auto *encode =
      reinterpret_cast<Encode *>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTensorMapEncodeTiled"));
  constexpr int float32 = 7;
  const std::uint64_t extents[] = {columns, rows}, strides[] = {columns * sizeof(float)};
  const unsigned box[] = {box_columns, box_rows}, steps[] = {1, 1};
  tma::TensorMap map{};
  stream.unsafe_lend(
      [&](CUstream_st *, float *data) {
        test::check_equal(encode(&map, float32, 2, data, extents, strides, box, steps, 0, 0, 0, 0),
                          0);
      },
      tensor);
  return map;
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto maps = stream.zeros<tma::TensorMap>(2);
  std::vector<kc::Tensor<float, 2>> earlier;
  for (int round = 0; round < 20; ++round) {
    const std::vector<float> values = test::random(rows * columns);
    auto from = stream.upload(values, rows, columns), to = stream.zeros<float>(rows, columns);
    const auto launch = [&] {
      stream.launch<move_boxes>(kc::Grid{columns / box_columns, rows / box_rows}, maps, from, to);
    };
    if (stream.device().properties().arch < 90) {
      test::check_throws(kc::Errc::device, "inline PTX", launch);
      break;
    }
    stream.copy(std::vector{map_of(stream, from), map_of(stream, to)}, maps);
    launch();
    test::check_equal(stream.download(to), values);
    // So that the next round's tensors are elsewhere.
    earlier.push_back(from.view());
    earlier.push_back(to.view());
  }
  return test::finish();
}
