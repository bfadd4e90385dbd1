// kernelc's side of tracer.py.
// flags: -isystem /usr/include/eigen3 -DNDEBUG
// sources: ../../docs/examples/tracer/render.cpp ../../docs/examples/tracer/optics/geometry.cpp
// sources: ../../docs/examples/tracer/optics/light.cpp
#include "../../docs/examples/tracer/render.h"
#include "../../docs/examples/tracer/scene.h"
#include "harness.h"

extern "C" void draw(bench::Buffer picture, std::int64_t paths) {
  static const Scene scene = make_scene();
  static const auto *spheres = new auto(bench::stream().upload(scene.spheres));
  bench::stream().launch<render>(kc::cover(picture.extents[1], picture.extents[0]),
                                 bench::tensor<optics::Colour, 2>(picture), *spheres, scene.camera,
                                 static_cast<int>(paths));
}
