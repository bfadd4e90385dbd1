// A kernel's views of tensors.
#pragma once

#include <kc/device/atomic.h>
#include <kc/device/element.h>
#include <kc/device/ids.h>
#include <kc/device/iterator.h>
#include <kc/device/vec.h>

#include <type_traits>

namespace kc {
namespace detail {

struct TileAccess;
struct SliceAccess;

/// Calls `step` with each number below `Count`, in straight code.
template <int Count, class Step> KC_INLINE void unrolled(Step step) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (step(I), ...);
  }(std::make_integer_sequence<int, Count>());
}

/// What all kinds of slice share. The compiler recognises slices by this base.
template <class T, int Rank, abi::Access Access, abi::Guarantee Guarantee = abi::Guarantee::none>
class SliceBase {
  static_assert(Rank >= 1 && Rank <= abi::max_rank, "a slice has rank 1 to 6");
  static_assert(BitwiseCopyable<T>, "a slice's elements must be trivially copyable");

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
    if constexpr (Rank > 4)
      count *= extent(4);
    if constexpr (Rank > 5)
      count *= extent(5);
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
    return static_cast<T *>(__kc_element_or_null(data_.handle, signature_, index0, index1));
  }
  template <class Element> KC_INLINE auto iterator_at(Index position) const {
    return Iterator<Element, signature(static_cast<std::uint32_t>(Access), 1, sizeof(T))>(
        data_.handle, position);
  }

private:
  friend TileAccess;
  friend SliceAccess;
  static constexpr std::uint64_t signature_ =
      signature(static_cast<std::uint32_t>(Access), Rank, sizeof(T));

  abi::SliceData<Rank> data_;
};

/// The way in for the rest of the device API.
struct SliceAccess {
  template <class S> KC_INLINE static std::uint64_t handle(const S &slice) {
    return slice.data_.handle;
  }

  template <class S> KC_INLINE static std::uint64_t shared_handle(const S &array) {
    return array.handle_;
  }

  template <class T, int Rank, class... I>
  KC_INLINE static T &at(const SliceBase<T, Rank, abi::Access::scatter> &slice, I... indices) {
    return slice.at(indices...);
  }

  /// As `__kc_view`, of an array whose strides end before `strides_end`.
  template <class View>
  KC_INLINE static View view(std::uint64_t handle, std::uint64_t signature,
                             const Index *strides_end, int axis, Index begin, Index end) {
    abi::SliceData<View::rank> data{};
    __builtin_memcpy(data.strides, strides_end - View::rank, sizeof data.strides);
    data.handle = __kc_view(handle, signature, View::signature_, axis, begin, end);
    return View(data);
  }
  template <class View, class S>
  KC_INLINE static View view(const S &slice, int axis, Index begin = 0, Index end = 0) {
    return view<View>(slice.data_.handle, S::signature_, slice.data_.strides + S::rank, axis, begin,
                      end);
  }
};

