#include "CopyPlan.h"

#include <algorithm>

namespace kc::detail {

Command plan_copy(const Layout &from, const Layout &to) {
  using Axis = StridedCopy::Axis;
  Axis sorted[abi::max_rank];
  int count = 0;
  for (int axis = 0; axis < to.rank; ++axis)
    if (to.extents[axis] > 1)
      sorted[count++] = {to.extents[axis], to.strides[axis] * to.element_size,
                         from.strides[axis] * from.element_size};
  // Neighbouring threads then write neighbouring bytes.
  std::sort(sorted, sorted + count, [](Axis a, Axis b) { return a.to_stride < b.to_stride; });

  // Start from an element's bytes, and fold in each axis that just continues the one before.
  StridedCopy copy{to.data, from.data, 1, 1, 1, {{to.element_size, 1, 1}}};
  for (int i = 0; i < count; ++i) {
    Axis &inner = copy.axes[copy.rank - 1];
    if (sorted[i].to_stride == inner.extent * inner.to_stride &&
        sorted[i].from_stride == inner.extent * inner.from_stride)
      inner.extent *= sorted[i].extent;
    else
      copy.axes[copy.rank++] = sorted[i];
  }
  if (copy.rank == 1)
    return Copy{to.data, from.data, static_cast<std::size_t>(to.bytes())};

  // The unit is the largest power of two that divides every address.
  Index bits = abi::vector_bytes | reinterpret_cast<Index>(to.data) |
               reinterpret_cast<Index>(from.data) | copy.axes[0].extent;
  for (int axis = 1; axis < copy.rank; ++axis)
    bits |= copy.axes[axis].to_stride | copy.axes[axis].from_stride;
  const Index unit = bits & -bits;
  copy.unit = static_cast<std::int32_t>(unit);
  copy.count = to.bytes() / unit;
  copy.axes[0] = {copy.axes[0].extent / unit, unit, unit};
  if (copy.axes[0].extent == 1)
    std::shift_left(copy.axes, copy.axes + copy.rank--, 1);
  return copy;
}

} // namespace kc::detail
