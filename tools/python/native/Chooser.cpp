#include "Chooser.h"

#include "Callable.h"
#include "Streams.h"

#include <map>

namespace kc::python {
namespace {

/// What `classify` gives, as plain numbers.
using Signature = std::vector<std::intptr_t>;

class Chooser final : public Callable {
public:
  Ref call(PyObject *self, Arguments arguments, PyObject *keywords) override;

private:
  /// The template's own table keeps the entries and the arguments' types alive.
  std::map<Signature, PyObject *> choices_;
};

bool is_array(PyObject *argument) {
  return Py_TYPE(argument) == package().partition || Py_TYPE(argument) == package().writable ||
         Py_TYPE(argument) == package().checked || Producer::of(argument);
}

Array open_array(PyObject *argument) {
  static const Parameter &anonymous = *new Parameter;
  Array array(anonymous, argument);
  if (array.place() != on_cpu && !array.producer().torch)
    array.open(array.own_stream().value_or(nullptr));
  else
    array.open(nullptr);
  return array;
}

/// Empty if an argument is amiss, or if a partition's extent is no plain `int`.
Signature find_signature(Arguments arguments) try {
  Signature signature;
  signature.reserve(8 * arguments.size());
  for (PyObject *argument : arguments) {
    if (!is_array(argument)) {
      signature.push_back(reinterpret_cast<std::intptr_t>(Py_TYPE(argument)));
      continue;
    }
    const Array array = open_array(argument);
    PyObject *partition = array.partition();
    if (partition && !PyTuple_CheckExact(partition))
      return {};
    const Py_ssize_t axes = partition ? PyTuple_Size(partition) : -1;
    signature.insert(signature.end(), {array.place(), static_cast<std::intptr_t>(array.scalar()),
                                       array.rank(), array.is_complex() ? 1 : 0, axes});
    for (Py_ssize_t axis = 0; axis < axes; ++axis) {
      PyObject *extent = PyTuple_GetItem(partition, axis);
      int overflows = 1;
      signature.push_back(PyLong_CheckExact(extent) ? PyLong_AsLongAndOverflow(extent, &overflows)
                                                    : 0);
      if (overflows != 0)
        return {};
    }
  }
  // Without an array, the place may change from one call to the next.
  return signature.size() > arguments.size() ? std::move(signature) : Signature();
} catch (const Error &) {
  return {};
}

Ref Chooser::call(PyObject *self, Arguments arguments, PyObject *keywords) {
  if (keywords)
    return Ref(PyObject_CallMethod(self, "_call", "OO", make_tuple(arguments).get(), keywords));
  Signature signature = find_signature(arguments);
  if (const auto found = choices_.find(signature); found != choices_.end()) [[likely]]
    return Callable::of(found->second).call(found->second, arguments, nullptr);
  const Ref entry(PyObject_CallMethod(self, "_entry_for", "(O)", make_tuple(arguments).get()));
  if (!signature.empty())
    choices_.emplace(std::move(signature), entry.get());
  return Callable::of(entry.get()).call(entry.get(), arguments, nullptr);
}

PyObject *bind_chooser(PyObject *self, PyObject *) {
  return guarded([&] {
    Callable::bind(self, new Chooser);
    return Ref::to(Py_None);
  });
}

} // namespace

Ref make_chooser_type() {
  static PyMethodDef methods[] = {{"_bind", bind_chooser, METH_NOARGS, nullptr}, {}};
  return make_callable_type("kernelc._native.Chooser", methods);
}

Ref classify(PyObject *subject_of, PyObject *arguments) {
  const Py_ssize_t count = PyTuple_Size(arguments);
  Ref kinds(PyTuple_New(count + 1));
  std::optional<Place> place;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject *argument = PyTuple_GetItem(arguments, i);
    if (!is_array(argument)) {
      PyTuple_SetItem(kinds.get(), i + 1,
                      Py_NewRef(reinterpret_cast<PyObject *>(Py_TYPE(argument))));
      continue;
    }
    try {
      const Array array = open_array(argument);
      place = place.value_or(array.place());
      const Ref scalar(PyLong_FromLong(static_cast<long>(array.scalar()))),
          rank(PyLong_FromLong(array.rank()));
      PyTuple_SetItem(
          kinds.get(), i + 1,
          Ref(PyTuple_Pack(4, scalar.get(), rank.get(), array.is_complex() ? Py_True : Py_False,
                           array.partition() ? array.partition() : Py_None))
              .release());
    } catch (const Error &error) {
      const Ref subject(PyObject_CallFunction(subject_of, "On", arguments, i));
      detail::fail(error.code(), "%s%s", text_of(subject.get()).c_str(), error.what());
    }
  }
  PyTuple_SetItem(kinds.get(), 0, Ref(PyLong_FromLong(place ? *place : default_place())).release());
  return kinds;
}

} // namespace kc::python
