#include "Arguments.h"

#include "Overlap.h"
#include "Text.h"

#include <cstring>

namespace kc::detail {
namespace {

[[noreturn]] [[gnu::cold]] void fail_unknown_storage(const DeviceState &device,
                                                     const abi::Kernel &kernel,
                                                     const abi::SliceParam &slice,
                                                     std::uint64_t handle) {
  if (handle == 0)
    fail(Errc::moved, "kernel '%s': the tensor for '%s' was moved from, or never had storage",
         kernel.name, slice.name);
  if (const int owner = MemoryPool::device_of(handle); owner != device.index)
    fail(Errc::device, "kernel '%s': the tensor for '%s' is on %s, but the stream is on %s",
         kernel.name, slice.name, device_name(owner).c_str(), device.name.c_str());
  fail(Errc::moved, "kernel '%s': the tensor that '%s' was made from has been freed", kernel.name,
       slice.name);
}

/// "a of extents [3, 4], n = 5"
std::string arguments_text(const abi::Kernel &kernel, const void *arguments) {
  std::string result;
  for (const abi::SliceParam &slice : kernel.slices)
    result += is_absent(slice, arguments)
                  ? text("no %s, ", slice.name)
                  : text("%s of extents %s, ", slice.name,
                         extents_text(slice_layout(slice, arguments)).c_str());
  for (const abi::Param &param : kernel.params) {
    const std::string value =
        scalar_text(param.type, static_cast<const char *>(arguments) + param.offset);
    if (!value.empty())
      result += text("%s = %s, ", param.name, value.c_str());
  }
  return result;
}

} // namespace

Layout slice_layout(const abi::SliceParam &slice, const void *arguments) {
  Layout layout{nullptr, slice.element_size, static_cast<int>(slice.rank)};
  const char *bytes = static_cast<const char *>(arguments) + slice.offset;
  const std::size_t list_bytes = slice.rank * sizeof(Index);
  std::memcpy(static_cast<void *>(&layout.data), bytes, sizeof layout.data);
  std::memcpy(layout.extents, bytes + sizeof layout.data, list_bytes);
  std::memcpy(layout.strides, bytes + sizeof layout.data + list_bytes, list_bytes);
  return layout;
}

void clear_absent_slices(const abi::Kernel &kernel, void *arguments) {
  for (const abi::SliceParam &slice : kernel.slices)
    if (is_absent(slice, arguments))
      std::memset(static_cast<char *>(arguments) + slice.offset, 0, slice_bytes(slice.rank));
}

template <int Rank>
void CheckedArguments::check_slice(const DeviceState &device, std::size_t index) {
  const abi::SliceParam &param = kernel_.slices[index];
  abi::SliceData<Rank> slice;
  std::memcpy(&slice, static_cast<const char *>(arguments_) + param.offset, sizeof slice);
  Storage *storage = is_foreign_ ? nullptr : device.memory.find(slice.handle);
  if (!storage && !is_foreign_ && !is_absent(param, arguments_)) [[unlikely]]
    fail_unknown_storage(device, kernel_, param, slice.handle);

  // Only a slice that was not made by a tensor can be invalid.
  const auto begin = reinterpret_cast<std::uintptr_t>(slice.data);
  bool invalid = false, empty = false;
  // Whether each axis steps over all the later ones, which rules out self-overlap.
  bool row_major = true;
  std::uint64_t bytes = param.element_size, misalignment = begin;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    const Index extent = slice.extents[axis];
    // A broadcast or an empty tensor needs no memory for its extents.
    if (extent > abi::max_extent) [[unlikely]]
      fail(Errc::contract, "kernel '%s': '%s' has an extent of %ld, but the limit is 2^62 - 1",
           kernel_.name, param.name, extent);
    invalid |= extent < 0 || slice.strides[axis] < 0;
    empty |= extent == 0;
    if (extent <= 1)
      continue;
    std::uint64_t stride = 0, reach = 0;
    invalid |= __builtin_mul_overflow(slice.strides[axis], param.element_size, &stride);
    row_major &= stride >= bytes;
    invalid |= __builtin_mul_overflow(stride, extent - 1, &reach);
    invalid |= __builtin_add_overflow(bytes, reach, &bytes);
    if (axis < Rank - 1)
      misalignment |= stride;
  }
  if (empty)
    bytes = 0;
  if (storage) {
    const std::uintptr_t offset = begin - reinterpret_cast<std::uintptr_t>(storage->data);
    invalid |= offset > storage->bytes || bytes > storage->bytes - offset;
  }
  if (invalid) [[unlikely]]
    fail(Errc::bounds, "kernel '%s': '%s' does not lie inside its tensor's storage", kernel_.name,
         param.name);

