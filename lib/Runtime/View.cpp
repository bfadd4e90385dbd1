#include "Storage.h"
#include "Text.h"

#include <kc/host/view.h>

#include <algorithm>

namespace kc::detail {

void fail_axis(int axis, int rank) {
  fail(Errc::bounds, "a tensor of rank %d has no axis %d", rank, axis);
}

Layout Layout::dense(Index element_size, int rank, const Index *extents) {
  Layout layout{nullptr, element_size, rank};
  Index bytes = element_size;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (extents[axis] < 0)
      fail(Errc::contract, "a tensor cannot have the extents %s", list_text(extents, rank).c_str());
    layout.extents[axis] = extents[axis];
    layout.strides[axis] = bytes / element_size;
    if (__builtin_mul_overflow(bytes, std::max<Index>(extents[axis], 1), &bytes))
      fail(Errc::out_of_memory, "the size of a tensor with the extents %s overflows",
           list_text(extents, rank).c_str());
  }
  return layout;
}

bool Layout::is_contiguous() const {
  Index expected = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (extents[axis] != 1 && strides[axis] != expected)
      return size() == 0;
    expected *= extents[axis];
  }
  return true;
}

Device View::device() const { return Device(storage_of(*this).device); }

View View::share() const {
  storage_of(*this).owners.fetch_add(1, std::memory_order_relaxed);
  View view;
  view.storage = Handle(storage.get());
  view.handle = handle;
  view.layout = layout;
  return view;
}

View View::slice(int axis, Index begin, Index end) const {
  View view = share();
  const Index extent = layout.extents[checked_axis(axis, layout.rank)];
  if (begin < 0 || begin > end || end > extent)
    fail(Errc::bounds, "the range [%ld, %ld) is outside axis %d of a tensor, whose extent is %ld",
         begin, end, axis, extent);
  view.layout.extents[axis] = end - begin;
  // An empty view keeps its address, which could otherwise lie past the storage.
  if (view.layout.size() > 0)
    view.layout.data += begin * layout.strides[axis] * layout.element_size;
  return view;
}

View View::step(int axis, Index distance) const {
  View view = share();
  const Index extent = layout.extents[checked_axis(axis, layout.rank)];
  if (distance < 1)
    fail(Errc::contract, "a view's step must be at least 1, not %ld", distance);
  view.layout.extents[axis] = extent == 0 ? 0 : (extent - 1) / distance + 1;
  if (distance < extent)
    view.layout.strides[axis] *= distance;
  return view;
}

View View::broadcast(int axis, Index extent) const {
  View view = share();
  if (layout.extents[checked_axis(axis, layout.rank)] != 1)
    fail(Errc::contract, "only an axis of extent 1 can be broadcast, not axis %d of %s", axis,
         extents_text(layout).c_str());
  view.layout.extents[axis] = extent;
  view.layout.strides[axis] = 0;
  // Refuses a negative extent, and a size that overflows.
  Layout::dense(layout.element_size, layout.rank, view.layout.extents);
  return view;
}

View View::permute(const int *axes) const {
  View view = share();
  bool taken[abi::max_rank] = {};
  for (int axis = 0; axis < layout.rank; ++axis) {
    const int source = checked_axis(axes[axis], layout.rank);
    if (std::exchange(taken[source], true))
      fail(Errc::contract, "a permutation names axis %d twice", source);
    view.layout.extents[axis] = layout.extents[source];
    view.layout.strides[axis] = layout.strides[source];
  }
  return view;
}

View View::reshape(const Layout &dense) const {
  View view = share();
  if (dense.size() != layout.size())
    fail(Errc::contract, "cannot view a tensor of %s as %s: it has %ld elements, not %ld",
         extents_text(layout).c_str(), extents_text(dense).c_str(), layout.size(), dense.size());
  if (!layout.is_contiguous())
    fail(Errc::contract, "cannot view a tensor of %s with strides %s as %s; clone it first",
         extents_text(layout).c_str(), list_text(layout.strides, layout.rank).c_str(),
         extents_text(dense).c_str());
  view.layout = dense;
  view.layout.data = layout.data;
  return view;
}

} // namespace kc::detail
