// The arguments for slices of whose contents the checker knows something.
#pragma once

#include <kc/device/once.h>
#include <kc/host/tensor.h>

namespace kc {
namespace detail {

/// A copy that nothing can change. Throws `Errc::contract` unless the integers are as guaranteed.
View checked_copy(StreamState *stream, const View &from, bool is_signed, abi::Guarantee guarantee);

/// For the library's kernels, whose results need no check. Nothing can change the view from now on.
View seal(View &&view, abi::Guarantee guarantee);

template <class I, abi::Guarantee Guarantee> class Checked {
public:
  using value_type = I;

  Checked() = default;

  Index size() const { return view_.layout.size(); }
  /// The same integers, to download or to read as any input.
  Tensor<const I> view() const { return Internals::make<Tensor<const I>>(view_.share()); }

  /// For a struct of slices.
  operator CheckedSlice<I, Guarantee>() const {
    return CheckedSlice<I, Guarantee>(view_.slice_data<1>());
  }

private:
  friend Internals;
  explicit Checked(View &&view) : view_(std::move(view)) {}
  const View &untyped() const { return view_; }

  View view_;
};

} // namespace detail

/// The argument for an `OffsetSlice<I>`, and that for a `DistinctSlice<I>`.
template <class I> using Offsets = detail::Checked<I, abi::Guarantee::rising>;
template <class I> using Distinct = detail::Checked<I, abi::Guarantee::distinct>;

/// The argument for a `OnceSlice` or a `ZeroedSlice`. The runtime owns the memory, and clears it
/// before each launch.
class Fresh {
public:
  explicit Fresh(Index count) : data_{nullptr, {count}, {1}, 0} {}

  template <class T> operator OnceSlice<T>() const { return OnceSlice<T>(data_); }
  template <class T> operator ZeroedSlice<T>() const { return ZeroedSlice<T>(data_); }

private:
  abi::SliceData<1> data_;
};

inline Fresh fresh(Index count) { return Fresh(count); }

} // namespace kc
