#include "Torch.h"

#include "../../../lib/Runtime/Text.h"

#include <cstring>

#include <dlfcn.h>

namespace kc::python {
namespace {

/// A tensor's Python object holds its `at::Tensor`, whose one member points to `implementation`.
std::size_t find_handle(PyObject *tensor, Py_ssize_t size, std::uintptr_t implementation) {
  const auto *bytes = reinterpret_cast<const char *>(tensor);
  for (Py_ssize_t offset = sizeof(PyObject); offset < size; offset += sizeof implementation)
    if (std::memcmp(bytes + offset, &implementation, sizeof implementation) == 0)
      return static_cast<std::size_t>(offset);
  return 0;
}

bool is_true_of(PyObject *tensor, const char *method) {
  return is_true(Ref(PyObject_CallMethod(tensor, method, nullptr)));
}

} // namespace

Torch::Torch(PyObject *description) {
  PyObject *library_path = nullptr, *tensor = nullptr;
  Py_ssize_t size = 0;
  std::uintptr_t implementation = 0;
  if (PyArg_ParseTuple(description, "OOnkOOOOO!", &library_path, &tensor, &size, &implementation,
                       &to_dlpack_, &is_grad_enabled_, &increment_version_, &has_tangent_,
                       &PyDict_Type, &forward_ad_) == 0)
    throw Raised();
  for (PyObject *kept :
       {to_dlpack_, is_grad_enabled_, increment_version_, has_tangent_, forward_ad_})
    Py_INCREF(kept);
  handle_offset_ = find_handle(tensor, size, implementation);
  void *library = dlopen(text_of(library_path).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  storage_offset_ = reinterpret_cast<Getter>(dlsym(library, "aoti_torch_get_storage_offset"));
  storage_size_ = reinterpret_cast<Getter>(dlsym(library, "aoti_torch_get_storage_size"));
  // at::native::is_neg
  is_neg_ =
      reinterpret_cast<decltype(is_neg_)>(dlsym(library, "_ZN2at6native6is_negERKNS_6TensorE"));
  if (handle_offset_ == 0 || !storage_offset_ || !storage_size_)
    detail::fail(Errc::contract, "kernelc cannot read the tensors of this version of PyTorch");
}

const Torch::Handle *Torch::handle_of(PyObject *tensor) const {
  return reinterpret_cast<const Handle *>(reinterpret_cast<const char *>(tensor) + handle_offset_);
}

bool Torch::is_in_dual_level() const {
  static PyObject *const name = interned("_current_level");
  PyObject *level = PyDict_GetItem(forward_ad_, name);
  return !level || to_integer(level) >= 0;
}

Ref Torch::export_capsule(PyObject *tensor) const {
  return Ref(PyObject_CallFunctionObjArgs(to_dlpack_, tensor, nullptr));
}

void Torch::check_values(const Parameter &parameter, PyObject *tensor, bool is_complex) const {
  if (is_complex && is_true_of(tensor, "is_conj"))
    parameter.refuse("is conjugated lazily; pass its resolve_conj()");
  if (is_neg_ ? is_neg_(handle_of(tensor)) : is_true_of(tensor, "is_neg"))
    parameter.refuse("is negated lazily; pass its resolve_neg()");
}

void Torch::check_storage(const Parameter &parameter, PyObject *tensor, const void *data,
                          std::int64_t item_bytes, std::int64_t bytes) const {
  std::int64_t offset = 0, size = 0;
  const bool has_storage = storage_offset_(handle_of(tensor), &offset) == 0 &&
                           storage_size_(handle_of(tensor), &size) == 0;
  const std::int64_t start = offset * item_bytes;
  // A view of a null address has its offset for an address.
  if (!has_storage || reinterpret_cast<std::int64_t>(data) == start)
    parameter.refuse("has no memory of its own");
  if (bytes > size - start)
    parameter.refuse(detail::text("takes up %ld bytes from byte %ld of its storage, which has been "
                                  "resized to %ld bytes",
                                  bytes, start, size));
}

void Torch::check_gradient(const Parameter &parameter, PyObject *tensor) const {
  static PyObject *const requires_grad = interned("requires_grad");
  if (is_true(Ref(PyObject_GetAttr(tensor, requires_grad))) &&
      is_true(Ref(PyObject_CallNoArgs(is_grad_enabled_))))
    parameter.refuse("is an output, but requires a gradient; write to it under torch.no_grad()");
  if (is_in_dual_level() &&
      is_true(Ref(PyObject_CallFunctionObjArgs(has_tangent_, tensor, nullptr))))
    parameter.refuse("is an output, but has a forward-mode tangent; write to its detach()");
}

void Torch::increment_version(PyObject *tensor) const {
  const Ref tensors(PyTuple_Pack(1, tensor));
  const Ref none(PyObject_CallFunctionObjArgs(increment_version_, tensors.get(), nullptr));
}

} // namespace kc::python
