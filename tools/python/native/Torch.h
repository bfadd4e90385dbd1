// What DLPack does not say about PyTorch's tensors, and what autograd must be told of them.
#pragma once

#include "Parameter.h"

namespace kc::python {

class Torch {
public:
  /// From what `_describe_torch` of kernelc/_arguments.py gives.
  explicit Torch(PyObject *description);

  /// Unlike `__dlpack__`, this takes a tensor that requires a gradient.
  Ref export_capsule(PyObject *tensor) const;

  /// Refuses a tensor whose values are not those in its memory.
  void check_values(const Parameter &parameter, PyObject *tensor, bool is_complex) const;
  /// Refuses one whose storage lacks the `bytes` from `data` on, as after a `resize_` of it.
  void check_storage(const Parameter &parameter, PyObject *tensor, const void *data,
                     std::int64_t item_bytes, std::int64_t bytes) const;
  /// Refuses an output whose write autograd would have to record, in either of its modes.
  void check_gradient(const Parameter &parameter, PyObject *tensor) const;

  /// As after an in-place operation, a backward pass that needs the old values then fails.
  void increment_version(PyObject *tensor) const;

private:
  /// An `at::Tensor`, which is what the C interface of PyTorch means by `AtenTensorHandle`.
  struct Handle;
  using Getter = std::int32_t (*)(const Handle *, std::int64_t *);

  const Handle *handle_of(PyObject *tensor) const;
  /// Tangents exist only inside one, and asking a tensor for its own costs more than a launch.
  bool is_in_dual_level() const;

  // Each array of a launch needs these. Through Python they would cost as much as all its other
  // checks together.
  std::size_t handle_offset_;
  Getter storage_offset_, storage_size_;
  /// Null if this PyTorch lacks it, since it is no part of the C interface.
  bool (*is_neg_)(const Handle *);

  /// These are kept until the process ends.
  PyObject *to_dlpack_, *is_grad_enabled_, *increment_version_, *has_tangent_;
  /// The globals of `torch.autograd.forward_ad`.
  PyObject *forward_ad_;
};

} // namespace kc::python
