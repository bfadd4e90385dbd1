// Rays, spheres and light, for kernels and for the host.
#pragma once

#include <Eigen/Core>

#include <cstdint>

#ifdef __CUDACC__ // The benchmark builds the same code with nvcc.
#define OPTICS_FUNCTION __host__ __device__
#else
#define OPTICS_FUNCTION [[kc::device]]
#endif

namespace optics {

using Vector = Eigen::Vector3f;
using Colour = Eigen::Array3f;

struct Ray {
  Vector origin;
  /// Of length 1.
  Vector direction;
};

enum class Surface : std::uint8_t { matte, metal, glass };

struct Sphere {
  Vector centre;
  float radius;
  Colour colour;
  Surface surface;
};

struct Hit {
  /// Null if the ray meets nothing.
  const Sphere *sphere;
  float distance;
};

struct Camera {
  Vector eye;
  /// The columns point right, up and ahead.
  Eigen::Matrix3f axes;
  float lens_radius, focus_distance;
};

class Random {
public:
  OPTICS_FUNCTION explicit Random(std::uint32_t seed);
  /// In [0, 1).
  OPTICS_FUNCTION float number();
  OPTICS_FUNCTION Vector direction();

private:
  std::uint32_t state_;
};

OPTICS_FUNCTION Hit nearest_hit(const Ray &ray, const Sphere *spheres, std::int64_t count);

/// The ray through a point that is `right` and `up` of the picture's centre, in heights of the
/// picture.
OPTICS_FUNCTION Ray ray_through(const Camera &camera, float right, float up, Random &random);

/// Where a ray along `incoming` goes on from a surface whose outward normal is `normal`.
OPTICS_FUNCTION Vector scatter(Surface surface, const Vector &incoming, const Vector &normal,
                               Random &random);

/// The light that arrives along one random path.
OPTICS_FUNCTION Colour trace(Ray ray, const Sphere *spheres, std::int64_t count, Random &random);

/// The mean of `paths` paths through a pixel.
OPTICS_FUNCTION Colour shade(const Camera &camera, const Sphere *spheres, std::int64_t count,
                             const Eigen::Vector2i &pixel, const Eigen::Vector2i &size, int paths);

} // namespace optics
