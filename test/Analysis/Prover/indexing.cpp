// Ways of giving each thread its own elements of an output.
// RUN: %verify %s
// expected-no-diagnostics
#include <kc/kc.h>

#include <algorithm>

using kc::Index;
using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

inline int thread() { return kc::thread_idx().x; }
inline int global() { return int(kc::block_idx().x) * kc::block_dim().x + thread(); }
inline int threads() { return int(kc::grid_dim().x) * kc::block_dim().x; }

[[kc::kernel]] void int_grid_stride(int n, float a, In x, Out y) {
  for (int i = global(); i < n; i += threads())
    y[i] += a * x[i];
}

[[kc::kernel]] void unsigned_grid_stride(unsigned n, In x, Out y) {
  const unsigned stride = unsigned(kc::grid_dim().x) * kc::block_dim().x;
  for (unsigned i = unsigned(kc::block_idx().x) * kc::block_dim().x + thread(); i < n; i += stride)
    y[i] = x[i];
}

[[kc::kernel, kc::block(256)]] void size_t_counting_down(std::size_t n, Out y) {
  for (std::size_t k = 4; k-- > 0;)
    if (const std::size_t i = std::size_t(kc::index_1d()) * 4 + k; i < n)
      y[i] = float(k);
}

[[kc::kernel]] void unrolled_grid_stride(Out y) {
  const Index stride = kc::grid_dim().x * kc::block_dim().x;
  Index i = kc::index_1d();
  for (; i + 3 * stride < y.size(); i += 4 * stride)
    for (int k = 0; k < 4; ++k)
      y[i + k * stride] += 1;
  for (; i < y.size(); i += stride)
    y[i] += 1;
}

[[kc::kernel, kc::domain(2)]] void flat_matrix(int rows, int cols, In a, Out b) {
  const int row = kc::block_idx().y * kc::block_dim().y + kc::thread_idx().y;
  const int col = kc::block_idx().x * kc::block_dim().x + kc::thread_idx().x;
  if (row < rows && col < cols)
    b[col * rows + row] = a[row * cols + col];
}

[[kc::kernel, kc::block(8, 8, 4)]] void flat_volume(int nx, int ny, int nz, In u, Out v) {
  const int x = kc::block_idx().x * 8 + kc::thread_idx().x;
  const int y = kc::block_idx().y * 8 + kc::thread_idx().y;
  const int z = kc::block_idx().z * 4 + kc::thread_idx().z;
  if (x < 1 || y < 1 || z < 1 || x >= nx - 1 || y >= ny - 1 || z >= nz - 1)
    return;
  const int i = (z * ny + y) * nx + x;
  v[i] = u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny];
}

[[kc::kernel, kc::block(256)]] void by_division(int rows, int cols, In a, Out b) {
  kc::require(rows > 0 && cols > 0);
  if (const int i = global(); i < rows * cols)
    b[i % cols * rows + i / cols] = a[i];
}

[[kc::kernel, kc::block(256)]] void by_extents(kc::Slice<float, 2> a,
                                               kc::DisjointSlice<float, 2> b) {
  const Index i = kc::index_1d(), cols = a.extent(1);
  if (i < a.size())
    b(i % cols, i / cols) = a(i / cols, i % cols);
}

[[kc::kernel, kc::block(256)]] void permute(int n, int c, int h, int w, In from, Out to) {
  const int i = global();
  if (i >= n * c * h * w)
    return;
  const int x = i % w, y = i / w % h, k = i / (w * h) % c, b = i / (w * h * c);
  to[((b * h + y) * w + x) * c + k] = from[i];
}

[[kc::kernel, kc::block(16, 16)]] void valid_convolution(int h, int w, int k, In image, In filter,
                                                         Out out) {
  const auto at = kc::index_2d();
  const int y = at.y, x = at.x;
  if (y >= h - k + 1 || x >= w - k + 1)
    return;
  float sum = 0;
  for (int i = 0; i < k; ++i)
    for (int j = 0; j < k; ++j)
      sum += image[(y + i) * w + x + j] * filter[i * k + j];
  out[y * (w - k + 1) + x] = sum;
}

[[kc::kernel, kc::block(16, 16)]] void pitched_pixels(int h, int w, int pitch,
                                                      kc::DisjointSlice<unsigned char> rgb) {
  kc::require(pitch >= 3 * w);
  const auto at = kc::index_2d();
  if (at.y < h && at.x < w)
    for (int channel = 0; channel < 3; ++channel)
      rgb[at.y * pitch + at.x * 3 + channel] ^= 255;
}

[[kc::kernel]] void chunks(Index n, Out y) {
  const Index chunk = kc::ceil_div(n, kc::grid_dim().x * kc::block_dim().x);
  const Index begin = kc::index_1d() * chunk, end = std::min(begin + chunk, n);
  for (Index i = begin; i < end; ++i)
    y[i] = 0;
}

[[kc::kernel, kc::block(128)]] void column_sums(int rows, int cols, Out a) {
  const int col = global();
  if (col >= cols)
    return;
  for (int row = 1; row < rows; ++row)
    a[row * cols + col] += a[(row - 1) * cols + col];
}

[[kc::kernel, kc::block(16, 16)]] void transpose_in_place(kc::DisjointSlice<float, 2> a) {
  const auto at = kc::index_2d();
  if (at.x < at.y && at.y < a.extent(0))
    std::swap(a(at.y, at.x), a(at.x, at.y));
}

[[kc::kernel, kc::block(16, 16)]] void red_black(int colour, int n, Out u) {
  const auto at = kc::index_2d();
  const int y = at.y, x = at.x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1 && (x + y) % 2 == colour)
    u[y * n + x] = u[y * n + x - 1] + u[y * n + x + 1] + u[(y - 1) * n + x] + u[(y + 1) * n + x];
}

