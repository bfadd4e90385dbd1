#include "Array.h"

#include "../../../lib/Runtime/Text.h"

#include <bit>
#include <unordered_map>

namespace kc::python {
namespace {

using abi::Scalar;
using detail::list_text, detail::text;

/// To DLPack and to CUDA, this too names the default stream.
void *const legacy_stream = reinterpret_cast<void *>(1);

std::optional<Producer> ask_for_producer(PyObject *object) {
  Ref answer(PyObject_CallFunctionObjArgs(package().producer_of, object, nullptr));
  if (answer.get() == Py_None)
    return std::nullopt;
  PyObject *torch = nullptr, *capsule = nullptr, *stream = nullptr;
  int immutable = 0;
  if (PyArg_ParseTuple(answer.get(), "OOOp", &torch, &capsule, &stream, &immutable) == 0)
    throw Raised();
  const char *name = "dlpack_exchange_api";
  const auto *exchange = static_cast<const DLPackExchangeAPI *>(
      PyCapsule_IsValid(capsule, name) != 0 ? PyCapsule_GetPointer(capsule, name) : nullptr);
  return Producer{torch == Py_None ? std::nullopt : std::optional(Torch(torch)),
                  exchange && exchange->header.version.major == 1 &&
                          exchange->dltensor_from_py_object_no_sync
                      ? exchange
                      : nullptr,
                  stream == Py_None ? nullptr : Py_NewRef(stream), immutable != 0};
}

/// Asks for version 1, which can say that an array is read-only.
Ref export_capsule(PyObject *object, Place place, void *stream) {
  static PyObject *const method_name = interned("__dlpack__"),
                         *const stream_key = interned("stream"),
                         *const version_key = interned("max_version");
  const Ref method(PyObject_GetAttr(object, method_name)), none(PyTuple_New(0)),
      keywords(PyDict_New());
  PyDict_SetItem(keywords.get(), version_key, Ref(Py_BuildValue("ii", 1, 1)).get());
  if (place != on_cpu)
    PyDict_SetItem(keywords.get(), stream_key,
                   Ref(PyLong_FromVoidPtr(stream ? stream : legacy_stream)).get());
  if (PyObject *capsule = PyObject_Call(method.get(), none.get(), keywords.get()))
    return Ref(capsule);
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0)
    throw Raised();
  // NumPy before 2.1 and CuPy 13 do not know `max_version`.
  PyErr_Clear();
  PyDict_DelItem(keywords.get(), version_key);
  return Ref(PyObject_Call(method.get(), none.get(), keywords.get()));
}

bool has_extents(PyObject *partition, const std::vector<std::int64_t> &extents) {
  bool agrees = PyTuple_Size(partition) == std::ssize(extents);
  for (Py_ssize_t axis = 0; agrees && axis < std::ssize(extents); ++axis)
    agrees = PyLong_AsLongLong(PyTuple_GetItem(partition, axis)) == extents.begin()[axis];
  if (!PyErr_Occurred())
    return agrees;
  take_error();
  return false;
}

} // namespace

const Producer *Producer::of(PyObject *object) {
  // It keeps the types alive, so that no other can take an address.
  static auto &known = *new std::unordered_map<PyObject *, std::optional<Producer>>;
  auto *type = reinterpret_cast<PyObject *>(Py_TYPE(object));
  static const decltype(known.begin())::value_type *last = nullptr;
  if (last && last->first == type)
    return last->second ? &*last->second : nullptr;
  auto found = known.find(type);
  if (found == known.end()) [[unlikely]] {
    const std::optional<Producer> producer = ask_for_producer(object);
    found = known.emplace(Py_NewRef(type), producer).first;
  }
  last = &*found;
  return of(object);
}

std::string place_name(Place place) { return place == on_cpu ? "the CPU" : text("gpu:%d", place); }

