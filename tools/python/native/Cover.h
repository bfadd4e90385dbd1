// `kernelc.cover`, which most launches of a SIMT kernel call.
#pragma once

#include "Objects.h"

namespace kc::python {

/// A function that gives what `plain` does, and remembers that for recent sizes.
Ref remember_covers(PyObject *plain);

} // namespace kc::python
