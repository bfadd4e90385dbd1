#include "Driver.h"

#include "../Backend.h"
#include "../Text.h"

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

ContextScope::ContextScope(Context *context) {
  driver.context_get(&previous_);
  if (previous_ == context)
    previous_ = nullptr;
  else
    driver.context_set(context);
}

ContextScope::~ContextScope() {
  if (previous_)
    driver.context_set(previous_);
}

} // namespace cuda

namespace {

using namespace cuda;

GpuCensus take_census() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return {0, "no NVIDIA driver (libcuda.so.1) was found"};
#define KC_DRIVER_CALL(member, symbol, ...)                                                        \
  driver.member = reinterpret_cast<decltype(driver.member)>(dlsym(library, #symbol));              \
  if (!driver.member)                                                                              \
    return {0, "the NVIDIA driver is too old: it lacks " #symbol};
#include "Driver.def"

  int count = 0;
  Result result = driver.init(0);
  if (result == Result::success)
    result = driver.device_count(&count);
  if (result == Result::success || result == Result::no_device)
    return {count, "the NVIDIA driver sees no GPU"};
  static const auto &reason = *new std::string("the NVIDIA driver failed: " + describe(result));
  return {0, reason.c_str()};
}

} // namespace

const GpuCensus &gpu_census() {
  static const GpuCensus census = take_census();
  return census;
}

} // namespace kc::detail