Array::Array(const Parameter &parameter, PyObject *argument)
    : parameter_(&parameter), object_(argument) {
  if (Py_TYPE(object_) == package().partition) {
    partition_ = PyTuple_GetItem(object_, 1);
    object_ = PyTuple_GetItem(object_, 0);
  }
  if (Py_TYPE(object_) == package().writable) {
    forced_writable_ = true;
    object_ = PyTuple_GetItem(object_, 0);
  }
  if (Py_TYPE(object_) == package().checked) [[unlikely]] {
    guarantee_ = static_cast<abi::Guarantee>(
        to_integer(Ref(PyObject_GetAttrString(object_, "_guarantee")).get()));
    object_ = Ref(PyObject_GetAttrString(object_, "_array")).get();
  }
  producer_ = Producer::of(object_);
  if (!producer_)
    parameter.refuse("takes an array, but was given an object of type " + type_name(object_));
  try {
    if (producer_->exchange) {
      DLTensor tensor;
      if (producer_->exchange->dltensor_from_py_object_no_sync(object_, &tensor) != 0)
        throw Raised();
      take(tensor);
    } else if (producer_->torch) {
      take_capsule(producer_->torch->export_capsule(object_));
    } else {
      static PyObject *const name = interned("__dlpack_device__");
      const Ref device(PyObject_CallMethodObjArgs(object_, name, nullptr));
      tensor_.device.device_type =
          static_cast<DLDeviceType>(to_integer(PyTuple_GetItem(device.get(), 0)));
      tensor_.device.device_id = static_cast<int>(to_integer(PyTuple_GetItem(device.get(), 1)));
    }
  } catch (const Raised &) {
    refuse_export();
  }
  const DLDeviceType type = tensor_.device.device_type;
  if ((type == kDLCUDA || type == kDLCUDAManaged) && tensor_.device.device_id >= 0)
    place_ = tensor_.device.device_id;
  else if (type != kDLCPU && type != kDLCUDAHost)
    parameter.refuse(text("is on neither the CPU nor an NVIDIA GPU, but on DLPack's device type %d",
                          static_cast<int>(type)),
                     Errc::device);
}

void Array::refuse_export() const {
  parameter_->refuse("cannot be shared through DLPack: " + take_error());
}

std::optional<void *> Array::own_stream() const {
  void *stream = nullptr;
  if (producer_->exchange) {
    if (producer_->exchange->current_work_stream(kDLCUDA, place_, &stream) != 0)
      throw Raised();
  } else if (producer_->current_stream) {
    stream = reinterpret_cast<void *>(
        to_integer(Ref(PyObject_CallFunction(producer_->current_stream, "i", place_)).get()));
  } else {
    return std::nullopt;
  }
  return stream == legacy_stream ? nullptr : stream;
}

void Array::take(const DLTensor &tensor) {
  tensor_ = tensor;
  if (tensor.ndim < 0 || tensor.ndim > max_axes)
    return;
  std::uint64_t dense = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    extents_[axis] = tensor.shape[axis];
    strides_[axis] = tensor.strides ? tensor.strides[axis] : static_cast<Index>(dense);
    dense *= static_cast<std::uint64_t>(extents_[axis]);
  }
}

