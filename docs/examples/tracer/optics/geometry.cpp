#include "optics.h"

#include <cmath>

namespace optics {

OPTICS_FUNCTION Hit nearest_hit(const Ray &ray, const Sphere *spheres, std::int64_t count) {
  // A ray that leaves a surface must not meet it again through rounding.
  constexpr float least_distance = 2e-3F;
  Hit nearest{nullptr, INFINITY};
  for (const Sphere *sphere = spheres; sphere != spheres + count; ++sphere) {
    const Vector to_centre = sphere->centre - ray.origin;
    const float middle = to_centre.dot(ray.direction);
    const float square =
        middle * middle - to_centre.squaredNorm() + sphere->radius * sphere->radius;
    if (square <= 0)
      continue;
    const float half_chord = std::sqrt(square);
    const float distance =
        middle - half_chord > least_distance ? middle - half_chord : middle + half_chord;
    if (distance > least_distance && distance < nearest.distance)
      nearest = {sphere, distance};
  }
  return nearest;
}

OPTICS_FUNCTION Ray ray_through(const Camera &camera, float right, float up, Random &random) {
  constexpr float focal_length = 2;
  Vector on_lens = camera.lens_radius * random.direction();
  on_lens.z() = 0;
  const Vector in_focus = camera.focus_distance / focal_length * Vector(right, up, focal_length);
  return {camera.eye + camera.axes * on_lens, (camera.axes * (in_focus - on_lens)).normalized()};
}

} // namespace optics
