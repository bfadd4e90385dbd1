// Every module that kernelc builds for Python links this code and the runtime, and so needs nothing
// else that is compiled. `kernelc._native` is such a module without any kernels.

#include "Module.h"

#include "../../../lib/Runtime/Cache/Cache.h"
#include "../../../lib/Runtime/Cache/Deferred.h"
#include "../../../lib/Runtime/Cache/Specialize.h"
#include "../../../lib/Runtime/Gpu/LaunchChain.h"
#include "../../../lib/Runtime/Release.h"
#include "../../../lib/Runtime/Text.h"
#include "Callable.h"
#include "Chooser.h"
#include "Cover.h"
#include "Entry.h"
#include "Streams.h"

#include <kc/host/bench.h>

#include <sys/mman.h>
#include <unistd.h>

// The linker defines these around `abi::exports_section`.
// NOLINTBEGIN(readability-identifier-naming)
extern "C"
    [[gnu::weak, gnu::visibility("hidden")]] const kc::abi::Exports *const __start_kc_exports[],
        *const __stop_kc_exports[];
// NOLINTEND(readability-identifier-naming)

namespace kc::python {
namespace {

/// Where the package is not installed, imports the module's own copy of it. Either of the two may
/// be the older, so each refuses the other.
constexpr const char *import_package = R"(
import importlib.util, sys, zipimport
found = "kernelc" in sys.modules or getattr(importlib.util.find_spec("kernelc"), "origin", None)
if not found:
    spec = zipimport.zipimporter(core.open_archive()).find_spec("kernelc")
    sys.modules["kernelc._native"] = core
    sys.modules["kernelc"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["kernelc"])
installed = importlib.import_module("kernelc").__version__
if installed != core.release:
    raise ImportError(f"'{module.__name__}' needs kernelc {core.release}, but the package 'kernelc' is {installed}")
importlib.import_module("kernelc._modules").populate(module, core)
)";

std::span<const abi::Exports *const> own_exports() {
  return {__start_kc_exports, __stop_kc_exports};
}

Ref capsule_of(const void *pointer, const char *name) {
  return pointer ? Ref(PyCapsule_New(const_cast<void *>(pointer), name, nullptr))
                 : Ref::to(Py_None);
}

/// The manifest, the stubs, the entries and the source.
Ref describe(const abi::Exports &exports) {
  const Ref entries(PyList_New(0));
  for (const void *entry : exports.entries)
    PyList_Append(entries.get(), capsule_of(entry, "kernelc.entry").get());
  return Ref(Py_BuildValue("ssOO", exports.manifest, exports.stubs, entries.get(),
                           capsule_of(exports.source, "kernelc.source").get()));
}

template <class... Fields> void parse(PyObject *arguments, const char *format, Fields... fields) {
  if (PyArg_ParseTuple(arguments, format, fields...) == 0)
    throw Raised();
}

Ref list_exports(PyObject *) {
  Ref list(PyList_New(0));
  for (const abi::Exports *exports : own_exports()) {
    detail::check_release(exports->release, "an object of this module");
    PyList_Append(list.get(), describe(*exports).get());
  }
  return list;
}

Ref open_archive(PyObject *) {
  const int file = memfd_create("kernelc.zip", MFD_CLOEXEC);
  const std::span archive = package_archive();
  if (file < 0 || write(file, archive.data(), archive.size()) != std::ssize(archive))
    return Ref(PyErr_SetFromErrno(PyExc_OSError));
  return Ref(PyUnicode_FromFormat("/proc/self/fd/%d", file));
}

std::vector<std::string> texts_of(PyObject *tuple) {
  std::vector<std::string> texts;
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); ++i)
    texts.push_back(text_of(PyTuple_GetItem(tuple, i)));
  return texts;
}

Ref cache_folder(PyObject *key) { return decoded(detail::cached_folder(texts_of(key)).c_str()); }

Ref build_module(PyObject *arguments) {
  PyObject *source = nullptr, *folder = nullptr, *flags = nullptr, *compiler = nullptr;
  parse(arguments, "OOO!O", &source, &folder, &PyTuple_Type, &flags, &compiler);
  const std::vector<std::string> words = texts_of(flags);
  const detail::Path source_path = text_of(source), base = text_of(folder),
                     compiler_path = text_of(compiler);
  detail::CachedModule module;
  {
    const Unlocked unlocked;
    module = detail::cached_module(source_path, base, words, compiler_path);
  }
  return Ref(Py_BuildValue("Oy#", decoded(module.library.c_str()).get(), module.headers.data(),
                           std::ssize(module.headers)));
}

