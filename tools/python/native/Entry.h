// Calls from Python of a kernel or a host function.
#pragma once

#include "Objects.h"

namespace kc::python {

/// The base class of this module's kernels and functions.
Ref make_entry_type();

/// What chooses among a template's instances or overloads: the place, and then for each argument
/// its type, or for an array its scalar, its rank, whether it is complex and any partition.
/// `subject_of(arguments, position)` names one in an error.
Ref classify(PyObject *subject_of, PyObject *arguments);

} // namespace kc::python
