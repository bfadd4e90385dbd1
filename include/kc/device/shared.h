// A block's shared memory.
#pragma once

#include <kc/device/element.h>

#include <type_traits>

namespace kc {

/// An array that all the threads of a block share. Declare it as a local and pass it by reference.
/// Its elements start out with no defined value.
template <class T, int... Extents> class Shared {
public:
  using value_type = T;
  static constexpr int rank = sizeof...(Extents);

  static_assert(rank >= 1 && rank <= abi::max_rank, "a shared array has 1 to 4 extents");
  static_assert(((Extents > 0) && ...), "a shared array's extents must be positive");
  static_assert(std::is_trivially_copyable_v<T>, "shared elements must be trivially copyable");

  KC_INLINE Shared() : handle_(allocate(Extents...)) {}
  Shared(const Shared &) = delete;
  Shared &operator=(const Shared &) = delete;

  KC_INLINE static constexpr Index size() { return (Index{1} * ... * Extents); }
  KC_INLINE static constexpr Index extent(int axis) {
    const int extents[] = {Extents...};
    return extents[axis];
  }

  template <detail::Subscript... I>
  KC_INLINE T &operator()(I... indices)
    requires(sizeof...(I) == rank)
  {
    return *static_cast<T *>(detail::element(handle_, signature_, static_cast<Index>(indices)...));
  }
  template <detail::Subscript... I>
  KC_INLINE const T &operator()(I... indices) const
    requires(sizeof...(I) == rank)
  {
    return const_cast<Shared &>(*this)(indices...);
  }
  template <detail::Subscript I>
  KC_INLINE T &operator[](I index)
    requires(rank == 1)
  {
    return (*this)(index);
  }
  template <detail::Subscript I>
  KC_INLINE const T &operator[](I index) const
    requires(rank == 1)
  {
    return (*this)(index);
  }

  /// Checked against the extents, but not for races.
  template <detail::Subscript... I>
  KC_INLINE T &unsafe_at(I... indices)
    requires(sizeof...(I) == rank)
  {
    return detail::unproved((*this)(indices...));
  }
  /// The first element, as a pointer that is checked for nothing.
  KC_INLINE T *unsafe_data() { return static_cast<T *>(__kc_raw(handle_, signature_)); }

private:
  static constexpr std::uint64_t signature_ =
      detail::signature(detail::shared_memory, rank, sizeof(T));

  KC_INLINE static std::uint64_t allocate(int extent0, int extent1 = 1, int extent2 = 1,
                                          int extent3 = 1) {
    return __kc_shared(signature_, alignof(T), extent0, extent1, extent2, extent3);
  }

  std::uint64_t handle_;
};

/// A shared array that fills the launch's `Config::shared_bytes`. A kernel may have one.
template <class T> class DynamicShared {
public:
  using value_type = T;
  static constexpr int rank = 1;

  static_assert(std::is_trivially_copyable_v<T>, "shared elements must be trivially copyable");

  KC_INLINE DynamicShared()
      : handle_(__kc_shared(signature_, alignof(T), detail::dynamic_extent, 1, 1, 1)) {}
  DynamicShared(const DynamicShared &) = delete;
  DynamicShared &operator=(const DynamicShared &) = delete;

  /// A `kc::require` may depend on it.
  KC_INLINE Index size() const { return __kc_extent(handle_, signature_, 0); }

  template <detail::Subscript I> KC_INLINE T &operator()(I index) { return at(index); }
  template <detail::Subscript I> KC_INLINE const T &operator()(I index) const { return at(index); }
  template <detail::Subscript I> KC_INLINE T &operator[](I index) { return at(index); }
  template <detail::Subscript I> KC_INLINE const T &operator[](I index) const { return at(index); }

  template <detail::Subscript I> KC_INLINE T &unsafe_at(I index) {
    return detail::unproved(at(index));
  }
  KC_INLINE T *unsafe_data() { return static_cast<T *>(__kc_raw(handle_, signature_)); }

private:
  static constexpr std::uint64_t signature_ =
      detail::signature(detail::shared_memory, rank, sizeof(T));

  KC_INLINE T &at(Index index) const {
    return *static_cast<T *>(detail::element(handle_, signature_, index));
  }

  std::uint64_t handle_;
};

} // namespace kc
