#include "Entry.h"

#include "../../../lib/Runtime/Arguments.h"
#include "../../../lib/Runtime/Gpu/Foreign.h"
#include "Streams.h"

#include <kc/exports.h>

#include <cstring>

namespace kc::python {
namespace {

struct Entry {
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

struct EntryObject {
  PyObject base;
  Entry *entry;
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

void write_slice(const detail::View &view, char *to) {
  const auto write = [&](const auto &field) {
    std::memcpy(to, static_cast<const void *>(&field), sizeof field);
    to += sizeof field;
  };
  write(view.layout.data);
  for (const Index *list : {view.layout.extents, view.layout.strides})
    for (int axis = 0; axis < view.layout.rank; ++axis)
      write(list[axis]);
  write(view.handle);
}

/// Runs `enqueue` without Python's lock.
void run(CallStream &stream, detail::Action enqueue) {
  const Unlocked unlocked;
  if (!stream.must_finish())
    return enqueue();
  std::exception_ptr error;
  try {
    enqueue();
  } catch (...) {
    error = std::current_exception();
  }
  stream.get().sync();
  if (error)
    std::rethrow_exception(error);
}

void launch(const Entry &entry, const detail::AnyShape &shape, std::span<Array> arrays,
            char *buffer, CallStream &stream) {
  for (const Array &array : arrays)
    write_slice(array.view(), buffer + array.parameter().offset);
  auto stub = [&] { kc_kernel_called(entry.kernel, buffer); };
  auto enqueue = [&] { detail::launch(stream.get().state(), {shape}, detail::Action(stub)); };
  run(stream, detail::Action(enqueue));
}

Ref call_function(const Entry &entry, std::span<Array> arrays, char *buffer, CallStream &stream) {
  static_assert(sizeof(Tensor<float>) == sizeof(detail::View), "a tensor is its view");
  // The function may move from any of these.
  Stream lent_stream = detail::share(stream.get().state());
  std::vector<detail::View> tensors;
  tensors.reserve(arrays.size());
  const detail::Scratch<void *, 32> pointers(entry.parameters.size() + 2);
  std::size_t count = 0;
  pointers[count++] = &lent_stream;
  for (const Parameter &parameter : entry.parameters)
    if (parameter.rank > 0)
      pointers[count++] = &tensors.emplace_back(arrays[tensors.size()].view().share());
    else
      pointers[count++] = buffer + parameter.offset;
  std::uint64_t result = 0;
  pointers[count] = &result;

  const struct Afterwards {
    ~Afterwards() {
      tensors.clear();
      // The function has kept a view.
      for (Array &array : arrays)
        if (array.view().storage->owners > 1)
          array.leak();
    }
    std::vector<detail::View> &tensors;
    std::span<Array> arrays;
  } afterwards{tensors, arrays};
  auto enqueue = [&] {
    entry.function(pointers.data());
    detail::outlive_stream(*stream.get().state());
  };
  run(stream, detail::Action(enqueue));
  return load_scalar(entry.result, &result);
}

Ref call(const Entry &entry, PyObject *arguments) {
  Py_ssize_t next = 0;
  const detail::AnyShape shape = entry.takes_shape
                                     ? read_shape(entry, PyTuple_GetItem(arguments, next++))
                                     : detail::AnyShape();
  alignas(64) char buffer[abi::max_param_bytes];
  if (entry.kernel)
    std::memset(buffer, 0, entry.kernel->argument_bytes);
  std::vector<Array> arrays;
  arrays.reserve(entry.array_count);
  for (const Parameter &parameter : entry.parameters) {
    PyObject *argument = PyTuple_GetItem(arguments, next++);
    if (parameter.rank > 0)
      arrays.emplace_back(parameter, argument);
    else
      parameter.store(argument, buffer);
  }

  CallStream stream(common_place(entry.subject, arrays), arrays);
  for (Array &array : arrays) {
    array.open(stream.cuda_stream());
    array.borrow(stream.get());
  }
  if (!entry.kernel)
    return call_function(entry, arrays, buffer, stream);
  launch(entry, shape, arrays, buffer, stream);
  return Ref::to(Py_None);
}

PyObject *call_entry(PyObject *self, PyObject *arguments, PyObject *keywords) {
  return guarded([&] {
    const Entry *entry = reinterpret_cast<EntryObject *>(self)->entry;
    if (!entry)
      detail::fail(Errc::contract, "a kernel must come from a module");
    const Py_ssize_t count = std::ssize(entry->parameters) + (entry->takes_shape ? 1 : 0);
    if (entry->is_flat && PyTuple_Size(arguments) == count &&
        (!keywords || PyDict_Size(keywords) == 0))
      return call(*entry, arguments);
    // Python deals with keywords, defaults and structs, and says what is missing.
    const Ref flat(
        PyObject_CallMethod(self, "_flatten", "OO", arguments, keywords ? keywords : Py_None));
    if (PyTuple_Size(flat.get()) != count)
      detail::fail(Errc::contract, "%s takes %zd values", entry->subject.c_str(), count);
    return call(*entry, flat.get());
  });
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
    delete std::exchange(reinterpret_cast<EntryObject *>(self)->entry, entry.release());
    return Ref::to(Py_None);
  });
}

void free_entry(PyObject *self) {
  delete reinterpret_cast<EntryObject *>(self)->entry;
  PyTypeObject *type = Py_TYPE(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

bool is_array(PyObject *argument) {
  return Py_TYPE(argument) == package().partition || Py_TYPE(argument) == package().writable ||
         Producer::of(argument);
}

} // namespace

Ref make_entry_type() {
  static PyMethodDef methods[] = {{"_bind", bind_entry, METH_VARARGS, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(call_entry)},
                                {Py_tp_dealloc, reinterpret_cast<void *>(free_entry)},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"kernelc._native.Entry", sizeof(EntryObject), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return Ref(PyType_FromSpec(&spec));
}

Ref classify(PyObject *subject_of, PyObject *arguments) {
  const Py_ssize_t count = PyTuple_Size(arguments);
  Ref kinds(PyTuple_New(count + 1));
  std::optional<Place> place;
  Parameter anonymous;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject *argument = PyTuple_GetItem(arguments, i);
    if (!is_array(argument)) {
      PyTuple_SetItem(kinds.get(), i + 1,
                      Py_NewRef(reinterpret_cast<PyObject *>(Py_TYPE(argument))));
      continue;
    }
    try {
      Array array(anonymous, argument);
      if (array.place() != on_cpu && !array.producer().exchange)
        array.open(array.own_stream().value_or(nullptr));
      else
        array.open(nullptr);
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
