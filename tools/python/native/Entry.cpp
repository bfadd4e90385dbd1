#include "Entry.h"

#include "../../../lib/Runtime/Arguments.h"
#include "../../../lib/Runtime/Launch.h"
#include "Callable.h"
#include "Streams.h"

#include <kc/exports.h>

#include <algorithm>
#include <cstring>
#include <optional>

namespace kc::python {
namespace {

struct Entry final : Callable {
  Ref call(PyObject *self, Arguments arguments, PyObject *keywords) override;

  /// "kernel 'add'"
  std::string subject;
  /// One of these is null.
  const abi::Kernel *kernel;
  abi::Thunk function;
  bool takes_shape;
  /// Whether the caller's arguments are those below, one for one.
  bool is_flat;
  std::vector<Parameter> parameters;
  std::size_t array_count;
  abi::Scalar result;
};

/// A `kernelc.Shape` has its kind, its three counts, and for a `Config` four more.
detail::AnyShape read_shape(const Entry &entry, PyObject *object) {
  if (PyObject_TypeCheck(object, package().shape) == 0)
    detail::fail(Errc::contract,
                 "%s needs a launch shape before its arguments: kernelc.cover, Grid or Config",
                 entry.subject.c_str());
  const auto field = [&](int position) { return to_integer(PyTuple_GetItem(object, position)); };
  detail::AnyShape shape;
  try {
    shape.kind = static_cast<detail::AnyShape::Kind>(field(0));
    shape.counts = {field(1), field(2), field(3)};
    if (shape.kind == detail::AnyShape::Kind::config) {
      shape.block = {field(4), field(5), field(6)};
      shape.shared_bytes = field(7);
    }
  } catch (const Raised &) {
    detail::fail(Errc::contract, "%s: a launch shape has 64-bit integers: %s",
                 entry.subject.c_str(), take_error().c_str());
  }
  return shape;
}

/// The handle stays 0.
void write_slice(const Array &array, char *buffer) {
  const detail::Layout &layout = array.layout();
  char *to = buffer + array.parameter().offset;
  if (array.parameter().optional)
    to[detail::slice_bytes(layout.rank)] = 1;
  const auto write = [&](const auto &field) {
    std::memcpy(to, static_cast<const void *>(&field), sizeof field);
    to += sizeof field;
  };
  write(layout.data);
  for (const Index *list : {layout.extents, layout.strides})
    for (int axis = 0; axis < layout.rank; ++axis)
      write(list[axis]);
}

/// Each module has a runtime of its own, so they keep this where all of them find it.
PyObject *last_form_key() {
  static PyObject *const key = Ref(PyUnicode_InternFromString("kernelc.last_form")).release();
  return key;
}

/// Runs `enqueue` without Python's lock. It sets `has_started` once outputs may change.
void run(CallStream &stream, std::span<const Array> arrays, const bool &has_started,
         detail::Action enqueue) {
  std::exception_ptr error;
  {
    const Unlocked unlocked;
    try {
      enqueue();
    } catch (...) {
      error = std::current_exception();
    }
    try {
      if (stream.must_finish())
        stream.get().sync();
    } catch (...) {
      error = std::current_exception();
    }
  }
  if (has_started)
    for (const Array &array : arrays)
      array.mark_written();
  if (error)
    std::rethrow_exception(error);
  const Ref form(PyLong_FromLong(static_cast<long>(last_form())));
  if (PyDict_SetItem(PyThreadState_GetDict(), last_form_key(), form.get()) != 0)
    throw Raised();
}

void launch(const Entry &entry, const detail::AnyShape &shape, std::span<Array> arrays,
            char *buffer, CallStream &stream) {
  for (const Array &array : arrays)
    write_slice(array, buffer);
  // A launch that is refused changes nothing.
  bool has_started = false;
  auto enqueue = [&] {
    detail::launch_on_foreign_memory(*stream.get().state(), shape, *entry.kernel, buffer);
    has_started = true;
  };
  run(stream, arrays, has_started, detail::Action(enqueue));
}

/// Whether a function has made `lent` another tensor than `given`, which its caller would never
/// see. Moving from it is harmless, since the new owner has the same memory.
bool is_replaced(const detail::View &lent, const detail::View &given) {
  const detail::Layout &now = lent.layout, &before = given.layout;
  return lent.storage && (lent.storage.get() != given.storage.get() || now.data != before.data ||
                          !std::equal(now.extents, now.extents + now.rank, before.extents) ||
                          !std::equal(now.strides, now.strides + now.rank, before.strides));
}

Ref call_function(const Entry &entry, std::span<Array> arrays, char *buffer, CallStream &stream) {
  static_assert(sizeof(Tensor<float>) == sizeof(detail::View), "a tensor is its view");
  std::vector<detail::View> views;
  views.reserve(arrays.size());
  for (const Array &array : arrays)
    views.push_back(array.borrow(stream.get()));
  // By parameter, a copy from which the function may move, as from the stream.
  std::vector<std::optional<detail::View>> lent(entry.parameters.size());
  const auto lent_for = [&](const Parameter &parameter) -> std::optional<detail::View> & {
    return lent[&parameter - entry.parameters.data()];
  };
  Stream lent_stream = detail::share(stream.get().state());
  const detail::Scratch<void *, 32> pointers(entry.parameters.size() + 2);
  std::size_t count = 0, given = 0;
  pointers[count++] = &lent_stream;
  for (const Parameter &parameter : entry.parameters) {
    void *pointer = buffer + parameter.offset;
    if (given < arrays.size() && &arrays[given].parameter() == &parameter)
      pointer = &lent_for(parameter).emplace(views[given++].share());
    pointers[count++] = parameter.optional ? &lent_for(parameter) : pointer;
  }
  std::uint64_t result = 0;
  pointers[count] = &result;

  const struct Afterwards {
    ~Afterwards() {
      lent.clear();
      // The function has kept a view.
      for (std::size_t i = 0; i < arrays.size(); ++i)
        if (views[i].storage->owners > 1)
          arrays[i].leak();
    }
    std::vector<detail::View> &views;
    std::vector<std::optional<detail::View>> &lent;
    std::span<Array> arrays;
  } afterwards{views, lent, arrays};
  auto enqueue = [&] { entry.function(pointers.data()); };
  run(stream, arrays, /*has_started=*/true, detail::Action(enqueue));
  const detail::View none;
  given = 0;
  for (const Parameter &parameter : entry.parameters) {
    const bool was_given = given < arrays.size() && &arrays[given].parameter() == &parameter;
    const detail::View &before = was_given ? views[given++] : none;
    const std::optional<detail::View> &after = lent_for(parameter);
    if (parameter.writes && after && is_replaced(*after, before))
      parameter.refuse(
          "is an output, but the function assigned another tensor to it, which cannot reach the "
          "caller's array; write into it instead, as with stream.copy");
  }
  return load_scalar(entry.result, &result);
}

/// There is one of the `arguments` for the shape, if it takes one, and for each parameter.
Ref call_flat(const Entry &entry, Arguments arguments) {
  std::size_t next = 0;
  const detail::AnyShape shape =
      entry.takes_shape ? read_shape(entry, arguments[next++]) : detail::AnyShape();
  alignas(64) char buffer[abi::max_param_bytes];
  if (entry.kernel)
    std::memset(buffer, 0, entry.kernel->argument_bytes);
  std::vector<Array> arrays;
  arrays.reserve(entry.array_count);
  for (const Parameter &parameter : entry.parameters) {
    PyObject *argument = arguments[next++];
    if (parameter.is_absent(argument))
      continue;
    if (parameter.rank > 0)
      arrays.emplace_back(parameter, argument);
    else
      parameter.store(argument, buffer);
  }

  CallStream stream(common_place(entry.subject, arrays), arrays);
  for (Array &array : arrays) {
    array.open(stream.cuda_stream());
    array.check();
  }
  if (!entry.kernel)
    return call_function(entry, arrays, buffer, stream);
  launch(entry, shape, arrays, buffer, stream);
  return Ref::to(Py_None);
}

Ref Entry::call(PyObject *self, Arguments arguments, PyObject *keywords) {
  const std::size_t count = parameters.size() + (takes_shape ? 1 : 0);
  if (is_flat && arguments.size() == count && !keywords) [[likely]]
    return call_flat(*this, arguments);
  // Python deals with keywords, defaults and structs, and says what is missing.
  const Ref flat(PyObject_CallMethod(self, "_flatten", "OO", make_tuple(arguments).get(),
                                     keywords ? keywords : Py_None));
  const std::vector<PyObject *> values = items_of(flat.get());
  if (values.size() != count)
    detail::fail(Errc::contract, "%s takes %zu values", subject.c_str(), count);
  return call_flat(*this, values);
}

PyObject *bind_entry(PyObject *self, PyObject *arguments) {
  return guarded([&] {
    const char *subject = nullptr;
    void *address = nullptr;
    int is_kernel = 0, takes_shape = 0, is_flat = 0;
    PyObject *capsule = nullptr, *parameters = nullptr;
    auto entry = std::make_unique<Entry>();
    if (PyArg_ParseTuple(arguments, "sOpppO!I", &subject, &capsule, &is_kernel, &takes_shape,
                         &is_flat, &PyTuple_Type, &parameters, &entry->result) == 0 ||
        !(address = PyCapsule_GetPointer(capsule, "kernelc.entry")))
      throw Raised();
    entry->subject = subject;
    entry->kernel = is_kernel != 0 ? static_cast<const abi::Kernel *>(address) : nullptr;
    entry->function = is_kernel != 0 ? nullptr : reinterpret_cast<abi::Thunk>(address);
    entry->takes_shape = takes_shape != 0;
    entry->is_flat = is_flat != 0;
    for (Py_ssize_t i = 0; i < PyTuple_Size(parameters); ++i) {
      const Parameter &parameter =
          entry->parameters.emplace_back(Parameter::from(PyTuple_GetItem(parameters, i)));
      entry->array_count += parameter.rank > 0 ? 1 : 0;
      if (parameter.offset >= abi::max_param_bytes)
        parameter.refuse("is one parameter too many");
    }
    Callable::bind(self, entry.release());
    return Ref::to(Py_None);
  });
}

} // namespace

Ref find_last_form() {
  PyObject *form = PyDict_GetItem(PyThreadState_GetDict(), last_form_key());
  return form ? Ref::to(form) : Ref(PyLong_FromLong(0));
}

Ref make_entry_type() {
  static PyMethodDef methods[] = {{"_bind", bind_entry, METH_VARARGS, nullptr}, {}};
  return make_callable_type("kernelc._native.Entry", methods);
}

} // namespace kc::python
