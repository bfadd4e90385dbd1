#include "Torch.h"

#include "../../../lib/Runtime/Text.h"

namespace kc::python {
namespace {

Ref item_of(PyObject *functions, const char *name) {
  return Ref(PyMapping_GetItemString(functions, name));
}

} // namespace

Torch::Method::Method(PyObject *functions, const char *name) : name_(name) {
  const Ref bound = item_of(functions, name);
  if (PyCFunction_Check(bound.get()) && PyCFunction_GetFlags(bound.get()) == METH_NOARGS)
    function_ = PyCFunction_GetFunction(bound.get());
}

Ref Torch::Method::operator()(PyObject *tensor) const {
  return Ref(function_ ? function_(tensor, nullptr) : PyObject_CallMethod(tensor, name_, nullptr));
}

Torch::Torch(PyObject *functions)
    : is_neg_(functions, "is_neg"), is_conj_(functions, "is_conj"),
      untyped_storage_(functions, "untyped_storage"), storage_offset_(functions, "storage_offset"),
      to_dlpack_(item_of(functions, "to_dlpack").release()),
      is_grad_enabled_(item_of(functions, "is_grad_enabled").release()),
      increment_version_(item_of(functions, "increment_version").release()) {}

Ref Torch::export_capsule(PyObject *tensor) const {
  return Ref(PyObject_CallFunctionObjArgs(to_dlpack_, tensor, nullptr));
}

void Torch::check_values(const Parameter &parameter, PyObject *tensor, bool is_complex) const {
  if (is_complex && is_true(is_conj_(tensor)))
    parameter.refuse("is conjugated lazily; pass its resolve_conj()");
  if (is_true(is_neg_(tensor)))
    parameter.refuse("is negated lazily; pass its resolve_neg()");
}

void Torch::check_storage(const Parameter &parameter, PyObject *tensor, const void *data,
                          std::int64_t item_bytes, std::int64_t bytes) const {
  const std::int64_t start = to_integer(storage_offset_(tensor).get()) * item_bytes;
  // The storage's own address is null.
  if (reinterpret_cast<std::int64_t>(data) == start)
    parameter.refuse("has no memory of its own");
  const std::int64_t size = PyObject_Size(untyped_storage_(tensor).get());
  if (size < 0)
    throw Raised();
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
}

void Torch::increment_version(PyObject *tensor) const {
  const Ref tensors(PyTuple_Pack(1, tensor));
  const Ref none(PyObject_CallFunctionObjArgs(increment_version_, tensors.get(), nullptr));
}

} // namespace kc::python
