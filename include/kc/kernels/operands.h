// How the library's host functions check and rearrange their tensors. Not for users.
#pragma once

#include <kc/host/checked.h>

#include <type_traits>

namespace kc::detail {

template <class T> inline constexpr bool is_input = false;
template <class T, int Rank> inline constexpr bool is_input<Tensor<T, Rank>> = true;
template <class T> inline constexpr bool is_output = false;
template <class T, int Rank> inline constexpr bool is_output<Tensor<T, Rank>> = !std::is_const_v<T>;

template <class T> using ElementIn = typename std::remove_cvref_t<T>::value_type;
template <class T> inline constexpr int rank_of = std::remove_cvref_t<T>::rank;

/// A tensor of that rank, or of any if it is 0.
template <class T, int Rank = 0>
concept Input = is_input<std::remove_cvref_t<T>> && (Rank == 0 || rank_of<T> == Rank);
template <class T, int Rank = 0>
concept Output = Input<T, Rank> && is_output<std::remove_reference_t<T>>;

template <class First, class... Rest>
concept SameElements = (std::is_same_v<ElementIn<First>, ElementIn<Rest>> && ...);

/// The rank of a result for each row of `T`.
template <class T> inline constexpr int reduced_rank = rank_of<T> > 1 ? rank_of<T> - 1 : 1;

struct Extents {
  Index along[abi::max_rank] = {};
};
Extents extents_of(const View &view);
template <Input T> Extents extents_of(const T &tensor) {
  return extents_of(Internals::view(tensor));
}

/// Counts a negative axis from the end.
template <Input T> Index extent(const T &tensor, int axis) {
  return extents_of(tensor).along[axis < 0 ? axis + T::rank : axis];
}

template <Input T> Extents reduced_extents(const T &tensor) {
  return T::rank > 1 ? extents_of(tensor) : Extents{{1}};
}

/// Those of `tensor`, but with rows of `length`.
template <Input T> Extents extents_with_rows_of(const T &tensor, Index length) {
  Extents extents = extents_of(tensor);
  extents.along[T::rank - 1] = length;
  return extents;
}

bool can_fold(const View &view, int rank);
/// Whether each can be viewed as a vector.
template <Input... T> bool are_flat(const T &...tensors) {
  return (can_fold(Internals::view(tensors), 1) && ...);
}

bool is_aligned(const View &view);
/// Whether the fastest form of any kernel can read it.
template <Input T> bool is_aligned(const T &tensor) { return is_aligned(Internals::view(tensor)); }

bool holds_words(const View &view);
View as_words(const View &view);

/// Whether the tensors' rows are dense, and consist of aligned 8-byte words.
template <Input... T> bool hold_words(const T &...tensors) {
  return (holds_words(Internals::view(tensors)) && ...);
}
/// A view of those words.
template <Input T> auto as_words(T &tensor) {
  using Word = std::conditional_t<Output<T>, std::uint64_t, const std::uint64_t>;
  return Internals::make<Tensor<Word, rank_of<T>>>(as_words(Internals::view(tensor)));
}

template <abi::Guarantee Guarantee, class I> Checked<I, Guarantee> sealed(Tensor<I> &&integers) {
  return Internals::make<Checked<I, Guarantee>>(seal(Internals::view(integers).share(), Guarantee));
}

/// A call of a host function, whose name its errors carry.
class Call {
public:
  explicit Call(const char *function) : function_(function) {}

  /// Throws unless the tensor's extents are the first of `extents`.
  template <Input T> void expect(const char *name, const T &tensor, const Extents &extents) const {
    expect(name, Internals::view(tensor), extents);
  }

  /// Throws if the tensor of that name has more than `most` elements.
  void limit(const char *name, Index size, Index most) const;

  /// A view of another rank: leading axes are merged into one, or added with extent 1.
  template <int Rank, Input T> auto fold(const char *name, T &tensor) const {
    using Element = std::conditional_t<Output<T>, ElementIn<T>, const ElementIn<T>>;
    return Internals::make<Tensor<Element, Rank>>(fold(name, Internals::view(tensor), Rank));
  }

  /// All the elements, as a matrix of one column.
  template <Input T> auto column(const char *name, T &tensor) const {
    auto flat = fold<1>(name, tensor);
    return fold<2>(name, flat).permute(1, 0);
  }

private:
  void expect(const char *name, const View &view, const Extents &extents) const;
  View fold(const char *name, const View &view, int rank) const;

  const char *function_;
};

} // namespace kc::detail