const abi::Source &source_of(PyObject *capsule) {
  const void *source = PyCapsule_GetPointer(capsule, "kernelc.source");
  if (!source)
    throw Raised();
  return *static_cast<const abi::Source *>(source);
}

Ref read_snapshot(PyObject *arguments) {
  const abi::Array<char> snapshot = source_of(PyTuple_GetItem(arguments, 0)).snapshot;
  return Ref(PyBytes_FromStringAndSize(snapshot.data, static_cast<Py_ssize_t>(snapshot.size)));
}

Ref specialize(PyObject *arguments) {
  const char *what = nullptr, *code = nullptr, *headers = nullptr, *target = nullptr;
  Py_ssize_t headers_size = 0;
  PyObject *source = nullptr, *compiler = nullptr;
  parse(arguments, "sOy#Oss", &what, &source, &headers, &headers_size, &compiler, &code, &target);
  const abi::Source *pointer = &source_of(source);
  const detail::Specialization request{
      what,       pointer, compiler == Py_None ? pointer->compiler : text_of(compiler),
      "appended", "",      code};
  const abi::Exports *exports = nullptr;
  {
    const Unlocked unlocked;
    const std::string_view stamps(headers, static_cast<std::size_t>(headers_size));
    detail::refuse_changed_headers(stamps, what);
    exports = &detail::load_specialization(request, target);
    // One may have changed while the compiler ran.
    detail::refuse_changed_headers(stamps, what);
  }
  return describe(*exports);
}

/// The target and the model of the device at a place.
Ref describe_device(PyObject *arguments) {
  Place place = on_cpu;
  parse(arguments, "i", &place);
  const Device device = device_at(place);
  return Ref(Py_BuildValue("ss", detail::target_of(device).c_str(), device.properties().model));
}

/// What `--report` says of a kernel's forms for a target, or None if it has no code for that.
Ref report(PyObject *arguments) {
  PyObject *capsule = nullptr;
  const char *target = nullptr;
  parse(arguments, "Os", &capsule, &target);
  const auto *kernel =
      static_cast<const abi::Kernel *>(PyCapsule_GetPointer(capsule, "kernelc.entry"));
  if (!kernel)
    throw Raised();
  if (kernel->deferred) {
    const Unlocked unlocked;
    kernel = &detail::compile_deferred(*kernel, target, /*every_form=*/true);
  }
  for (const abi::Image &image : kernel->module->images) {
    if (target != detail::text("sm_%u%s", image.arch, image.arch_specific != 0 ? "a" : ""))
      continue;
    std::string text;
    for (const abi::Entry &entry : image.entries[kernel->number])
      text += entry.report;
    return decoded(text.c_str());
  }
  return Ref::to(Py_None);
}

Ref classify_arguments(PyObject *arguments) {
  return classify(PyTuple_GetItem(arguments, 0), PyTuple_GetItem(arguments, 1));
}

Ref check_integers(PyObject *arguments) {
  PyObject *object = nullptr;
  abi::Guarantee guarantee = abi::Guarantee::none;
  parse(arguments, "OI", &object, &guarantee);
  Parameter parameter{.subject = "a check of integers", .rank = 1, .tile = {}};
  Array array(parameter, object);
  CallStream stream(array.place(), {&array, 1});
  array.open(stream.cuda_stream());
  using enum abi::Scalar;
  parameter.scalar = array.scalar();
  if (parameter.scalar < i8 || parameter.scalar > u64)
    parameter.refuse("takes an array of integers");
  array.check();
  const detail::View view = array.borrow(stream.get());
  {
    const Unlocked unlocked;
    detail::checked_copy(stream.get().state(), view, parameter.scalar <= i64, guarantee);
  }
  return Ref::to(Py_None);
}

Ref speed_up_cover(PyObject *arguments) { return remember_covers(PyTuple_GetItem(arguments, 0)); }

