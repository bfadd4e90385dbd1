// A path tracer. Writes tracer.ppm, and checks its middle row against the host.
#include "render.h"
#include "scene.h"

#include <cstdio>
#include <fstream>

namespace {

constexpr int width = 320, height = 180, paths = 16;

bool write_picture(const char *path, const std::vector<optics::Colour> &pixels) {
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << width << ' ' << height << "\n255\n";
  for (const optics::Colour &pixel : pixels)
    for (const float light : pixel)
      file.put(static_cast<char>(
          static_cast<unsigned char>(255 * std::sqrt(kc::clamp(light, 0.0F, 1.0F)))));
  return file.flush().good();
}

/// A mean, since a path that rounds differently may end elsewhere.
float difference_from_host(const Scene &scene, const std::vector<optics::Colour> &pixels, int y) {
  float sum = 0;
  for (int x = 0; x < width; ++x) {
    const optics::Colour expected =
        optics::shade(scene.camera, scene.spheres.data(), std::ssize(scene.spheres), {x, y},
                      {width, height}, paths);
    sum += (pixels[y * width + x] - expected).abs().mean();
  }
  return sum / width;
}

} // namespace

int main() {
  const Scene scene = make_scene();
  kc::Stream stream = kc::Device::open().new_stream();
  auto picture = stream.allocate<optics::Colour>(height, width);
  stream.launch<render>(kc::cover(width, height), picture, stream.upload(scene.spheres),
                        scene.camera, paths);
  const std::vector<optics::Colour> pixels = stream.download(picture);

  const bool passed = write_picture("tracer.ppm", pixels) &&
                      difference_from_host(scene, pixels, height / 2) < 2e-3F;
  std::puts(passed ? "PASSED: wrote tracer.ppm" : "FAILED");
  return passed ? 0 : 1;
}
