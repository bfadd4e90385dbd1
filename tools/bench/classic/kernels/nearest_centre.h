// From k-means: each point's squared distance from the nearest centre. Points are columns.
#include "../run.h"

KERNEL(256)
void nearest_centre(int count, kc::Slice<float> centres, kc::Slice<float, 2> points,
                    kc::DisjointSlice<float> distance) {
  kc::DynamicShared<float> staged;
  kc::require(count >= 0 && centres.size() == 4 * count && staged.size() >= centres.size());
  for (int k = kc::thread_idx().x; k < 4 * count; k += 256)
    staged[k] = centres[k];
  kc::sync_threads();
  const Index i = kc::index_1d();
  if (i >= distance.size())
    return;
  float point[4], best = INFINITY;
  for (int axis = 0; axis < 4; ++axis)
    point[axis] = points(axis, i);
  for (int c = 0; c < count; ++c) {
    float square = 0;
    for (int axis = 0; axis < 4; ++axis) {
      const float d = point[axis] - staged[4 * c + axis];
      square += d * d;
    }
    best = std::fmin(best, square);
  }
  distance[i] = best;
}

DRIVER(nearest_centre) {
  const Index n = run.size(600, 1 << 22), count = 80;
  const auto centres = run.random(0, 1, 4 * count), distance = run.zeros(n);
  const auto points = run.random(0, 1, 4, n);
  run.launch<nearest_centre>({{kc::ceil_div(n, 256)}, {256}, 16 * count}, int(count), centres,
                             points, distance);
  run.expect(distance, 1e-6, [&](Index i) {
    double best = INFINITY;
    for (Index c = 0; c < count; ++c)
      best = std::min(best, sum_of(0, 4, [&](Index axis) {
                        return std::pow(points[axis * n + i] - centres[4 * c + axis], 2);
                      }));
    return best;
  });
}
