// Which form of a kernel a launch's slices allow.

#include "Arguments.h"
#include "Text.h"

#include <bit>

namespace kc::detail {

CheckedArguments::Obstacle CheckedArguments::find_obstacle(const abi::Entry &entry) const {
  const auto first_of = [](std::uint64_t slices) {
    return static_cast<std::size_t>(std::countr_zero(slices));
  };
  if (const std::uint64_t strided = entry.dense & ~dense_)
    return {first_of(strided), "has a last stride other than 1"};
  if (const std::uint64_t unaligned = entry.aligned & ~aligned_)
    return {first_of(unaligned), "has rows that do not start at multiples of 16 bytes"};
  constexpr Index stride_limit = Index{1} << 40;
  for (const abi::TensorMap &map : entry.tensor_maps) {
    if (is_absent(kernel_.slices[map.slice], arguments_))
      continue;
    const Layout layout = slice_layout(kernel_.slices[map.slice], arguments_);
    // A store goes on to the end of the 16 bytes in which a row ends.
    if (kernel_.slices[map.slice].access != abi::Access::read &&
        layout.extents[layout.rank - 1] * layout.element_size % abi::vector_bytes != 0)
      return {map.slice, "is an output whose rows are no multiple of 16 bytes long"};
    for (int axis = 0; axis < layout.rank; ++axis) {
      const Index extent = layout.extents[axis], stride = layout.strides[axis];
      if (extent == 0 || extent > abi::max_mapped_extent ||
          (extent > 1 && (stride == 0 || stride * layout.element_size >= stride_limit)))
        return {map.slice, "has an extent or a stride that TMA does not take"};
    }
  }
  return {};
}

const Form *CheckedArguments::choose(const LoadedKernel &loaded) const {
  for (const Form &form : loaded.forms)
    if (!find_obstacle(*form.entry).reason)
      return &form;
  return nullptr;
}

std::string CheckedArguments::describe_obstacle(const abi::Entry &entry) const {
  const Obstacle obstacle = find_obstacle(entry);
  const abi::SliceParam &slice = kernel_.slices[obstacle.slice];
  const Layout layout = slice_layout(slice, arguments_);
  return text("'%s' (extents %s with strides %s) %s", slice.name, extents_text(layout).c_str(),
              list_text(layout.strides, layout.rank).c_str(), obstacle.reason);
}

std::string CheckedArguments::explain_slowness(const abi::Entry &chosen, const abi::Entry &fastest,
                                               bool on_gpu) const {
  if (kernel_.track != abi::Track::tile || chosen.form != abi::Form::general || &chosen == &fastest)
    return {};
  constexpr std::uintptr_t large_bytes = 8 << 20;
  std::uintptr_t bytes = 0;
  for (std::size_t i = 0; i < kernel_.slices.size; ++i)
    bytes += ranges_[i].end - ranges_[i].begin;
  if (bytes < large_bytes)
    return {};
  const Layout layout = slice_layout(kernel_.slices[find_obstacle(fastest).slice], arguments_);
  // Without TMA, little is lost to a single unaligned row or to a broadcast.
  if (fastest.form != abi::Form::tma &&
      (!on_gpu || layout.rank == 1 || layout.strides[layout.rank - 1] == 0))
    return {};
  return describe_obstacle(fastest);
}

} // namespace kc::detail
