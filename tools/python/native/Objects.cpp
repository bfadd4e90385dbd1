#include "Objects.h"

#include <new>

namespace kc::python {

const Package &package() {
  // Not a guarded static: an import may hand Python's lock to a thread that then waits for the
  // guard.
  static Package known = {};
  if (!known.error) [[unlikely]] {
    const Ref module(PyImport_ImportModule("kernelc._arguments"));
    const auto get = [&](const char *name) {
      return Ref(PyObject_GetAttrString(module.get(), name)).release();
    };
    const auto type = [&](const char *name) { return reinterpret_cast<PyTypeObject *>(get(name)); };
    known = {get("Error"),  type("Shape"),   type("Partition"), type("Writable"),
             type("Fresh"), type("Checked"), get("producer_of")};
  }
  return known;
}

void Unlocked::relocked(detail::Action work) {
  PyEval_RestoreThread(thread_);
  const struct Restore {
    ~Restore() { thread = PyEval_SaveThread(); }
    PyThreadState *&thread;
  } restore{thread_};
  work();
}

void raise_current() noexcept {
  try {
    try {
      throw;
    } catch (const Error &error) {
      const Ref instance(PyObject_CallFunction(package().error, "Oi", decoded(error.what()).get(),
                                               static_cast<int>(error.code())));
      PyErr_SetObject(package().error, instance.get());
    }
  } catch (const Raised &) {
    // It is set.
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "C++ threw something that is not a std::exception");
  }
}

std::string take_error() {
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0)
    throw Raised();
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  const std::string message = text_of(Ref(value).get());
  return message.substr(0, message.find('\n'));
}

std::string text_of(PyObject *object) {
  const Ref bytes(PyUnicode_EncodeFSDefault(Ref(PyObject_Str(object)).get()));
  return {PyBytes_AsString(bytes.get()), static_cast<std::size_t>(PyBytes_Size(bytes.get()))};
}

Ref decoded(const char *text) { return Ref(PyUnicode_DecodeFSDefault(text)); }

PyObject *interned(const char *name) { return Ref(PyUnicode_InternFromString(name)).release(); }

std::string type_name(PyObject *object) {
  return text_of(Ref(PyType_GetName(Py_TYPE(object))).get());
}

std::int64_t to_integer(PyObject *object) {
  const long long value = object ? PyLong_AsLongLong(object) : -1;
  if (value == -1 && PyErr_Occurred())
    throw Raised();
  return value;
}

bool is_true(const Ref &object) {
  if (object.get() == Py_False)
    return false;
  const int truth = PyObject_IsTrue(object.get());
  if (truth < 0)
    throw Raised();
  return truth != 0;
}

Ref make_tuple(Arguments items) {
  Ref tuple(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i)
    PyTuple_SetItem(tuple.get(), i, Py_NewRef(items.begin()[i]));
  return tuple;
}

Ref make_keywords(Arguments arguments, PyObject *names) {
  const Py_ssize_t count = names ? PyTuple_Size(names) : 0;
  Ref keywords = count > 0 ? Ref(PyDict_New()) : Ref();
  PyObject *const *values = arguments.data() + arguments.size();
  for (Py_ssize_t i = 0; i < count; ++i)
    if (PyDict_SetItem(keywords.get(), PyTuple_GetItem(names, i), values[i]) != 0)
      throw Raised();
  return keywords;
}

} // namespace kc::python
