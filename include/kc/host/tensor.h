// Tensors, their views and their partitions.
#pragma once

#include <kc/device/slice.h>
#include <kc/host/view.h>
#include <kc/tile/piece.h>

#include <type_traits>
#include <utility>

namespace kc {

template <class T, int Rank = 1> class Tensor;
template <class T, int... Extents> class Partition;

namespace detail {

/// The way in for the rest of the host API.
struct Internals {
  template <class Owner> static const View &view(const Owner &owner) { return owner.untyped(); }
  template <class Owner> static Owner make(View &&view) { return Owner(std::move(view)); }
};

/// What writable and read-only tensors share: the shape, and the read-only views.
template <class Derived, class T, int Rank> class TensorBase {
  static_assert(Rank >= 1 && Rank <= abi::max_rank, "a tensor has rank 1 to 6");
  static_assert(BitwiseCopyable<T>, "a tensor's elements must be trivially copyable");

public:
  using value_type = T;
  static constexpr int rank = Rank;

  /// False once it was moved from, and for a default-constructed tensor.
  bool has_storage() const { return core().handle != 0; }
  Device device() const { return core().device(); }
  Index size() const { return core().layout.size(); }
  Index extent(int axis) const { return core().layout.extents[checked_axis(axis, Rank)]; }
  /// In elements.
  Index stride(int axis) const { return core().layout.strides[checked_axis(axis, Rank)]; }
  /// Whether the elements lie in row-major order, without gaps.
  bool is_contiguous() const { return core().layout.is_contiguous(); }

  Tensor<const T, Rank> slice(Index begin, Index end) const { return slice(0, begin, end); }
  Tensor<const T, Rank> slice(int axis, Index begin, Index end) const {
    return Internals::make<Tensor<const T, Rank>>(core().slice(axis, begin, end));
  }
  Tensor<const T, Rank> step(int axis, Index distance) const {
    return Internals::make<Tensor<const T, Rank>>(core().step(axis, distance));
  }
  Tensor<const T, Rank> broadcast(int axis, Index extent) const {
    return Internals::make<Tensor<const T, Rank>>(core().broadcast(axis, extent));
  }
  template <Extent... A> Tensor<const T, Rank> permute(A... axes) const {
    return Internals::make<Tensor<const T, Rank>>(permuted(axes...));
  }
  Tensor<const T, Rank> view() const {
    return Internals::make<Tensor<const T, Rank>>(core().share());
  }
  template <Extent... E> Tensor<const T, sizeof...(E)> view(E... extents) const {
    return Internals::make<Tensor<const T, sizeof...(E)>>(
        core().reshape(dense_layout<T>(extents...)));
  }

  /// For a struct of slices. A slice does not keep its tensor alive, but a launch notices.
  operator Slice<T, Rank>() const { return Slice<T, Rank>(core().template slice_data<Rank>()); }

protected:
  template <class... A> View permuted(A... axes) const {
    static_assert(sizeof...(A) == Rank, "permute takes one axis for each of the tensor's");
    const int order[] = {static_cast<int>(axes)...};
    return core().permute(order);
  }

private:
  friend Derived;
  TensorBase() = default;

  const View &core() const { return Internals::view(static_cast<const Derived &>(*this)); }
};

} // namespace detail

/// Elements in a device's memory. A view is a tensor that shares another's storage; the storage
/// lives as long as any tensor or any enqueued work needs it.
template <class T, int Rank> class Tensor : public detail::TensorBase<Tensor<T, Rank>, T, Rank> {
  using Base = detail::TensorBase<Tensor, T, Rank>;

public:
  Tensor() = default;

  // The views of a const tensor are read-only.
  using Base::broadcast;
  using Base::permute;
  using Base::slice;
  using Base::step;
  using Base::view;

  /// The positions from `begin` up to `end` along the first axis, or along `axis`.
  Tensor slice(Index begin, Index end) { return slice(0, begin, end); }
  Tensor slice(int axis, Index begin, Index end) { return Tensor(view_.slice(axis, begin, end)); }
  /// The positions 0, `distance`, 2 * `distance`... along `axis`.
  Tensor step(int axis, Index distance) { return Tensor(view_.step(axis, distance)); }
  /// Repeats an axis of extent 1. The result overlaps itself, so it cannot be an output.
  Tensor broadcast(int axis, Index extent) { return Tensor(view_.broadcast(axis, extent)); }
  /// Axis i of the result is axis `axes[i]` of this tensor.
  template <detail::Extent... A> Tensor permute(A... axes) {
    return Tensor(this->permuted(axes...));
  }
  /// The same elements, in the same shape.
  Tensor view() { return Tensor(view_.share()); }
  /// The elements of a contiguous tensor in another shape.
  template <detail::Extent... E> Tensor<T, sizeof...(E)> view(E... extents) {
    return detail::Internals::make<Tensor<T, sizeof...(E)>>(
        view_.reshape(detail::dense_layout<T>(extents...)));
  }

  /// Divides the tensor among the runs of a tile kernel. Borrows an lvalue, owns an rvalue.
  template <int... Extents> Partition<T, Extents...> partition() & {
    return view().template partition<Extents...>();
  }
  template <int... Extents> Partition<T, Extents...> partition() && {
    static_assert(sizeof...(Extents) == Rank, "a partition has an extent for each of the axes");
    return detail::Internals::make<Partition<T, Extents...>>(std::move(view_));
  }

  operator DisjointSlice<T, Rank>() { return DisjointSlice<T, Rank>(view_.slice_data<Rank>()); }
  operator ScatterSlice<T, Rank>() { return ScatterSlice<T, Rank>(view_.slice_data<Rank>()); }
  operator AtomicSlice<T, Rank>() { return AtomicSlice<T, Rank>(view_.slice_data<Rank>()); }

private:
  friend detail::Internals;
  explicit Tensor(detail::View &&view) : view_(std::move(view)) {}
  const detail::View &untyped() const { return view_; }

  detail::View view_;
};

/// A view that never binds to an output. It passes for a `const Tensor<T, Rank> &`.
template <class T, int Rank>
class Tensor<const T, Rank> : public detail::TensorBase<Tensor<const T, Rank>, T, Rank> {
public:
  Tensor() = default;
  Tensor(Tensor<T, Rank> &&tensor) : tensor_(std::move(tensor)) {}

