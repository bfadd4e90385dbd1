// What DLPack does not say about PyTorch's tensors, and what autograd must be told of them.
#pragma once

#include "Parameter.h"

namespace kc::python {

class Torch {
public:
  /// From what `_torch_functions` of kernelc/_arguments.py gives.
  explicit Torch(PyObject *functions);

  /// Unlike `__dlpack__`, this takes a tensor that requires a gradient.
  Ref export_capsule(PyObject *tensor) const;

  /// Refuses a tensor whose values are not those in its memory.
  void check_values(const Parameter &parameter, PyObject *tensor, bool is_complex) const;
  /// Refuses one whose storage lacks the `bytes` from `data` on, as after a `resize_` of it.
  void check_storage(const Parameter &parameter, PyObject *tensor, const void *data,
                     std::int64_t item_bytes, std::int64_t bytes) const;
  /// Refuses an output whose write autograd would have to record.
  void check_gradient(const Parameter &parameter, PyObject *tensor) const;

  /// As after an in-place operation, a backward pass that needs the old values then fails.
  void increment_version(PyObject *tensor) const;

private:
  /// A method of tensors that takes no arguments. A launch calls several for each tensor, so this
  /// goes straight to the C function.
  class Method {
  public:
    Method(PyObject *functions, const char *name);
    Ref operator()(PyObject *tensor) const;

  private:
    const char *name_;
    /// Null if it has another calling convention.
    PyCFunction function_ = nullptr;
  };

  Method is_neg_, is_conj_, untyped_storage_, storage_offset_;
  /// These are kept until the process ends.
  PyObject *to_dlpack_, *is_grad_enabled_, *increment_version_;
};

} // namespace kc::python
