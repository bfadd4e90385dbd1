// A kernel's views of tensors.
#pragma once

#include <kc/device/atomic.h>
#include <kc/device/element.h>
#include <kc/device/ids.h>

#include <type_traits>

namespace kc {
namespace detail {

struct TileAccess;

/// What all kinds of slice share. The compiler recognises slices by this base.
template <class T, int Rank, abi::Access Access> class SliceBase {
  static_assert(Rank >= 1 && Rank <= abi::max_rank, "a slice has rank 1 to 4");
  static_assert(std::is_trivially_copyable_v<T>, "a slice's elements must be trivially copyable");

public:
  using value_type = T;
  static constexpr int rank = Rank;

  /// For the host headers. A launch checks `data` against the storage that it names.
  explicit SliceBase(const abi::SliceData<Rank> &data) : data_(data) {}

  KC_INLINE Index extent(int axis) const { return __kc_extent(data_.handle, signature_, axis); }

  /// The number of elements.
  KC_INLINE Index size() const {
    Index count = extent(0);
    if constexpr (Rank > 1)
      count *= extent(1);
    if constexpr (Rank > 2)
      count *= extent(2);
    if constexpr (Rank > 3)
      count *= extent(3);
    return count;
  }

  /// The distance between neighbours along `axis`, in elements, for use with `unsafe_data`.
  KC_INLINE Index stride(int axis) const { return data_.strides[axis]; }

protected:
  KC_INLINE T *raw() const { return static_cast<T *>(__kc_raw(data_.handle, signature_)); }
  template <class... I> KC_INLINE T &at(I... indices) const {
    return *static_cast<T *>(element(data_.handle, signature_, static_cast<Index>(indices)...));
  }
  KC_INLINE T *at_or_null(Index index0, Index index1 = 0) const {
    return static_cast<T *>(__kc_element_or_null(data_.handle, signature_, index0, index1, 0, 0));
  }

private:
  friend TileAccess;
  static constexpr std::uint64_t signature_ =
      signature(static_cast<std::uint32_t>(Access), Rank, sizeof(T));

  abi::SliceData<Rank> data_;
};

} // namespace detail

/// A read-only input, which any number of threads and arguments may share.
template <class T, int Rank = 1>
class Slice : public detail::SliceBase<T, Rank, abi::Access::read> {
public:
  using Slice::SliceBase::SliceBase;

  template <detail::Subscript I>
  KC_INLINE const T &operator[](I index) const
    requires(Rank == 1)
  {
    return this->at(index);
  }
  template <detail::Subscript... I>
  KC_INLINE const T &operator()(I... indices) const
    requires(sizeof...(I) == Rank)
  {
    return this->at(indices...);
  }

  /// The first element, as a pointer that is never checked.
  KC_INLINE const T *unsafe_data() const { return this->raw(); }
};

/// An output that no other argument overlaps. It can be read too.
template <class T, int Rank = 1>
class DisjointSlice : public detail::SliceBase<T, Rank, abi::Access::disjoint> {
public:
  using DisjointSlice::SliceBase::SliceBase;

  /// This thread's own element, or null past the end.
  KC_INLINE T *get_mut(Index1D position) const
    requires(Rank == 1)
  {
    return this->at_or_null(position);
  }
  KC_INLINE T *get_mut(Index2D position) const
    requires(Rank == 2)
  {
    return this->at_or_null(position.y, position.x);
  }

  template <detail::Subscript I>
  KC_INLINE T &operator[](I index) const
    requires(Rank == 1)
  {
    return this->at(index);
  }
  template <detail::Subscript... I>
  KC_INLINE T &operator()(I... indices) const
    requires(sizeof...(I) == Rank)
  {
    return this->at(indices...);
  }

  /// Checked against the extents, but not for races.
  template <detail::Subscript... I>
  KC_INLINE T &unsafe_at(I... indices) const
    requires(sizeof...(I) == Rank)
  {
    return detail::unproved(this->at(indices...));
  }
  /// The first element, as a pointer that is checked for nothing.
  KC_INLINE T *unsafe_data() const { return this->raw(); }
};

/// A write-only output for places that depend on data. If two stores collide, each scalar holds one
/// of the values.
template <class T, int Rank = 1>
class ScatterSlice : public detail::SliceBase<T, Rank, abi::Access::scatter> {
public:
  using ScatterSlice::SliceBase::SliceBase;

  template <detail::Subscript... I>
  KC_INLINE void store(const T &value, I... indices) const
    requires(sizeof...(I) == Rank)
  {
    detail::store_untorn(this->at(indices...), value);
  }
};

/// An output whose elements are accessed only atomically.
template <class T, int Rank = 1>
class AtomicSlice : public detail::SliceBase<T, Rank, abi::Access::atomic> {
public:
  using AtomicSlice::SliceBase::SliceBase;

  template <detail::Subscript I>
  KC_INLINE auto operator[](I index) const
    requires(Rank == 1)
  {
    return atomic(this->at(index));
  }
  template <detail::Subscript... I>
  KC_INLINE auto operator()(I... indices) const
    requires(sizeof...(I) == Rank)
  {
    return atomic(this->at(indices...));
  }
};

} // namespace kc
