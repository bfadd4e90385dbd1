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

private:
  static constexpr std::uint64_t signature_ =
      detail::signature(detail::shared_memory, rank, sizeof(T));

  KC_INLINE static std::uint64_t allocate(int extent0, int extent1 = 1, int extent2 = 1,
                                          int extent3 = 1) {
    return __kc_shared(signature_, alignof(T), extent0, extent1, extent2, extent3);
  }

  std::uint64_t handle_;
};

} // namespace kc
