#include "Release.h"

#include <kc/host/error.h>
#include <kc/release.h>

namespace kc::detail {

static_assert(abi::release == KERNELC_RELEASE, "<kc/release.h> must agree with CMakeLists.txt");

const char *const release_name = KERNELC_VERSION;

void check_release(std::uint32_t release, const char *what) {
  if (release != abi::release) [[unlikely]]
    fail(Errc::compile,
         "%s was compiled by another release of kernelc than this runtime's, %s; rebuild it", what,
         release_name);
}

} // namespace kc::detail
