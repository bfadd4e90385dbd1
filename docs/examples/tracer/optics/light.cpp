#include "optics.h"

#include <cmath>

namespace optics {

OPTICS_FUNCTION Random::Random(std::uint32_t seed) : state_((seed ^ seed >> 11) * 0x9E3779B1U) {}

OPTICS_FUNCTION float Random::number() {
  state_ = state_ * 1664525U + 1013904223U;
  const std::uint32_t mixed = (state_ ^ state_ >> 15) * 0x9E3779B1U;
  return static_cast<float>(mixed >> 8) * 0x1p-24F;
}

OPTICS_FUNCTION Vector Random::direction() {
  const float height = 2 * number() - 1, angle = 6.2831853F * number();
  const float radius = std::sqrt(1 - height * height);
  return {radius * std::cos(angle), radius * std::sin(angle), height};
}

OPTICS_FUNCTION Vector scatter(Surface surface, const Vector &incoming, const Vector &normal,
                               Random &random) {
  if (surface == Surface::matte)
    return (normal + 0.999F * random.direction()).normalized();
  const float along = incoming.dot(normal);
  if (surface == Surface::glass) {
    const float ratio = along < 0 ? 1 / 1.5F : 1.5F;
    const float square = 1 - ratio * ratio * (1 - along * along);
    // Schlick's approximation of the share that is reflected.
    const float slant = 1 - std::abs(along);
    const float reflected = 0.04F + 0.96F * slant * slant * slant * slant * slant;
    if (square > 0 && random.number() >= reflected)
      return (ratio * (incoming - along * normal) +
              std::copysign(std::sqrt(square), along) * normal)
          .normalized();
  }
  return (incoming - 2 * along * normal).normalized();
}

OPTICS_FUNCTION Colour trace(Ray ray, const Sphere *spheres, std::int64_t count, Random &random) {
  constexpr int max_bounces = 8;
  Colour filter = Colour::Ones();
  for (int bounce = 0; bounce < max_bounces; ++bounce) {
    const Hit hit = nearest_hit(ray, spheres, count);
    if (hit.sphere == nullptr)
      return filter * (1 - (1 + ray.direction.y()) * Colour(0.25F, 0.15F, 0));
    ray.origin += hit.distance * ray.direction;
    const Vector normal = (ray.origin - hit.sphere->centre) / hit.sphere->radius;
    ray.direction = scatter(hit.sphere->surface, ray.direction, normal, random);
    filter *= hit.sphere->colour;
  }
  return Colour::Zero();
}

OPTICS_FUNCTION Colour shade(const Camera &camera, const Sphere *spheres, std::int64_t count,
                             const Eigen::Vector2i &pixel, const Eigen::Vector2i &size, int paths) {
  Random random(static_cast<std::uint32_t>(pixel.y()) << 16 |
                static_cast<std::uint32_t>(pixel.x()));
  const Eigen::Vector2f corner = pixel.cast<float>() - size.cast<float>() / 2;
  const float step = 1 / static_cast<float>(size.y());
  Colour sum = Colour::Zero();
  for (int path = 0; path < paths; ++path) {
    const float right = step * (corner.x() + random.number()),
                up = -step * (corner.y() + random.number());
    sum += trace(ray_through(camera, right, up, random), spheres, count, random);
  }
  return sum / static_cast<float>(paths);
}

} // namespace optics
