#include "TensorMaps.h"

#include "../Arguments.h"

#include <bit>

namespace kc::detail {

using namespace cuda;

/// A CUtensorMapDataType. Where the unit only moves bytes, it is told of unsigned integers.
static int choose_type(const abi::TensorMap &map, const Layout &layout) {
  constexpr int integers[] = {0, 1, 2, 4}, f16 = 6, f32 = 7, bf16 = 9;
  switch (map.summed) {
  case abi::Scalar::f16:
    return f16;
  case abi::Scalar::bf16:
    return bf16;
  case abi::Scalar::f32:
    return f32;
  default:
    return integers[std::countr_zero(static_cast<unsigned>(layout.element_size))];
  }
}

Result TensorMaps::get(const KernelCall &call, const abi::TensorMap &map, Encoded &encoded) {
  // The driver encodes no map without elements. This one names no memory.
  if (is_absent(call.kernel->slices[map.slice], call.arguments)) {
    encoded = {};
    return Result::success;
  }
  const Layout layout = slice_layout(call.kernel->slices[map.slice], call.arguments);
  Key key{layout.data, static_cast<std::uint32_t>(layout.element_size),
          static_cast<std::uint32_t>(layout.rank), choose_type(map, layout)};
  auto hash = reinterpret_cast<std::uint64_t>(layout.data);
  for (int position = 0; position < layout.rank; ++position) {
    const int axis = layout.rank - 1 - position;
    key.extents[position] = static_cast<std::uint64_t>(layout.extents[axis]);
    // The stride of an axis of one element may be anything, but the driver checks it.
    key.byte_strides[position] = static_cast<std::uint64_t>(
        layout.extents[axis] > 1 ? layout.strides[axis] * layout.element_size : abi::vector_bytes);
    key.box[position] =
        static_cast<std::uint32_t>(map.box_along(axis, layout.rank, layout.extents[axis]));
    hash = (hash + (key.extents[position] << 9) + key.box[position]) * 0x9e3779b97f4a7c15;
  }
  Slot &slot = slots_[hash >> (64 - slot_bits)];
  if (slot.key != key) {
    constexpr int no_interleave = 0, fill_zeros = 0;
    constexpr int l2_lines_of_128 = 2;
    constexpr std::uint32_t every_element[abi::max_tile_rank] = {1, 1, 1, 1};
    const int swizzle = std::countr_zero(key.box[0] * key.element_size / abi::vector_bytes);
    slot.key = {};
    const Result result =
        driver.tensor_map_encode(&slot.encoded, key.type, key.rank, key.data, key.extents.data(),
                                 key.byte_strides.data() + 1, key.box.data(), every_element,
                                 no_interleave, swizzle, l2_lines_of_128, fill_zeros);
    if (result != Result::success)
      return result;
    slot.key = key;
  }
  encoded = slot.encoded;
  return Result::success;
}

} // namespace kc::detail
