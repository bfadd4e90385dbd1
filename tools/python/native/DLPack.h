// The part of DLPack 1.x's binary interface that a consumer reads.
#pragma once

#include <cstdint>

namespace kc::python::dlpack {

enum class DeviceType : std::int32_t { cpu = 1, cuda = 2, cuda_host = 3, cuda_managed = 13 };

enum class TypeCode : std::uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  floating = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  f8e4m3 = 10,
  f8e5m2 = 12
};

struct Tensor {
  char *data;
  DeviceType device_type;
  std::int32_t device_id;
  std::int32_t rank;
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t *extents;
  /// In elements. Null means row-major.
  const std::int64_t *strides;
  std::uint64_t byte_offset;
};

/// What a capsule named "dltensor_versioned" holds. One named "dltensor" starts with the `Tensor`.
struct VersionedTensor {
  std::uint32_t major, minor;
  void *context, *deleter;
  std::uint64_t flags;
  Tensor tensor;
};
inline constexpr std::uint64_t read_only = 1, copied = 2;

/// What a type's `__dlpack_c_exchange_api__` holds. Each function gives 0, or sets Python's error.
struct ExchangeApi {
  std::uint32_t major, minor;
  const void *older, *allocate, *export_owning, *import_owning;
  /// May be null. The result lasts only until Python runs again.
  int (*view)(void *object, Tensor *tensor);
  int (*current_stream)(DeviceType type, std::int32_t id, void **stream);
};

} // namespace kc::python::dlpack
