#include "Module.h"

std::span<const unsigned char> kc::python::package_archive() {
  static constexpr unsigned char bytes[] = {
#include "Package.inc"
  };
  return bytes;
}
