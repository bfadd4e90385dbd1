// Python's objects and errors in C++. Only the stable ABI of 3.11 is used.
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000 // NOLINT(readability-identifier-naming)
#include <Python.h>

#include <kc/host/error.h>
#include <kc/host/handle.h>

#include <span>
#include <string>
#include <utility>

namespace kc::python {

/// Thrown once Python's error is set.
struct Raised {};

/// Owns a reference.
class Ref {
public:
  Ref() = default;
  /// Takes over the result of a call, and throws if that failed.
  explicit Ref(PyObject *result) : object_(result) {
    if (!result)
      throw Raised();
  }
  Ref(Ref &&other) noexcept : object_(other.release()) {}
  Ref &operator=(Ref &&other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  static Ref to(PyObject *borrowed) { return Ref(Py_XNewRef(borrowed)); }

  PyObject *get() const { return object_; }
  PyObject *release() { return std::exchange(object_, nullptr); }

private:
  PyObject *object_ = nullptr;
};

/// What kernelc/_arguments.py defines.
struct Package {
  PyObject *error;
  PyTypeObject *shape, *partition, *writable, *fresh, *checked;
  PyObject *producer_of;
};
const Package &package();

/// Lets other threads run Python while it exists.
class Unlocked {
public:
  Unlocked() : thread_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked &) = delete;
  Unlocked &operator=(const Unlocked &) = delete;
  ~Unlocked() { PyEval_RestoreThread(thread_); }

  /// Runs `work` with the lock again.
  void relocked(detail::Action work);

private:
  PyThreadState *thread_;
};

/// Sets Python's error from the exception that is being handled.
void raise_current() noexcept;

/// The way from Python into `work`, which returns a `Ref`.
template <class Work> PyObject *guarded(Work work) noexcept {
  try {
    return work().release();
  } catch (...) {
    raise_current();
    return nullptr;
  }
}

/// Clears Python's error, and gives the first line of its message. An interruption is thrown on.
std::string take_error();

/// As `str` gives it, in the file system's encoding.
std::string text_of(PyObject *object);
Ref decoded(const char *text);
/// An attribute's name, which is never freed.
PyObject *interned(const char *name);
std::string type_name(PyObject *object);

std::int64_t to_integer(PyObject *object);
bool is_true(const Ref &object);

using Arguments = std::span<PyObject *const>;
Ref make_tuple(Arguments items);
/// The keywords of a call whose values follow `arguments` in memory. Null if there are none.
Ref make_keywords(Arguments arguments, PyObject *names);

} // namespace kc::python
