// The operands of the tensor cores.
#pragma once

#include <kc/abi.h>
#include <kc/device/float8.h>

namespace kc::detail {

/// With `f32` for tf32.
inline unsigned elements_per_word(abi::Scalar format) {
  if (format == abi::Scalar::f32)
    return 1;
  return format == abi::Scalar::f16 || format == abi::Scalar::bf16 ? 2 : 4;
}

inline bool is_byte(abi::Scalar format) {
  return format == abi::Scalar::i8 || format == abi::Scalar::u8;
}

/// Element `position` of a word.
template <class Sum> Sum decode(std::uint32_t word, unsigned position, abi::Scalar format) {
  const auto half = static_cast<std::uint16_t>(word >> (16 * position & 31));
  const auto byte = static_cast<std::uint8_t>(word >> 8 * position);
  switch (format) {
  case abi::Scalar::f16:
    return static_cast<Sum>(__kc_f16_to_f32(half));
  case abi::Scalar::bf16:
    return static_cast<Sum>(__kc_bf16_to_f32(half));
  case abi::Scalar::f8e4m3:
    return static_cast<Sum>(f8e4m3::from_bits(byte));
  case abi::Scalar::f8e5m2:
    return static_cast<Sum>(f8e5m2::from_bits(byte));
  case abi::Scalar::i8:
    return static_cast<Sum>(static_cast<std::int8_t>(byte));
  case abi::Scalar::u8:
    return static_cast<Sum>(byte);
  default:
    return static_cast<Sum>(__builtin_bit_cast(float, word & ~0x1fffU));
  }
}

/// Where the hardware puts the byte at `offset` of shared memory, in rows of `row_bytes`.
inline std::size_t swizzle(std::size_t offset, std::size_t row_bytes) {
  return offset ^ (offset >> 3 & (row_bytes - abi::vector_bytes));
}

} // namespace kc::detail
