// Calls from Python of a kernel or a host function.
#pragma once

#include "Objects.h"

namespace kc::python {

/// The base class of this module's kernels and functions.
Ref make_entry_type();

} // namespace kc::python