Ref bench_work(PyObject *arguments) {
  PyObject *work = nullptr;
  Place place = on_cpu;
  std::uintptr_t cuda_stream = 0;
  BenchOptions options;
  int flush_l2 = 0;
  parse(arguments, "Oikiip", &work, &place, &cuda_stream, &options.rounds, &options.warm_up,
        &flush_l2);
  options.flush_l2 = flush_l2 != 0;
  CallStream stream(place, reinterpret_cast<void *>(cuda_stream));
  auto call = [&] { const Ref result(PyObject_CallNoArgs(work)); };
  const Timing timing = [&] {
    Unlocked unlocked;
    const Timing measured = bench(
        stream.get(),
        [&] {
          // On the CPU the work is not enqueued, so it must not start before the first event.
          if (place == on_cpu)
            stream.get().sync();
          unlocked.relocked(detail::Action(call));
        },
        options);
    stream.get().device().trim_memory();
    return measured;
  }();
  return Ref(Py_BuildValue("dddiOs", timing.median, timing.min, timing.spread, timing.rounds,
                           timing.flushed_l2 ? Py_True : Py_False, timing.machine));
}

/// Each argument is a tuple of one of this module's entries and the arguments for that.
Ref hand_over(PyObject *arguments) {
  const detail::HandOver scope;
  for (PyObject *call : items_of(arguments)) {
    const Ref rest(PyTuple_GetSlice(call, 1, PyTuple_Size(call)));
    const Ref result(PyObject_CallObject(PyTuple_GetItem(call, 0), rest.get()));
  }
  return Ref::to(Py_None);
}

Ref find_default_place(PyObject *) { return Ref(PyLong_FromLong(default_place())); }

Ref get_last_form(PyObject *) { return find_last_form(); }

Ref synchronize_devices(PyObject *) {
  synchronize();
  return Ref::to(Py_None);
}

template <Ref (*Function)(PyObject *)> constexpr PyMethodDef method(const char *name) {
  return {
      name,
      [](PyObject *, PyObject *arguments) { return guarded([&] { return Function(arguments); }); },
      METH_VARARGS, nullptr};
}

void add_core(PyObject *core) {
  static PyMethodDef methods[] = {method<list_exports>("exports"),
                                  method<open_archive>("open_archive"),
                                  method<build_module>("build_module"),
                                  method<specialize>("specialize"),
                                  method<read_snapshot>("snapshot"),
                                  method<cache_folder>("cache_folder"),
                                  method<describe_device>("describe_device"),
                                  method<report>("report"),
                                  method<classify_arguments>("classify"),
                                  method<check_integers>("check_integers"),
                                  method<speed_up_cover>("remember_covers"),
                                  method<bench_work>("bench"),
                                  method<hand_over>("hand_over"),
                                  method<find_default_place>("default_place"),
                                  method<get_last_form>("last_form"),
                                  method<synchronize_devices>("synchronize"),
                                  {}};
  if (PyModule_AddFunctions(core, methods) != 0 ||
      PyModule_AddStringConstant(core, "release", detail::release_name) != 0 ||
      PyModule_AddObjectRef(core, "Entry", make_entry_type().get()) != 0 ||
      PyModule_AddObjectRef(core, "Chooser", make_chooser_type().get()) != 0)
    throw Raised();
}

int execute(PyObject *module) {
  PyObject *done = guarded([&] {
    if (own_exports().empty()) {
      add_core(module);
      return Ref::to(Py_None);
    }
    const Ref core(PyModule_New("kernelc._native"));
    add_core(core.get());
    const Ref names(Py_BuildValue("{sOsOsO}", "module", module, "core", core.get(), "__builtins__",
                                  PyEval_GetBuiltins()));
    const Ref code(Py_CompileString(import_package, "<kernelc>", Py_file_input));
    return Ref(PyEval_EvalCode(code.get(), names.get(), names.get()));
  });
  Py_XDECREF(done);
  return done ? 0 : -1;
}

} // namespace
} // namespace kc::python

void *kc_python_module() {
  static PyModuleDef_Slot slots[] = {{Py_mod_exec, reinterpret_cast<void *>(kc::python::execute)},
                                     {}};
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "kernelc", nullptr, 0, nullptr, slots, nullptr, nullptr, nullptr};
  return PyModuleDef_Init(&definition);
}
