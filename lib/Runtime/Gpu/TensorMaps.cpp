#include "TensorMaps.h"

#include "../Arguments.h"

#include <bit>

namespace kc::detail {

using namespace cuda;

Result TensorMaps::get(const KernelCall &call, const abi::TensorMap &map, Encoded &encoded) {
  const Layout layout = slice_layout(call.kernel->slices[map.slice], call.arguments);
  Key key{layout.data, static_cast<std::uint32_t>(layout.element_size),
          static_cast<std::uint32_t>(layout.rank)};
  auto hash = reinterpret_cast<std::uint64_t>(layout.data);
  for (int position = 0; position < layout.rank; ++position) {
    const int axis = layout.rank - 1 - position;
    key.extents[position] = static_cast<std::uint64_t>(layout.extents[axis]);
    // The stride of an axis of one element may be anything, but the driver checks it.
    key.byte_strides[position] = static_cast<std::uint64_t>(
        layout.extents[axis] > 1 ? layout.strides[axis] * layout.element_size : abi::vector_bytes);
    key.box[position] = static_cast<std::uint32_t>(map.box[axis]);
    hash = (hash + (key.extents[position] << 9) + key.box[position]) * 0x9e3779b97f4a7c15;
  }
  Slot &slot = slots_[hash >> (64 - slot_bits)];
  if (slot.key != key) {
    // The unit only moves bytes, so it is told of unsigned integers.
    constexpr int types[] = {0, 1, 2, 4}, no_interleave = 0, fill_zeros = 0;
    constexpr int l2_lines_of_128 = 2;
    constexpr std::uint32_t every_element[abi::max_tile_rank] = {1, 1, 1, 1};
    const int swizzle = std::countr_zero(key.box[0] * key.element_size / abi::vector_bytes);
    slot.key = {};
    const Result result = driver.tensor_map_encode(
        &slot.encoded, types[std::countr_zero(key.element_size)], key.rank, key.data,
        key.extents.data(), key.byte_strides.data() + 1, key.box.data(), every_element,
        no_interleave, swizzle, l2_lines_of_128, fill_zeros);
    if (result != Result::success)
      return result;
    slot.key = key;
  }
  encoded = slot.encoded;
  return Result::success;
}

} // namespace kc::detail
