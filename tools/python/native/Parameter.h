// A number or an array that a kernel or a host function takes.
#pragma once

#include "Objects.h"

#include <kc/abi.h>

#include <vector>

namespace kc::python {

struct Parameter {
  /// "kernel 'add': 'x'"
  std::string subject;
  /// In the buffer of arguments.
  std::uint32_t offset = 0;
  /// `other` for raw bytes.
  abi::Scalar scalar = abi::Scalar::other;
  /// How many scalars, or raw bytes, make up a value or an element.
  std::int64_t lanes = 1;
  /// 0 if this is no array.
  int rank = 0;
  std::int64_t alignment = 1;
  bool writes = false;
  /// The extents of a `TileOut`.
  std::vector<std::int64_t> tile;
  abi::Guarantee guarantee = abi::Guarantee::none;
  /// An array in a `std::optional`, which takes None too.
  bool optional = false;

  /// From a tuple of the above.
  static Parameter from(PyObject *fields);

  bool is_absent(PyObject *argument) const { return optional && argument == Py_None; }

  /// `predicate` follows the subject.
  [[noreturn]] void refuse(const std::string &predicate, Errc code = Errc::contract) const;

  /// Converts `value`, which must fit, into `buffer`.
  void store(PyObject *value, char *buffer) const;
};

Ref load_scalar(abi::Scalar scalar, const void *bytes);
/// As NumPy and PyTorch call it.
const char *dtype_name(abi::Scalar scalar);

} // namespace kc::python
