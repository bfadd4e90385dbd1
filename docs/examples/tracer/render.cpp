#include "render.h"

// Kernels take their parameters by value.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void render(kc::DisjointSlice<optics::Colour, 2> picture, kc::Slice<optics::Sphere> spheres,
            optics::Camera camera, int paths) {
  kc::require(spheres.size() > 0);
  const auto at = kc::index_2d();
  if (optics::Colour *pixel = picture.get_mut(at))
    *pixel = optics::shade(
        camera, &spheres[0], spheres.size(), {static_cast<int>(at.x), static_cast<int>(at.y)},
        {static_cast<int>(picture.extent(1)), static_cast<int>(picture.extent(0))}, paths);
}