  const bool writes = param.access != abi::Access::read;
  const bool is_checked =
      param.guarantee == abi::Guarantee::rising || param.guarantee == abi::Guarantee::distinct;
  if (storage && (is_checked ? storage->guarantee != param.guarantee || slice.strides[0] != 1
                             : writes && storage->guarantee != abi::Guarantee::none)) [[unlikely]]
    fail(Errc::contract,
         is_checked ? "kernel '%s': the integers for '%s' have not been checked"
                    : "kernel '%s': '%s' is an output, but checked integers cannot change",
         kernel_.name, param.name);
  operands_[index] = {storage, writes};
  ranges_[index] = {begin, begin + bytes};
  const bool dense = slice.strides[Rank - 1] == 1 || slice.extents[Rank - 1] <= 1;
  if (index < 64) {
    dense_ |= std::uint64_t{dense} << index;
    aligned_ |= std::uint64_t{misalignment % abi::vector_bytes == 0} << index;
  }
  if (writes && !row_major && self_overlap(slice_layout(param, arguments_)) != Overlap::none)
    fail(Errc::alias, "kernel '%s': the output %s overlaps itself", kernel_.name,
         describe(index).c_str());
}

CheckedArguments::CheckedArguments(const DeviceState &device, const abi::Kernel &kernel,
                                   const void *arguments, Ownership ownership)
    : kernel_(kernel), arguments_(arguments), is_foreign_(ownership == Ownership::foreign),
      operands_(kernel.slices.size), ranges_(kernel.slices.size) {
  for (std::size_t index = 0; index < kernel.slices.size; ++index) {
    switch (kernel.slices[index].rank) {
    case 1:
      check_slice<1>(device, index);
      break;
    case 2:
      check_slice<2>(device, index);
      break;
    case 3:
      check_slice<3>(device, index);
      break;
    case 4:
      check_slice<4>(device, index);
      break;
    case 5:
      check_slice<5>(device, index);
      break;
    default:
      check_slice<abi::max_rank>(device, index);
    }
    for (std::size_t other = 0; other < index; ++other)
      if ((operands_[index].writes || operands_[other].writes) &&
          ranges_[index].begin < ranges_[other].end && ranges_[other].begin < ranges_[index].end)
        check_disjoint(other, index);
  }
  for (std::size_t index = 0; index < kernel.slices.size; ++index)
    if (operands_[index].storage)
      operands_[operand_count_++] = operands_[index];
}

void CheckedArguments::check_disjoint(std::size_t first, std::size_t second) const {
  if (!operands_[first].writes)
    std::swap(first, second);
  const Layout output = slice_layout(kernel_.slices[first], arguments_),
               other = slice_layout(kernel_.slices[second], arguments_);
  const bool may_alias = first < 64 && (kernel_.slices[second].may_alias >> first & 1) != 0;
  if (may_alias && is_same_view(output, other))
    return;
  const Overlap found = overlap(output, other);
  if (found == Overlap::none)
    return;
  fail(Errc::alias, "kernel '%s': the output %s %s %s%s", kernel_.name, describe(first).c_str(),
       found == Overlap::some ? "overlaps" : "is too finely interleaved to be told apart from",
       describe(second).c_str(), may_alias ? ", and is not the very same view" : "");
}

std::string CheckedArguments::describe(std::size_t index) const {
  const abi::SliceParam &param = kernel_.slices[index];
  const Layout layout = slice_layout(param, arguments_);
  // Only an address is known of another library's array, and not where its memory starts.
  if (is_foreign_)
    return text("'%s' (extents %s with strides %s at %p)", param.name, extents_text(layout).c_str(),
                list_text(layout.strides, layout.rank).c_str(),
                static_cast<const void *>(layout.data));
  const Index first = (layout.data - operands_[index].storage->data) / layout.element_size;
  if (layout.is_contiguous())
    return text("'%s' (elements [%ld, %ld))", param.name, first, first + layout.size());
  return text("'%s' (extents %s with strides %s from element %ld)", param.name,
              extents_text(layout).c_str(), list_text(layout.strides, layout.rank).c_str(), first);
}

void check_requirements(const abi::Kernel &kernel, const void *arguments, const abi::Shape &shape) {
  abi::FaultRecord failure{};
  if (!kernel.check || kernel.check(arguments, &shape, &failure))
    return;
  const Error error = fault_error(*kernel.module, failure);
  std::string launch = "a grid of " + list_text(shape.grid, 3);
  if (kernel.track == abi::Track::simt)
    launch += text(" and blocks of [%d, %d, %d]", shape.block[0], shape.block[1], shape.block[2]);
  fail(error.code(), "%s, given %s%s", error.what(), arguments_text(kernel, arguments).c_str(),
       launch.c_str());
}

} // namespace kc::detail
