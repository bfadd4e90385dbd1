// `kernelc._native`.

#include "Module.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void *PyInit__native() { return kc_python_module(); }
