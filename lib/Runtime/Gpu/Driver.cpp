#include "Driver.h"

#include "../Backend.h"
#include "../Fork.h"
#include "../Text.h"

#include <algorithm>

#include <dlfcn.h>

namespace kc::detail {
namespace cuda {

Driver driver;

std::string describe(Result result) {
  const char *name = nullptr, *meaning = nullptr;
  if (driver.error_name(result, &name) != Result::success ||
      driver.error_string(result, &meaning) != Result::success)
    return text("CUDA error %d", static_cast<int>(result));
  return text("%s (%s)", meaning, name);
}

} // namespace cuda

namespace {

using namespace cuda;

/// The first architecture that the compiler targets.
constexpr int oldest_arch = 75;

/// Why kernels cannot run on that GPU; empty if they can. It needs no context.
std::string objection_to(int ordinal) {
  int device = 0, major = 0, minor = 0;
  Result result = driver.device_get(&device, ordinal);
  if (result == Result::success)
    result = driver.device_attribute(&major, DeviceAttribute::capability_major, device);
  if (result == Result::success)
    result = driver.device_attribute(&minor, DeviceAttribute::capability_minor, device);
  if (result != Result::success)
    return text("gpu:%d has failed: %s", ordinal, describe(result).c_str());
  const int arch = 10 * major + minor;
  if (arch < oldest_arch)
    return text("gpu:%d is sm_%d, and kernelc needs sm_%d or later", ordinal, arch, oldest_arch);
  return "";
}

GpuCensus take_census() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return {{}, "no NVIDIA driver (libcuda.so.1) was found"};
#define KC_DRIVER_CALL(member, symbol, ...)                                                        \
  driver.member = reinterpret_cast<decltype(driver.member)>(dlsym(library, #symbol));              \
  if (!driver.member)                                                                              \
    return {{}, "the NVIDIA driver is too old: it lacks " #symbol};
#include "Driver.def"

  int count = 0;
  Result result = driver.init(0);
  if (result == Result::success)
    result = driver.device_count(&count);
  if (result != Result::success && result != Result::no_device)
    return {{}, "the NVIDIA driver failed: " + describe(result)};
  if (count == 0)
    return {{}, "the NVIDIA driver sees no GPU"};

  note_in_use(Resource::driver);
  std::vector<std::string> objections;
  for (int ordinal = 0; ordinal < std::min(count, max_devices); ++ordinal)
    objections.push_back(objection_to(ordinal));
  if (std::ranges::none_of(objections, &std::string::empty))
    return {{}, objections.front()};
  return {std::move(objections), ""};
}

} // namespace

const GpuCensus &gpu_census() {
  static const GpuCensus &census = *new GpuCensus(take_census());
  return census;
}

} // namespace kc::detail