  operator const Tensor<T, Rank> &() const { return tensor_; }

private:
  friend detail::Internals;
  explicit Tensor(detail::View &&view)
      : tensor_(detail::Internals::make<Tensor<T, Rank>>(std::move(view))) {}
  const detail::View &untyped() const { return detail::Internals::view(tensor_); }

  Tensor<T, Rank> tensor_;
};

/// A tensor divided into tiles: the argument for a `TileOut<T, Extents...>`.
template <class T, int... Extents> class Partition {
  static_assert(((Extents > 0 || Extents == whole) && ...),
                "a tile's extent is positive, or kc::whole");

public:
  using value_type = T;
  static constexpr int rank = sizeof...(Extents);

  Index extent(int axis) const { return view_.layout.extents[detail::checked_axis(axis, rank)]; }
  /// How many tiles lie along `axis`.
  Index count(int axis) const {
    constexpr int widths[] = {Extents...};
    const int width = widths[detail::checked_axis(axis, rank)];
    return width == whole ? 1 : ceil_div(extent(axis), width);
  }

  Tensor<T, rank> unpartition() && {
    return detail::Internals::make<Tensor<T, rank>>(std::move(view_));
  }

  operator TileOut<T, Extents...>() { return TileOut<T, Extents...>(view_.slice_data<rank>()); }

private:
  friend detail::Internals;
  explicit Partition(detail::View &&view) : view_(std::move(view)) {}
  const detail::View &untyped() const { return view_; }

  detail::View view_;
};

/// The same as the member, for templates, where that would need the keyword `template`.
template <int... Extents, class Whole>
auto partition(Whole &&tensor)
    -> decltype(std::forward<Whole>(tensor).template partition<Extents...>()) {
  return std::forward<Whole>(tensor).template partition<Extents...>();
}

/// The argument for a `RaggedOut<T, Extents...>`.
template <class T, int... Extents> class RaggedPartition {
public:
  using value_type = T;
  static constexpr int rank = sizeof...(Extents);

  /// For `partition_ragged`.
  RaggedPartition(Partition<T, Extents...> pieces, detail::View offsets)
      : pieces_(std::move(pieces)), offsets_(std::move(offsets)) {}

  operator RaggedOut<T, Extents...>() const {
    abi::SliceData<1> data = offsets_.slice_data<1>();
    const Index words = offsets_.layout.element_size / 4;
    return {detail::Internals::view(pieces_).template slice_data<rank>(),
            {data.data, {data.extents[0], words}, {data.strides[0] * words, 1}, data.handle}};
  }

private:
  Partition<T, Extents...> pieces_;
  detail::View offsets_;
};

/// Group `i` has the rows of `tensor` from `offsets[i]` up to `offsets[i + 1]`. Only the kernel
/// reads those.
template <int... Extents, class Whole, class I>
  requires(std::is_integral_v<I> && sizeof(I) >= 4)
auto partition_ragged(Whole &&tensor, const Tensor<I> &offsets) {
  return RaggedPartition(kc::partition<Extents...>(std::forward<Whole>(tensor)),
                         detail::Internals::view(offsets).share());
}

} // namespace kc