[[kc::kernel, kc::block(256)]] void bitonic_step(unsigned j, unsigned k, Out x) {
  const unsigned i = global(), partner = i ^ j;
  if (partner > i && (x[i] > x[partner]) == ((i & k) == 0))
    std::swap(x[i], x[partner]);
}

[[kc::kernel, kc::block(256)]] void butterfly_by_division(int half, Out x) {
  kc::require(half > 0);
  const int i = global(), top = i / half * 2 * half + i % half;
  if (top + half < x.size()) {
    const float a = x[top], b = x[top + half];
    x[top] = a + b;
    x[top + half] = a - b;
  }
}

[[kc::kernel, kc::block(256)]] void butterfly_by_shift(int stage, Out x) {
  const int i = global(), half = 1 << stage;
  const int top = ((i >> stage) << (stage + 1)) + (i & (half - 1));
  if (top + half < x.size())
    std::swap(x[top], x[top + half]);
}

[[kc::kernel, kc::block(256)]] void butterfly_by_mask(int half, Out x) {
  kc::require(half > 0 && (half & (half - 1)) == 0);
  const int i = global(), top = 2 * i - (i & (half - 1));
  std::swap(x[top], x[top + half]);
}

[[kc::kernel, kc::block(256)]] void rotate(Index by, In x, Out y) {
  kc::require(by >= 0);
  if (const Index i = kc::index_1d(); i < y.size())
    y[(i + by) % y.size()] = x[i];
}

[[kc::kernel, kc::block(256)]] void after_loaded_offset(kc::Slice<int> offset, Out y) {
  y[offset[0] + global()] = 1;
}

[[kc::kernel, kc::block(256)]] void left_neighbour(Out y) {
  const unsigned left = unsigned(kc::block_idx().x) * 256 + thread() - 1;
  if (left < y.size())
    y[left] = 1;
}

[[kc::kernel, kc::block(64)]] void until_found(int width, In x, Out y) {
  for (int k = 0; k < width; ++k) {
    if (x[k] < 0)
      break;
    if (x[k] == 0)
      continue;
    y[Index(global()) * width + k] = x[k];
  }
}

[[kc::kernel, kc::block(64)]] void own_list(In x, Out y) {
  int count = 0;
  for (int k = 0; k < 100; ++k)
    if (x[k] > thread())
      y[global() * 100 + count++] = x[k];
}

[[kc::kernel, kc::block(256)]] void warp_per_row(int rows, int cols, In x, Out y) {
  for (int row = global() / 32; row < rows; row += threads() / 32) {
    float sum = 0;
    for (int col = kc::warp::lane(); col < cols; col += 32)
      sum += x[row * cols + col];
    sum = kc::warp::sum(sum);
    for (int col = kc::warp::lane(); col < cols; col += 32)
      y[row * cols + col] = x[row * cols + col] / sum;
  }
}

struct Pair {
  float first, second;
};

[[kc::kernel, kc::block(64)]] void a_field_each(kc::DisjointSlice<Pair> pairs) {
  Pair &pair = pairs[kc::index_1d() / 2];
  (thread() % 2 ? pair.second : pair.first) = 1;
}

[[kc::kernel, kc::block(16, 16)]] void floyd_step(int k, int n, Out d) {
  kc::require(k >= 0 && k < n);
  const auto at = kc::index_2d();
  if (at.y < n && at.x < n && at.y != k && at.x != k)
    d[at.y * n + at.x] = std::min(d[at.y * n + at.x], d[at.y * n + k] + d[k * n + at.x]);
}

[[kc::kernel, kc::block(256)]] void tickets(In x, kc::AtomicSlice<int> count, Out kept) {
  for (Index i = kc::index_1d(); i < x.size(); i += kc::grid_dim().x * 256) {
    if (x[i] > 0) {
      const int slot = count[0].fetch_add(2);
      kept[slot] = x[i];
      kept[slot + 1] = -x[i];
    } else if (x[i] < -1) {
      kept[count[0].fetch_add(1)] = 0;
    }
  }
}

[[kc::kernel, kc::block(256)]] void buckets(int capacity, kc::Slice<int> key,
                                            kc::AtomicSlice<unsigned> sizes, Out lists) {
  const int bucket = key[kc::index_1d()];
  if (const unsigned slot = sizes[bucket].fetch_add(1); slot < Index(capacity))
    lists[Index(bucket) * capacity + slot] = 1;
}

[[kc::kernel, kc::block(128)]] void work_queue(int rows, kc::AtomicSlice<int> next, Out y) {
  while (true) {
    const int row = kc::block_broadcast(thread() == 0 ? next[0].fetch_add(1) : 0);
    if (row >= rows)
      break;
    y[row * 128 + thread()] = 1;
  }
}

[[kc::kernel, kc::block(256)]] void planes(int channels, int h, int w, Out y) {
  for (int c = 0; c < channels; ++c)
    for (int i = thread(); i < h * w; i += 256)
      y[(int(kc::block_idx().x) * channels + c) * h * w + i] = 0;
}

[[kc::kernel, kc::block(128)]] void permutations() {
  kc::Shared<int, 128> swizzled;
  kc::Shared<int, 4, 32> scattered;
  swizzled[thread() ^ thread() >> 3] = 1;
  scattered(thread() * 5 % 128 / 32, thread() * 5 % 32) = 1;
}

[[kc::kernel, kc::block(16, 16)]] void packed_triangle(kc::DisjointSlice<float> packed) {
  if (const auto at = kc::index_2d(); at.x <= at.y)
    packed[at.y * (at.y + 1) / 2 + at.x] = 1;
}
