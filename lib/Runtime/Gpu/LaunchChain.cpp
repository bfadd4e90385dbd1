#include "LaunchChain.h"

#include "../Arguments.h"

#include <algorithm>
#include <bit>

namespace kc::detail {

using Range = LaunchChain::Range;

static Range range_of(const abi::SliceParam &slice, const void *arguments) {
  const Layout layout = slice_layout(slice, arguments);
  const auto begin = reinterpret_cast<std::uintptr_t>(layout.data);
  Index last = 0;
  for (int axis = 0; axis < layout.rank; ++axis) {
    if (layout.extents[axis] == 0)
      return {};
    last += (layout.extents[axis] - 1) * layout.strides[axis];
  }
  // A cache keeps whole lines, so a load also brings in the old bytes around its own.
  constexpr std::uintptr_t line = 128;
  return {begin / line * line, (begin + (last + 1) * slice.element_size + line - 1) / line * line};
}

std::uint32_t first_wait_point(const KernelCall &call) {
  if (call.form->entry->wait_points.size == 0)
    return 0;
  // Thousands of short blocks would lose more by their waits than the launch gains.
  constexpr Index few_blocks = 1024, most_blocks = 4096, long_block_bytes = Index{16} * 1024;
  const Index blocks = call.shape.grid[0] * call.shape.grid[1] * call.shape.grid[2];
  if (blocks <= few_blocks || blocks > most_blocks)
    return blocks <= few_blocks ? 1 : 0;
  const bool are_long = std::ranges::any_of(call.kernel->slices, [&](const abi::SliceParam &slice) {
    const Range range = range_of(slice, call.arguments);
    return static_cast<Index>(range.end - range.begin) >= blocks * long_block_bytes;
  });
  return are_long ? 1 : 0;
}

bool LaunchChain::is_written(Range range) const {
  return std::any_of(written_.begin(), written_.begin() + count_, [&](const Range &other) {
    return other.begin < range.end && range.begin < other.end;
  });
}

std::uint32_t LaunchChain::choose_wait_point(const KernelCall &call) const {
  const abi::Array<std::uint64_t> &points = call.form->entry->wait_points;
  std::uint32_t point = first_wait_point(call);
  for (; point != 0 && point < points.size; ++point)
    for (std::uint64_t rest = points[point]; rest != 0; rest &= rest - 1)
      if (is_written(range_of(call.kernel->slices[std::countr_zero(rest)], call.arguments)))
        return point;
  return point;
}

bool LaunchChain::note_outputs(const KernelCall &call) {
  for (const abi::SliceParam &slice : call.kernel->slices) {
    if (slice.access == abi::Access::read)
      continue;
    const Range range = range_of(slice, call.arguments);
    const auto end = written_.begin() + count_;
    const auto touched = std::find_if(written_.begin(), end, [&](const Range &other) {
      return other.begin <= range.end && range.begin <= other.end;
    });
    if (touched != end)
      *touched = {std::min(touched->begin, range.begin), std::max(touched->end, range.end)};
    else if (count_ < written_.size())
      written_[count_++] = range;
    else
      return false;
  }
  return true;
}

std::uint32_t LaunchChain::add(const KernelCall &call) {
  const std::uint32_t point = is_open_ ? choose_wait_point(call) : 0;
  if (point == 0)
    count_ = 0;
  is_open_ = note_outputs(call);
  return point;
}

} // namespace kc::detail
