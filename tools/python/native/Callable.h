// Python types whose objects are called without a tuple being made for the arguments.
#pragma once

#include "Objects.h"

#include <vector>

namespace kc::python {

/// What an object of such a type does. Its type's `_bind` sets it.
class Callable {
public:
  virtual ~Callable() = default;
  /// `keywords` is null, or a dict that is not empty.
  virtual Ref call(PyObject *self, Arguments arguments, PyObject *keywords) = 0;

  /// Throws if there is none. `object` is of a type from `make_callable_type`.
  static Callable &of(PyObject *object);
  /// Takes over `callable`.
  static void bind(PyObject *object, Callable *callable);
};

/// A base class for Python's. The `methods` must outlive it.
Ref make_callable_type(const char *name, PyMethodDef *methods);

/// Borrows them.
std::vector<PyObject *> items_of(PyObject *tuple);

} // namespace kc::python
