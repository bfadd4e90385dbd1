// The pull of all bodies on each, a shared tile of them at a time. A body is x, y, z and mass.
#include "../run.h"

KERNEL(128) void nbody(kc::Slice<float, 2> bodies, kc::DisjointSlice<float, 2> pull) {
  kc::require(bodies.extent(0) == 128 * kc::grid_dim().x && bodies.extent(1) == 4);
  kc::Shared<kc::f32x4, 128> tile;
  const int t = kc::thread_idx().x;
  const Index i = kc::index_1d();
  const kc::f32x4 self = kc::load_vec<4>(bodies, i, 0);
  float ax = 0, ay = 0, az = 0;
  for (Index first = 0; first < bodies.extent(0); first += 128) {
    tile[t] = kc::load_vec<4>(bodies, first + t, 0);
    kc::sync_threads();
#pragma unroll 16
    for (int j = 0; j < 128; ++j) {
      const kc::f32x4 other = tile[j];
      const float dx = other[0] - self[0], dy = other[1] - self[1], dz = other[2] - self[2];
      const float inverse = kc::fast::rsqrt(dx * dx + dy * dy + dz * dz + 0.01F);
      const float scale = other[3] * inverse * inverse * inverse;
      ax += dx * scale;
      ay += dy * scale;
      az += dz * scale;
    }
    kc::sync_threads();
  }
  pull(i, 0) = ax;
  pull(i, 1) = ay;
  pull(i, 2) = az;
}

DRIVER(nbody) {
  const Index n = run.size(256, 132 * 256);
  const auto bodies = run.random(0, 1, n, 4), pull = run.zeros(n, 3);
  run.launch<nbody>({{n / 128}, {128}}, bodies, pull);
  run.expect(pull, 2e-2, [&](Index i) {
    return sum_of(0, n, [&](Index j) {
      const auto d = [&](Index axis) {
        return double(bodies[4 * j + axis]) - bodies[i / 3 * 4 + axis];
      };
      const double square = d(0) * d(0) + d(1) * d(1) + d(2) * d(2) + 0.01;
      return d(i % 3) * bodies[4 * j + 3] / (square * std::sqrt(square));
    });
  });
}
