#include "Parameter.h"

#include <kc/device/float8.h>
#include <kc/device/half.h>

#include <cmath>
#include <cstring>
#include <type_traits>

namespace kc::python {
namespace {

using abi::Scalar;

/// Calls `visit` with a value of the scalar's type.
template <class Visit> auto with_type(Scalar scalar, Visit visit) {
  switch (scalar) {
  case Scalar::boolean:
    return visit(bool());
  case Scalar::i8:
    return visit(std::int8_t());
  case Scalar::i16:
    return visit(std::int16_t());
  case Scalar::i32:
    return visit(std::int32_t());
  case Scalar::i64:
    return visit(std::int64_t());
  case Scalar::u16:
    return visit(std::uint16_t());
  case Scalar::u32:
    return visit(std::uint32_t());
  case Scalar::u64:
    return visit(std::uint64_t());
  case Scalar::f8e4m3:
    return visit(f8e4m3());
  case Scalar::f8e5m2:
    return visit(f8e5m2());
  case Scalar::f16:
    return visit(f16());
  case Scalar::bf16:
    return visit(bf16());
  case Scalar::f32:
    return visit(float());
  case Scalar::f64:
    return visit(double());
  default:
    return visit(std::uint8_t());
  }
}

/// An array of one element would convert too, and on a GPU it would quietly wait for its stream.
bool is_array(PyObject *value) {
  return !PyLong_CheckExact(value) && !PyFloat_CheckExact(value) &&
         PyObject_HasAttrString(value, "__dlpack__") != 0 &&
         PyObject_HasAttrString(value, "__len__") != 0;
}

bool is_equal(PyObject *value, double number) {
  const int equal = PyObject_RichCompareBool(value, Ref(PyFloat_FromDouble(number)).get(), Py_EQ);
  if (equal < 0)
    throw Raised();
  return equal != 0;
}

/// NumPy's complex numbers would drop their imaginary parts.
double to_real(PyObject *value) {
  if (!PyFloat_CheckExact(value) && !PyLong_CheckExact(value) &&
      PyObject_HasAttrString(value, "imag") != 0 &&
      is_true(Ref(PyObject_GetAttrString(value, "imag")))) {
    PyErr_SetNone(PyExc_TypeError);
    throw Raised();
  }
  const double number = PyFloat_AsDouble(value);
  if (number == -1 && PyErr_Occurred())
    throw Raised();
  return number;
}

/// An integer must stay exact. Any other number is rounded, but neither to 0 nor to infinity.
template <class T> bool convert_to_floating(PyObject *value, T &result) {
  const double number = to_real(value);
  result = static_cast<T>(number);
  const auto rounded = static_cast<double>(result);
  if (PyIndex_Check(value) != 0)
    return is_equal(Ref(PyNumber_Index(value)).get(), rounded);
  // This type saturates at 448, in steps of 32.
  if (std::is_same_v<T, f8e4m3> && std::abs(number) > 448 + 16)
    return false;
  return (rounded != 0 && !std::isinf(rounded)) || is_equal(value, rounded);
}

/// Throws `Raised` if the value has another type, and gives false if it does not fit.
template <class T> bool convert(PyObject *value, T &result) {
  if constexpr (std::is_same_v<T, bool>) {
    // NumPy's bool has no __index__.
    const double number = to_real(value);
    result = number != 0;
    return number == 0 || number == 1;
  } else if constexpr (std::is_integral_v<T>) {
    const Ref index(PyNumber_Index(value));
    const auto number = [&] {
      if constexpr (std::is_signed_v<T>)
        return PyLong_AsLongLong(index.get());
      else
        return PyLong_AsUnsignedLongLong(index.get());
    }();
    result = static_cast<T>(number);
    if (number != static_cast<decltype(number)>(-1) || !PyErr_Occurred())
      return std::in_range<T>(number);
    PyErr_Clear();
    return false;
  } else {
    return convert_to_floating(value, result);
  }
}

} // namespace

Parameter Parameter::from(PyObject *fields) {
  Parameter parameter;
  const char *subject = nullptr;
  int writes = 0, optional = 0;
  PyObject *tile = nullptr;
  if (PyArg_ParseTuple(fields, "sIIlilpO!Ip", &subject, &parameter.offset, &parameter.scalar,
                       &parameter.lanes, &parameter.rank, &parameter.alignment, &writes,
                       &PyTuple_Type, &tile, &parameter.guarantee, &optional) == 0)
    throw Raised();
  parameter.subject = subject;
  parameter.writes = writes != 0;
  parameter.optional = optional != 0;
  for (Py_ssize_t axis = 0; axis < PyTuple_Size(tile); ++axis)
    parameter.tile.push_back(to_integer(PyTuple_GetItem(tile, axis)));
  return parameter;
}

void Parameter::refuse(const std::string &predicate, Errc code) const {
  detail::fail(code, "%s %s", subject.c_str(), predicate.c_str());
}

void Parameter::store(PyObject *value, char *buffer) const {
  if (guarantee == abi::Guarantee::zeroed) {
    int overflows = 0;
    PyObject *count = Py_TYPE(value) == package().fresh ? PyTuple_GetItem(value, 0) : nullptr;
    if (!count || !PyLong_Check(count))
      refuse("takes a kernelc.fresh, but was given an object of type " + type_name(value));
    // The launch refuses the -1 that an overflow gives.
    const abi::SliceData<1> cells{
        nullptr, {PyLong_AsLongLongAndOverflow(count, &overflows)}, {1}, 0};
    std::memcpy(buffer + offset, &cells, sizeof cells);
    return;
  }
  if (scalar == Scalar::other) {
    if (!PyBytes_Check(value) || PyBytes_Size(value) != lanes)
      refuse("takes " + std::to_string(lanes) + " bytes");
    std::memcpy(buffer + offset, PyBytes_AsString(value), static_cast<std::size_t>(lanes));
    return;
  }
  const auto refuse_value = [&](const std::string &given) {
    refuse(std::string("takes one ") + dtype_name(scalar) + ", but was given " + given);
  };
  if (is_array(value))
    refuse_value("an array");
  try {
    with_type(scalar, [&](auto result) {
      if (!convert(value, result))
        refuse_value(text_of(value) + ", which that type cannot hold");
      std::memcpy(buffer + offset, &result, sizeof result);
    });
  } catch (const Raised &) {
    take_error();
    refuse_value("an object of type " + type_name(value));
  }
}

Ref load_scalar(Scalar scalar, const void *bytes) {
  if (scalar == Scalar::other)
    return Ref::to(Py_None);
  return with_type(scalar, [&]<class T>(T value) {
    std::memcpy(static_cast<void *>(&value), bytes, sizeof value);
    if constexpr (std::is_same_v<T, bool>)
      return Ref(PyBool_FromLong(value));
    else if constexpr (std::is_unsigned_v<T>)
      return Ref(PyLong_FromUnsignedLongLong(value));
    else if constexpr (std::is_integral_v<T>)
      return Ref(PyLong_FromLongLong(value));
    else
      return Ref(PyFloat_FromDouble(static_cast<double>(value)));
  });
}

const char *dtype_name(Scalar scalar) {
  constexpr const char *names[] = {"unknown", "bool",     "int8",          "int16",
                                   "int32",   "int64",    "uint8",         "uint16",
                                   "uint32",  "uint64",   "float8_e4m3fn", "float8_e5m2",
                                   "float16", "bfloat16", "float32",       "float64"};
  return names[static_cast<int>(scalar)];
}

} // namespace kc::python
