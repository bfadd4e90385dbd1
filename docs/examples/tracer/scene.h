// What is in the picture. The host builds it with the functions that the kernel calls too.
#pragma once

#include "optics/optics.h"

#include <Eigen/Geometry>

#include <vector>

struct Scene {
  std::vector<optics::Sphere> spheres;
  optics::Camera camera;
};

inline Scene make_scene() {
  using namespace optics;
  std::vector<Sphere> spheres = {{{0, -200, 0}, 200, {0.5F, 0.5F, 0.5F}, Surface::matte},
                                 {{-2.1F, 1, 0}, 1, {0.7F, 0.2F, 0.1F}, Surface::matte},
                                 {{0, 1, 0}, 1, {0.8F, 0.8F, 0.7F}, Surface::metal},
                                 {{2.1F, 1, 0}, 1, {1, 1, 1}, Surface::glass}};
  Random random(1);
  constexpr int beads = 44;
  for (int i = 0; i < beads; ++i) {
    const Vector place =
        Eigen::AngleAxisf(6.2831853F * static_cast<float>(i) / beads, Vector::UnitY()) *
        Vector(3.6F + random.number(), 0, 0);
    spheres.push_back({place + Vector(0, 0.16F, 0), 0.2F, random.direction().array().abs(),
                       static_cast<Surface>(i % 3)});
  }

  Camera camera{{3, 3, 10}, {}, 0.08F, 0};
  const Vector ahead = (Vector(0, 0.6F, 0) - camera.eye).normalized();
  const Vector right = ahead.cross(Vector::UnitY()).normalized();
  camera.axes << right, right.cross(ahead), ahead;
  camera.focus_distance =
      nearest_hit({camera.eye, ahead}, spheres.data(), std::ssize(spheres)).distance;
  return {spheres, camera};
}
