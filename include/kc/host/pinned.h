// Host memory that a device copies to and from while the host goes on.
#pragma once

#include <kc/host/tensor.h>
#include <kc/host/view.h>

#include <type_traits>

namespace kc {
namespace detail {

/// Zeroed.
View allocate_pinned(Device device, const Layout &layout);

/// Keeps copies away from pinned memory while the host uses it.
class HostAccess {
public:
  /// Waits for the copies that conflict with it.
  HostAccess(const View &pinned, bool writes);
  HostAccess(const HostAccess &) = delete;
  HostAccess &operator=(const HostAccess &) = delete;
  ~HostAccess();

  const Layout &layout() const { return view_.layout; }

private:
  View view_;
  bool writes_;
};

} // namespace detail

/// The elements of a pinned buffer, lent to the host. While it exists, a copy that would conflict
/// with it is refused.
template <class T> class PinnedSpan {
public:
  T *data() const { return reinterpret_cast<T *>(access_.layout().data); }
  Index size() const { return access_.layout().extents[0]; }
  T *begin() const { return data(); }
  T *end() const { return data() + size(); }
  T &operator[](Index index) const {
    if (index < 0 || index >= size())
      detail::fail(Errc::bounds, "index %lld is outside a pinned buffer of %lld elements",
                   static_cast<long long>(index), static_cast<long long>(size()));
    return data()[index];
  }

private:
  template <class> friend class Pinned;
  explicit PinnedSpan(const detail::View &pinned) : access_(pinned, !std::is_const_v<T>) {}

  detail::HostAccess access_;
};

/// A page-locked host buffer for one device's streams. It may be destroyed under a copy: the memory
/// stays until the copy is done.
template <class T> class Pinned {
  static_assert(BitwiseCopyable<T>, "a buffer's elements must be trivially copyable");

public:
  using value_type = T;

  Pinned() = default;
  /// `size` elements of zero bytes.
  Pinned(Device device, Index size)
      : view_(detail::allocate_pinned(device, detail::dense_layout<T>(size))) {}

  Index size() const { return view_.layout.size(); }

  /// Waits for the copies into the buffer.
  PinnedSpan<const T> read() const { return PinnedSpan<const T>(view_); }
  /// Waits for the copies into and out of the buffer.
  PinnedSpan<T> write() { return PinnedSpan<T>(view_); }

private:
  friend detail::Internals;
  const detail::View &untyped() const { return view_; }

  detail::View view_;
};

} // namespace kc
