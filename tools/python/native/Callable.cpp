#include "Callable.h"

#include <structmember.h>

#include <cstdint>

namespace kc::python {
namespace {

// The stable ABI names these from 3.12 on. Python 3.11 has the same values, but calls an object of
// a derived class through `tp_call`.
constexpr unsigned has_vectorcall = 1U << 11;
constexpr std::size_t count_mask = SIZE_MAX >> 1;
using Vectorcall = PyObject *(*)(PyObject *, PyObject *const *, std::size_t, PyObject *);

struct Object {
  PyObject base;
  Vectorcall vectorcall;
  Callable *callable;
};

PyObject *call_with_vector(PyObject *self, PyObject *const *values, std::size_t count,
                           PyObject *names) {
  return guarded([&] {
    const Arguments arguments(values, count & count_mask);
    return Callable::of(self).call(self, arguments,
                                   names ? make_keywords(arguments, names).get() : nullptr);
  });
}

PyObject *call_with_tuple(PyObject *self, PyObject *arguments, PyObject *keywords) {
  return guarded([&] {
    return Callable::of(self).call(self, items_of(arguments),
                                   keywords && PyDict_Size(keywords) > 0 ? keywords : nullptr);
  });
}

void deallocate(PyObject *self) {
  delete reinterpret_cast<Object *>(self)->callable;
  PyTypeObject *type = Py_TYPE(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

} // namespace

Callable &Callable::of(PyObject *object) {
  Callable *callable = reinterpret_cast<Object *>(object)->callable;
  if (!callable) [[unlikely]]
    detail::fail(Errc::contract, "a kernel must come from a module");
  return *callable;
}

void Callable::bind(PyObject *object, Callable *callable) {
  auto *own = reinterpret_cast<Object *>(object);
  own->vectorcall = call_with_vector;
  delete std::exchange(own->callable, callable);
}

Ref make_callable_type(const char *name, PyMethodDef *methods) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Object, vectorcall), READONLY, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(call_with_tuple)},
                         {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec = {name, sizeof(Object), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | has_vectorcall, slots};
  return Ref(PyType_FromSpec(&spec));
}

std::vector<PyObject *> items_of(PyObject *tuple) {
  const Py_ssize_t count = PyTuple_Size(tuple);
  if (count < 0)
    throw Raised();
  std::vector<PyObject *> items(count);
  for (Py_ssize_t i = 0; i < count; ++i)
    items.begin()[i] = PyTuple_GetItem(tuple, i);
  return items;
}

} // namespace kc::python
