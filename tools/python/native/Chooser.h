// Calls from Python of a template or a set of overloads.
#pragma once

#include "Objects.h"

namespace kc::python {

/// What chooses among a template's instances or overloads: the place, and then for each argument
/// its type, or for an array its scalar, its rank, whether it is complex and any partition.
/// `subject_of(arguments, position)` names one in an error.
Ref classify(PyObject *subject_of, PyObject *arguments);

/// The base class of this module's templates. It remembers what their `_entry_for` chose, so that a
/// like call runs no Python. A call with keywords goes to their `_call`.
Ref make_chooser_type();

} // namespace kc::python
