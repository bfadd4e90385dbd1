#include "ops.h"

#include <kc/kc.h>

extern "C" [[kc::kernel, kc::block(256)]]
void add_scaled(kc::Slice<float> x, float gain, kc::DisjointSlice<float> y) {
  auto i = kc::index_1d();
  if (float *element = y.get_mut(i))
    *element += gain * x[i];
}

extern "C" [[kc::tile_kernel]] void transposed(kc::TileOut<float, 32, 64> y,
                                               kc::Slice<float, 2> x) {
  y.store(kc::transpose(kc::load<64, 32>(x, y.index(1), y.index(0))));
}

void axpy(CUstream_st *cuda_stream, float gain, const float *x, float *y, long count) {
  const kc::Device device = kc::Device::open();
  kc::Stream stream = cuda_stream ? device.unsafe_borrow_stream(cuda_stream) : device.new_stream();
  stream.launch<add_scaled>(kc::cover(count), stream.unsafe_borrow(x, count), gain,
                            stream.unsafe_borrow(y, count));
}

bool check_lending(Multiply *multiply) {
  const int n = 96, size = n * n;
  std::vector<float> host(size), expected(size, 1);
  for (int i = 0; i < size; ++i)
    host[i] = static_cast<float>(i * 7 % 11);
  for (int i = 0; i < size; ++i)
    for (int k = 0; k < n; ++k)
      expected[i] += 2 * host[k * n + i / n] * host[k * n + i % n];

  const kc::Device device = kc::Device::open();
  kc::Stream before = device.new_stream(), lent = device.new_stream(), after = device.new_stream();
  const auto b = before.upload(host, n, n);
  auto a = before.allocate<float>(n, n), c = before.allocate<float>(n, n);
  before.launch<transposed>(a.partition<32, 64>(), b);
  lent.unsafe_lend([&](auto... arguments) { multiply(arguments..., n); }, std::as_const(a), b, c);
  auto result = after.full(1.0f, size);
  after.launch<add_scaled>(kc::cover(size), c.view(size), 2.0f, result);
  return after.download(result) == expected;
}
