// Other libraries' arrays.
#pragma once

#include "Parameter.h"
#include "Torch.h"

#include <kc/host/stream.h>

#include <dlpack/dlpack.h>

#include <optional>

namespace kc::python {

/// What all the arrays of one Python type have in common.
struct Producer {
  /// Empty unless the type is PyTorch's.
  std::optional<Torch> torch;
  /// PyTorch has this from 2.10 on. Its `__dlpack__` alone costs more than a launch.
  const DLPackExchangeAPI *exchange;
  /// Maps a GPU's ordinal to the library's current stream. Null if it has none.
  PyObject *current_stream;
  bool immutable;

  /// Null if `object` is no array.
  static const Producer *of(PyObject *object);
};

/// A GPU's ordinal.
using Place = int;
inline constexpr Place on_cpu = -1;
std::string place_name(Place place);

/// An argument for an array parameter. Reading it takes three steps, because the library that owns
/// it must be told the stream, which depends on all the arguments.
class Array {
public:
  Array(const Parameter &parameter, PyObject *argument);

  /// Once it has a place and a stream, so that the library's earlier work comes first.
  void open(void *stream);
  /// Refuses an array that does not suit the parameter.
  void check();

  const Parameter &parameter() const { return *parameter_; }
  const Producer &producer() const { return *producer_; }
  Place place() const { return place_; }
  /// The stream on which its library will next use or free it, if there is such a stream.
  std::optional<void *> own_stream() const;

  // Once it is open.
  abi::Scalar scalar() const;
  bool is_complex() const { return tensor_.dtype.code == kDLComplex; }
  int rank() const { return tensor_.ndim; }
  /// Null unless it is a `kernelc.partition`.
  PyObject *partition() const { return partition_; }

  // Once it is checked.
  const detail::Layout &layout() const { return layout_; }
  /// As a tensor, which a host function needs and a kernel does not.
  detail::View borrow(Stream &stream) const;
  /// If it is an output, tells its library that it has changed.
  void mark_written() const;
  /// Keeps the memory for as long as the process runs.
  void leak();

private:
  static constexpr int max_axes = abi::max_rank + 1;

  void take(const DLTensor &tensor);
  void take_capsule(Ref capsule);
  void check_torch() const;
  void read_layout();
  [[noreturn]] void refuse_shape() const;
  [[noreturn]] void refuse_export() const;

  const Parameter *parameter_;
  /// The call's arguments keep these alive.
  PyObject *object_, *partition_ = nullptr;
  const Producer *producer_;
  Ref capsule_;
  Place place_ = on_cpu;
  abi::Guarantee guarantee_ = abi::Guarantee::none;
  bool forced_writable_ = false, read_only_ = false;
  /// Its extents and strides are those below.
  DLTensor tensor_;
  Index extents_[max_axes], strides_[max_axes];
  detail::Layout layout_;
  /// The elements from its first to its last.
  Index span_ = 0;
};

} // namespace kc::python
