// nvcc's side of tracer.py. It gets the library's sources in one file, so that it can inline them
// too. flags: -isystem /usr/include/eigen3 -DNDEBUG --expt-relaxed-constexpr -w
#include "../../docs/examples/tracer/optics/geometry.cpp"
#include "../../docs/examples/tracer/optics/light.cpp"
#include "../../docs/examples/tracer/scene.h"
#include "harness.h"

using namespace optics;

__global__ __launch_bounds__(128) void render(Colour *__restrict__ picture, int width, int height,
                                              const Sphere *__restrict__ spheres,
                                              std::int64_t count, Camera camera, int paths) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  if (x < width && y < height)
    picture[y * width + x] = shade(camera, spheres, count, {x, y}, {width, height}, paths);
}

static const Sphere *upload(const std::vector<Sphere> &spheres) {
  Sphere *copy = nullptr;
  cudaMalloc(&copy, spheres.size() * sizeof(Sphere));
  cudaMemcpy(copy, spheres.data(), spheres.size() * sizeof(Sphere), cudaMemcpyDefault);
  return copy;
}

extern "C" void draw(bench::Buffer picture, std::int64_t paths) {
  static const Scene scene = make_scene();
  static const Sphere *spheres = upload(scene.spheres);
  const int height = picture.extents[0], width = picture.extents[1];
  render<<<dim3((width + 15) / 16, (height + 7) / 8), dim3(16, 8)>>>(
      picture.as<Colour>(), width, height, spheres, scene.spheres.size(), scene.camera, paths);
}
