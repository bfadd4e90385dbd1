// A block's shared memory.
#pragma once

#include <kc/device/slice.h>

#include <type_traits>

namespace kc {

namespace detail {

KC_INLINE std::uint64_t allocate_shared(std::uint64_t signature, int alignment, bool is_distributed,
                                        int extent0, int extent1 = 1, int extent2 = 1,
                                        int extent3 = 1, int extent4 = 1, int extent5 = 1) {
  return __kc_shared(signature, alignment, extent0, extent1, extent2, extent3, extent4, extent5,
                     is_distributed);
}

/// The views and iterators of a shared array, whose extents after the first are `Inner`.
template <class T, int... Inner> class SharedBase {
public:
  using value_type = T;
  static constexpr int rank = 1 + sizeof...(Inner);

  static_assert(rank <= abi::max_rank, "a shared array has 1 to 6 extents");
  static_assert(BitwiseCopyable<T>, "shared elements must be trivially copyable");

  SharedBase(const SharedBase &) = delete;
  SharedBase &operator=(const SharedBase &) = delete;

  template <Subscript... I>
  KC_INLINE T &operator()(I... indices)
    requires(sizeof...(I) == rank)
  {
    return at(indices...);
  }
  template <Subscript... I>
  KC_INLINE const T &operator()(I... indices) const
    requires(sizeof...(I) == rank)
  {
    return at(indices...);
  }
  template <Subscript I>
  KC_INLINE T &operator[](I index)
    requires(rank == 1)
  {
    return at(index);
  }
  template <Subscript I>
  KC_INLINE const T &operator[](I index) const
    requires(rank == 1)
  {
    return at(index);
  }

  // These are as for a slice.
  KC_INLINE operator DisjointSlice<T, rank>() { return whole<DisjointSlice<T, rank>>(); }
  KC_INLINE operator Slice<T, rank>() const { return whole<Slice<T, rank>>(); }
  template <Subscript... I> KC_INLINE auto sub(I... range) {
    return whole<DisjointSlice<T, rank>>().sub(range...);
  }
  template <Subscript... I> KC_INLINE auto sub(I... range) const {
    return whole<Slice<T, rank>>().sub(range...);
  }
  KC_INLINE auto row(Index index)
    requires(rank > 1)
  {
    return whole<DisjointSlice<T, rank>>().row(index);
  }
  KC_INLINE auto row(Index index) const
    requires(rank > 1)
  {
    return whole<Slice<T, rank>>().row(index);
  }
  KC_INLINE auto begin()
    requires(rank == 1)
  {
    return Iterator<T, signature_>(handle_, 0);
  }
  KC_INLINE auto begin() const
    requires(rank == 1)
  {
    return Iterator<const T, signature_>(handle_, 0);
  }
  KC_INLINE auto end()
    requires(rank == 1)
  {
    return begin() + first_extent();
  }
  KC_INLINE auto end() const
    requires(rank == 1)
  {
    return begin() + first_extent();
  }

  /// Checked against the extents, but not for races.
  template <Subscript... I>
  KC_INLINE T &unsafe_at(I... indices)
    requires(sizeof...(I) == rank)
  {
    return unproved(at(indices...));
  }

  /// The first element, as a pointer that is checked for nothing.
  KC_INLINE T *unsafe_data() { return static_cast<T *>(__kc_raw(handle_, signature_)); }

protected:
  KC_INLINE explicit SharedBase(int first, bool is_distributed = false)
      : handle_(allocate_shared(signature_, alignof(T), is_distributed, first, Inner...)) {}

  KC_INLINE Index first_extent() const { return __kc_extent(handle_, signature_, 0); }

private:
  friend SliceAccess;
  static constexpr std::uint64_t signature_ = signature(shared_memory, rank, sizeof(T));

  template <class... I> KC_INLINE T &at(I... indices) const {
    return *static_cast<T *>(element(handle_, signature_, static_cast<Index>(indices)...));
  }

  template <class View> KC_INLINE View whole() const {
    Index stride = (Index{1} * ... * Inner);
    const Index strides[] = {stride, (stride /= Inner)...};
    return SliceAccess::view<View>(handle_, signature_, strides + rank, -1, 0, 0);
  }

  std::uint64_t handle_;
};

template <class T, int First, int... Inner> class SizedShared : public SharedBase<T, Inner...> {
  static_assert(((First > 0) && ... && (Inner > 0)), "a shared array's extents must be positive");

public:
  KC_INLINE static constexpr Index size() { return (Index{First} * ... * Inner); }
  KC_INLINE static constexpr Index extent(int axis) {
    const int extents[] = {First, Inner...};
    return extents[axis];
  }

protected:
  KC_INLINE explicit SizedShared(bool is_distributed)
      : SharedBase<T, Inner...>(First, is_distributed) {}
};

} // namespace detail

/// An array that all the threads of a block share. Declare it as a local and pass it by reference.
/// Its elements start out with no defined value.
template <class T, int... Extents> class Shared : public detail::SizedShared<T, Extents...> {
public:
  KC_INLINE Shared() : detail::SizedShared<T, Extents...>(/*distributed=*/false) {}
};

/// A shared array that fills the launch's `Config::shared_bytes`. A kernel may have one.
template <class T> class DynamicShared : public detail::SharedBase<T> {
public:
  KC_INLINE DynamicShared() : detail::SharedBase<T>(detail::dynamic_extent) {}

  /// A `kc::require` may depend on it.
  KC_INLINE Index size() const { return this->first_extent(); }
};

} // namespace kc
