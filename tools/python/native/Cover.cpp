#include "Cover.h"

#include <array>

namespace kc::python {
namespace {

using Sizes = std::array<long, 3>;

struct Remembered {
  Sizes sizes;
  PyObject *shape;
};
constexpr int slot_bits = 8;
// Python's lock guards these.
Remembered remembered[1 << slot_bits];
PyObject *cover = nullptr;

PyObject *call(PyObject *, PyObject *const *values, Py_ssize_t count, PyObject *names) {
  return guarded([&] {
    const Arguments arguments(values, count);
    const auto compute = [&] {
      return Ref(
          PyObject_Call(cover, make_tuple(arguments).get(), make_keywords(arguments, names).get()));
    };
    Sizes sizes{1, 1, 1};
    if (names || arguments.empty() || arguments.size() > sizes.size())
      return compute();
    std::uint64_t hash = 0;
    for (std::size_t axis = 0; axis < arguments.size(); ++axis) {
      int overflows = 1;
      if (PyLong_CheckExact(arguments[axis]))
        sizes[axis] = PyLong_AsLongAndOverflow(arguments[axis], &overflows);
      if (overflows != 0)
        return compute();
      hash = (hash + sizes[axis]) * 0x9e3779b97f4a7c15;
    }
    Remembered &slot = remembered[hash >> (64 - slot_bits)];
    if (!slot.shape || slot.sizes != sizes)
      Py_XDECREF(std::exchange(slot, {sizes, compute().release()}).shape);
    return Ref::to(slot.shape);
  });
}

} // namespace

Ref remember_covers(PyObject *plain) {
  cover = Py_NewRef(plain);
  static PyMethodDef method{"cover", reinterpret_cast<PyCFunction>(reinterpret_cast<void *>(call)),
                            METH_FASTCALL | METH_KEYWORDS,
                            "cover(nx, ny=1, nz=1)\n--\n\nEnough blocks for a thread per element."};
  return Ref(PyCFunction_NewEx(&method, nullptr, decoded("kernelc").get()));
}

} // namespace kc::python