void Array::take_capsule(Ref capsule) {
  // The capsule is never marked as used, so it frees the export when it goes.
  capsule_ = std::move(capsule);
  if (const char *name = "dltensor_versioned"; PyCapsule_IsValid(capsule_.get(), name) != 0) {
    const auto *managed =
        static_cast<const DLManagedTensorVersioned *>(PyCapsule_GetPointer(capsule_.get(), name));
    if (managed->version.major != 1)
      parameter_->refuse(text("has version %u of DLPack, not 1", managed->version.major));
    read_only_ = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
    if (parameter_->writes && (managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0)
      parameter_->refuse("is an output, but its library shares only a copy of the array");
    take(managed->dl_tensor);
  } else if (const void *plain = PyCapsule_GetPointer(capsule_.get(), "dltensor")) {
    take(static_cast<const DLManagedTensor *>(plain)->dl_tensor);
  } else {
    throw Raised();
  }
}

void Array::open(void *stream) {
  // PyTorch's tensors are open already, and the stream is their own.
  if (producer_->torch)
    return;
  try {
    take_capsule(export_capsule(object_, place_, stream));
  } catch (const Raised &) {
    refuse_export();
  }
}

/// Of a complex number, that of its parts.
Scalar Array::scalar() const {
  const unsigned bits = is_complex() ? tensor_.dtype.bits / 2U : tensor_.dtype.bits;
  if (tensor_.dtype.lanes != 1 || !std::has_single_bit(bits) || bits < 8 || bits > 64)
    return Scalar::other;
  using enum Scalar;
  const auto choose = [&](std::initializer_list<Scalar> by_size) {
    return by_size.begin()[std::countr_zero(bits / 8)];
  };
  switch (tensor_.dtype.code) {
  case kDLInt:
    return choose({i8, i16, i32, i64});
  case kDLUInt:
    return choose({u8, u16, u32, u64});
  case kDLFloat:
  case kDLComplex:
    return choose({other, f16, f32, f64});
  case kDLBfloat:
    return choose({other, bf16, other, other});
  case kDLBool:
    return choose({boolean, other, other, other});
  case kDLFloat8_e4m3fn:
    return choose({f8e4m3, other, other, other});
  case kDLFloat8_e5m2:
    return choose({f8e5m2, other, other, other});
  default:
    return other;
  }
}

void Array::check_torch() const {
  const Torch &torch = *producer_->torch;
  if (parameter_->writes && !forced_writable_)
    torch.check_gradient(*parameter_, object_);
  if (span_ == 0)
    return;
  torch.check_values(*parameter_, object_, is_complex());
  torch.check_storage(*parameter_, object_, layout_.data, tensor_.dtype.bits / 8,
                      span_ * layout_.element_size);
}

void Array::refuse_shape() const {
  const Parameter &wanted = *parameter_;
  std::string takes = text("takes an array of rank %d", wanted.rank);
  if (wanted.lanes > 1 && !is_complex())
    takes =
        text("has elements of %ld %s, so it takes an array of rank %d whose last axis holds one "
             "element, without gaps",
             wanted.lanes, dtype_name(wanted.scalar), wanted.rank + 1);
  wanted.refuse(takes + ", but was given one of " +
                (rank() < 0 || rank() > max_axes ? text("rank %d", rank())
                                                 : "extents " + list_text(extents_, rank())));
}

void Array::read_layout() {
  const Parameter &wanted = *parameter_;
  if (scalar() != wanted.scalar || (is_complex() && wanted.lanes != 2))
    wanted.refuse(
        text("takes an array of %s, but was given one of %s%s", dtype_name(wanted.scalar),
             is_complex() ? "complex " : "",
             scalar() == Scalar::other ? "a type that kernels lack" : dtype_name(scalar())));
  // An element that is a struct has an axis of its own.
  const Index lanes = is_complex() ? 1 : wanted.lanes;
  if (rank() != wanted.rank + (lanes > 1 ? 1 : 0) || (lanes > 1 && extents_[wanted.rank] != lanes))
    refuse_shape();

  detail::Layout &layout = layout_;
  layout.element_size = wanted.lanes * tensor_.dtype.bits / (is_complex() ? 16 : 8);
  layout.rank = wanted.rank;
  bool is_empty = false;
  for (int axis = 0; axis < wanted.rank; ++axis)
    is_empty |= (layout.extents[axis] = extents_[axis]) == 0;
  if (is_empty)
    return;
  if (lanes > 1 && strides_[wanted.rank] != 1)
    refuse_shape();
  for (int axis = 0; axis < wanted.rank; ++axis) {
    const Index stride = strides_[axis];
    const bool is_usable = stride >= 0 && (lanes == 1 || stride % lanes == 0);
    if (extents_[axis] < 0 || (!is_usable && extents_[axis] > 1))
      wanted.refuse(
          text("has the strides %s, but a kernel steps forwards by whole elements; pass a "
               "contiguous copy",
               list_text(strides_, rank()).c_str()));
    layout.strides[axis] = !is_usable ? 0 : lanes == 1 ? stride : stride / lanes;
  }
  if (!tensor_.data)
    wanted.refuse("has no memory of its own");
  layout.data = static_cast<char *>(tensor_.data) + tensor_.byte_offset;
  if ((reinterpret_cast<Index>(layout.data) & (wanted.alignment - 1)) != 0)
    wanted.refuse(text("is not aligned to %ld bytes, as its elements must be", wanted.alignment));

  Index count = layout.element_size, bytes = 0;
  bool overflows = false;
  span_ = 1;
  for (int axis = 0; axis < layout.rank; ++axis) {
    Index reach = 0;
    overflows |= __builtin_mul_overflow(layout.extents[axis] - 1, layout.strides[axis], &reach);
    overflows |= __builtin_add_overflow(span_, reach, &span_);
    overflows |= __builtin_mul_overflow(count, layout.extents[axis], &count);
  }
  if (overflows || __builtin_mul_overflow(span_, layout.element_size, &bytes))
    wanted.refuse("is so large that its size overflows", Errc::bounds);
}

void Array::check() {
  const Parameter &wanted = *parameter_;
  if (guarantee_ != wanted.guarantee) [[unlikely]]
    wanted.refuse(
        wanted.guarantee == abi::Guarantee::none     ? "takes a plain array, not checked integers"
        : wanted.guarantee == abi::Guarantee::rising ? "takes a kernelc.checked_offsets"
                                                     : "takes a kernelc.checked_distinct");
  read_layout();
  if (wanted.writes && !forced_writable_ && (read_only_ || producer_->immutable))
    wanted.refuse("is an output, but was given a read-only array", Errc::alias);
  if (producer_->torch)
    check_torch();
  if (partition_) {
    if (wanted.tile.empty())
      wanted.refuse("is not a TileOut, so it takes no partition");
    if (!has_extents(partition_, wanted.tile))
      wanted.refuse(text("has tiles of %s, but was given a partition into %s",
                         list_text(wanted.tile.data(), wanted.rank).c_str(),
                         text_of(partition_).c_str()));
  }
}

detail::View Array::borrow(Stream &stream) const {
  detail::View view = detail::borrow(stream.state(), layout_.data,
                                     {nullptr, layout_.element_size, 1, {span_}, {1}});
  view.layout = layout_;
  return view;
}

void Array::mark_written() const {
  if (parameter_->writes && producer_->torch)
    producer_->torch->increment_version(object_);
}

void Array::leak() {
  Py_INCREF(object_);
  capsule_.release();
}

} // namespace kc::python
