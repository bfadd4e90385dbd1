// The untyped core of a tensor. Not for users.
#pragma once

#include <kc/host/device.h>
#include <kc/host/error.h>
#include <kc/host/handle.h>

#include <cstddef>

namespace kc::detail {

/// Where elements lie. Strides count elements, and are never negative.
struct Layout {
  char *data = nullptr;
  Index element_size = 0;
  int rank = 0;
  Index extents[abi::max_rank] = {};
  Index strides[abi::max_rank] = {};

  /// Row-major, and without an address. Refuses negative extents and sizes that overflow.
  static Layout dense(Index element_size, int rank, const Index *extents);

  Index size() const {
    Index count = rank == 0 ? 0 : 1;
    for (int axis = 0; axis < rank; ++axis)
      count *= extents[axis];
    return count;
  }
  Index bytes() const { return size() * element_size; }
  bool is_contiguous() const;
};

/// An integer or an unscoped enumeration.
template <class I>
concept Extent = std::is_convertible_v<I, Index> && !std::is_floating_point_v<I>;

template <class T, Extent... E> Layout dense_layout(E... extents) {
  static_assert(sizeof...(E) >= 1 && sizeof...(E) <= abi::max_rank, "a tensor has 1 to 6 extents");
  const Index list[] = {static_cast<Index>(extents)...};
  return Layout::dense(sizeof(T), sizeof...(E), list);
}

/// Elements of a storage, which it keeps alive. Without storage, it has no elements either.
struct View {
  View() = default;
  View(View &&other) noexcept
      : storage(std::move(other.storage)), handle(take(other.handle)), layout(take(other.layout)) {}
  View &operator=(View &&other) noexcept {
    storage = std::move(other.storage);
    handle = take(other.handle);
    layout = take(other.layout);
    return *this;
  }

  View share() const;
  View slice(int axis, Index begin, Index end) const;
  View step(int axis, Index distance) const;
  View broadcast(int axis, Index extent) const;
  View permute(const int *axes) const;
  View reshape(const Layout &dense) const;
  Device device() const;

  template <int Rank> abi::SliceData<Rank> slice_data() const {
    abi::SliceData<Rank> data;
    data.data = layout.data;
    for (int axis = 0; axis < Rank; ++axis) {
      data.extents[axis] = layout.extents[axis];
      data.strides[axis] = layout.strides[axis];
    }
    data.handle = handle;
    return data;
  }

  Handle<Storage> storage;
  /// The storage's name in slices.
  std::uint64_t handle = 0;
  Layout layout;
};

[[noreturn]] void fail_axis(int axis, int rank);

inline int checked_axis(int axis, int rank) {
  if (axis < 0 || axis >= rank)
    fail_axis(axis, rank);
  return axis;
}

} // namespace kc::detail