/// The views of a `kind` of slice: the positions from `begin` up to `end` along the first axis or
/// along `axis`, and the slice of one rank less at a position on the first axis. All are checked.
#define KC_VIEWS(kind)                                                                             \
  KC_INLINE kind sub(Index begin, Index end) const { return sub(0, begin, end); }                  \
  KC_INLINE kind sub(int axis, Index begin, Index end) const {                                     \
    return detail::SliceAccess::view<kind>(*this, axis, begin, end);                               \
  }                                                                                                \
  KC_INLINE auto row(Index index) const                                                            \
    requires(Rank > 1)                                                                             \
  {                                                                                                \
    return detail::SliceAccess::view<kind<T, Rank - 1>>(*this, 0, index);                          \
  }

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

  KC_VIEWS(Slice)
  KC_INLINE auto begin() const
    requires(Rank == 1)
  {
    return this->template iterator_at<const T>(0);
  }
  KC_INLINE auto end() const
    requires(Rank == 1)
  {
    return begin() + this->size();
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

  KC_VIEWS(DisjointSlice)
  KC_INLINE auto begin() const
    requires(Rank == 1)
  {
    return this->template iterator_at<T>(0);
  }
  KC_INLINE auto end() const
    requires(Rank == 1)
  {
    return begin() + this->size();
  }
  /// Inside a kernel, for a function that only reads.
  KC_INLINE operator Slice<T, Rank>() const {
    return detail::SliceAccess::view<Slice<T, Rank>>(*this, -1);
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

  KC_VIEWS(ScatterSlice)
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

  KC_VIEWS(AtomicSlice)
};

#undef KC_VIEWS

namespace detail {

/// An input of integers that the host has checked.
template <class I, abi::Guarantee Guarantee>
class CheckedSlice : public SliceBase<I, 1, abi::Access::read, Guarantee> {
  static_assert(std::is_integral_v<I>, "checked indices are integers");

public:
  using CheckedSlice::SliceBase::SliceBase;

  template <Subscript J> KC_INLINE const I &operator[](J index) const { return this->at(index); }
  KC_INLINE auto begin() const { return this->template iterator_at<const I>(0); }
  KC_INLINE auto end() const { return begin() + this->size(); }
  KC_INLINE operator Slice<I>() const { return SliceAccess::view<Slice<I>>(*this, -1); }
};

} // namespace detail

/// Integers that never fall, as the checker knows. It takes a `Stream::checked_offsets`.
template <class I> using OffsetSlice = detail::CheckedSlice<I, abi::Guarantee::rising>;

/// Integers that all differ, as the checker knows. It takes a `Stream::checked_distinct`.
template <class I> using DistinctSlice = detail::CheckedSlice<I, abi::Guarantee::distinct>;

/// Like an `AtomicSlice`, but the checker knows that it starts out as zeros. It takes a
/// `kc::fresh`.
template <class T>
class ZeroedSlice : public detail::SliceBase<T, 1, abi::Access::atomic, abi::Guarantee::zeroed> {
public:
  using ZeroedSlice::SliceBase::SliceBase;

  template <detail::Subscript I> KC_INLINE auto operator[](I index) const {
    return atomic(this->at(index));
  }
};

/// Lets a launch pass the very same view for both, and has the kernel proved for that case too.
template <class T, class U, int Rank, abi::Access Access>
  requires(Access == abi::Access::disjoint || Access == abi::Access::tile)
KC_INLINE void may_alias(const Slice<T, Rank> &input,
                         const detail::SliceBase<U, Rank, Access> &output) {
  if constexpr (sizeof(T) == sizeof(U))
    __kc_may_alias(detail::SliceAccess::handle(input), detail::SliceAccess::handle(output));
}

namespace detail {

template <class T, class Element>
inline constexpr bool is_run_of = std::is_convertible_v<T, Element>;
template <class Element, int N> inline constexpr bool is_run_of<Vec<Element, N>, Element> = true;

template <class Element, class T> KC_INLINE void store_run(Element &first, const T &value) {
  if constexpr (std::is_convertible_v<T, Element>)
    store_distinct<0, Element>(__builtin_addressof(first), value);
  else
    store_distinct(__builtin_addressof(first), value);
}

} // namespace detail

/// Stores an element, or a `Vec` of neighbours, at a place that no other such store has between the
/// same barriers. That is not proved, and the sanitizer reports a collision. It is safe all the
/// same: if two collide, each scalar holds one of the values.
template <class Array, class T, detail::Subscript... I>
  requires detail::is_run_of<T, typename std::remove_cvref_t<Array>::value_type> &&
           (sizeof...(I) == std::remove_cvref_t<Array>::rank)
KC_INLINE void store_distinct(Array &&array, const T &value, I... indices) {
  if constexpr (requires { array(indices...); })
    detail::store_run(array(indices...), value);
  else
    detail::store_run(detail::SliceAccess::at(array, indices...), value);
}

} // namespace kc
