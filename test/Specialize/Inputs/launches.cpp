// Every value comes from argc, so that no compiler can know it.
#include "check.h"

#include <thread>

template <class T, int Width>
[[kc::tile_kernel]] void add_width(kc::TileOut<T, Width> z, kc::Slice<T> x) {
  z.store(kc::load_like(x, z) + static_cast<T>(Width));
}

template <int Bias, int Rows, int Columns, int Width>
[[kc::tile_kernel]] void two_outputs(kc::TileOut<int, Rows, Columns> matrix,
                                     kc::TileOut<int, Width> vector) {
  matrix.store(kc::Tile<int, Rows, 4>(Rows + Bias), 0);
  vector.store(kc::Tile<int, Width>(Width));
}

enum class Sign : signed char { minus = -1, plus = 1 };

template <Sign S, bool Doubled, float Scale, class F>
[[kc::kernel]] void apply(kc::DisjointSlice<float> out, F function, float shift) {
  if (float *element = out.get_mut(kc::index_1d()))
    *element = function(*element) * static_cast<int>(S) * (Doubled ? 2 : 1) * Scale + shift;
}

/// Races unless `Step` is positive. The barrier makes the CPU's code call the runtime.
template <int Value, int Step>
[[kc::kernel, kc::block(32)]] void spread(kc::DisjointSlice<int> out) {
  kc::Shared<int, 32> values;
  values[kc::thread_idx().x] = Value;
  kc::sync_threads();
  const kc::Index i = kc::index_1d();
  if (i * Step < out.size())
    out[i * Step] = values[31 - kc::thread_idx().x];
}

/// The library must not run the program's constructors again.
static const int announced = std::puts("constructed");

/// Both instances have a launch on one line, with the same types.
template <int Value> static void spread_by(kc::Stream &stream, kc::Tensor<int> &out, int step) {
  stream.launch(kc::specialize([]<int Step>() { return spread<Value, Step>; }, step), kc::cover(32),
                out);
}

int main(int one, char **) {
  kc::Stream stream = kc::Device::open().new_stream();
  const auto x = stream.full(1.0F, 1000);
  auto z = stream.zeros<float>(1000);
  const auto add = [&](kc::Stream &on, kc::Tensor<float> &out, const kc::Tensor<float> &in,
                       int width) {
    on.launch(KC_SPECIALIZE(add_width), kc::partition(out, width), in);
  };
  for (const int width : {64 * one, 256 * one, 64 * one}) {
    std::jthread other([&] { add(stream, z, x, width); });
    add(stream, z, x, width);
    other.join();
    test::check_equal(stream.download(z), std::vector<float>(1000, 1.0F + width));
  }
  test::check_throws(kc::Errc::alias, "'z' (elements [0, 1000)) overlaps 'x'",
                     [&] { add(stream, z, z, 64); });
  test::check_throws(kc::Errc::contract, "positive int or kc::whole, not 0",
                     [&] { add(stream, z, x, 0); });

  auto matrix = stream.zeros<int>(4, 4);
  auto vector = stream.zeros<int>(16);
  stream.launch(KC_SPECIALIZE(two_outputs, -5 * one), kc::partition(matrix, 2 * one, kc::whole),
                kc::partition(vector.view(), 8 * one));
  test::check_equal(stream.download(matrix), std::vector<int>(16, -3));
  test::check_equal(stream.download(vector), std::vector<int>(16, 8));

  auto values = stream.full(3.0F, 10);
  stream.launch(
      KC_SPECIALIZE(apply, static_cast<Sign>(-one), one == 1, 0.25F * one), kc::cover(10), values,
      [one](float value) { return value + one; }, 10);
  test::check_equal(stream.download(values), std::vector<float>(10, 8));

  auto marks = stream.zeros<int>(6);
  spread_by<7>(stream, marks, 2 * one);
  auto odd = marks.slice(1, 6);
  spread_by<9>(stream, odd, 2 * one);
  test::check_equal(stream.download(marks), std::vector<int>{7, 9, 7, 9, 7, 9});
  if (!kc::Device::open().is_gpu())
    test::check_throws(kc::Errc::compile, "[kc-race]",
                       [&] { spread_by<7>(stream, marks, one - 1); });
  return test::finish();
}
