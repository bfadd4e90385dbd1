#include "Images.h"

#include <algorithm>
#include <tuple>

namespace kc::detail {
namespace {

bool runs_on(const abi::Image &image, std::uint32_t arch) {
  if (image.format == abi::Format::cpu || image.arch > arch)
    return false;
  if (image.arch_specific != 0)
    return image.arch == arch;
  return image.format == abi::Format::ptx || image.arch / 10 == arch / 10;
}

} // namespace

std::vector<const abi::Image *> usable_images(const abi::Module &module, int arch) {
  std::vector<const abi::Image *> images;
  for (const abi::Image &image : module.images)
    if (runs_on(image, static_cast<std::uint32_t>(arch)))
      images.push_back(&image);
  std::ranges::sort(images, std::greater(), [](const abi::Image *image) {
    return std::tuple(image->format == abi::Format::cubin, image->arch, image->arch_specific);
  });
  return images;
}

} // namespace kc::detail
