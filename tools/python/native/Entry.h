// Calls from Python of a kernel or a host function.
#pragma once

#include "Objects.h"

namespace kc::python {

/// The base class of this module's kernels and functions.
Ref make_entry_type();

/// The number of `kc::last_form()` after this thread's latest call into any module.
Ref find_last_form();

} // namespace kc::python
